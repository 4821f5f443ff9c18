"""CAM++ as the teacher: in 8 bits on the CPU, and in PyTorch on a GPU."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from voxfuse.runtime.campplus import Convolution, DenseBlock, DenseLayer, Normalisation, read_campplus
from voxfuse.runtime.graph_cache import prepared_model
from voxfuse.runtime.network import Network

SIZE = 192
SEGMENT_FRAMES = 200
"""CAM++ gates its channels by segments of so many frames of the filter bank. Inputs are whole segments."""


Teacher = Callable[[Tensor], Tensor]
"""Gives unit embeddings of shape (batch, 192), for centred filter banks of shape (batch, frames, 80)."""


def load_teacher(path: Path, device: torch.device) -> Teacher:
    if device.type != "cpu":
        return TorchTeacher(path, device)
    network = Network(prepared_model(path, quantise=True), path, "cpu")
    return lambda fbank: torch.from_numpy(
        np.array([network.pooled(network.frames(own[None])) for own in fbank.numpy()])
    )


class TorchTeacher:
    """The layers of the ONNX file, without its last ReLU, as voxfuse runs it. On a GPU it computes in 16 bits."""

    def __init__(self, path: Path, device: torch.device) -> None:
        graph = onnx.load(path).graph
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        last = max(place for place, node in enumerate(graph.node) if node.op_type == "Conv")
        dense, *after = graph.node[last:]
        normalisation = next(node for node in after if node.op_type == "BatchNormalization")
        self._layers = read_campplus(helper.make_graph(graph.node[:last], "trunk", [], [], graph.initializer))
        self._device, self._dtype = device, torch.float16 if device.type == "cuda" else torch.float32
        self._tensors: dict[Convolution | Normalisation, tuple[Tensor, ...]] = {}
        self._dense, self._mean, self._variance = (
            torch.tensor(constants[name], device=device).float().squeeze()
            for name in (dense.input[1], *normalisation.input[3:])
        )

    @torch.no_grad()
    def __call__(self, fbank: Tensor) -> Tensor:
        frames = self.frames(fbank).float()
        pooled = torch.cat([frames.mean(1), frames.std(1)], 1)
        return functional.normalize((pooled @ self._dense.T - self._mean) / (self._variance + 1e-5).sqrt())

    def frames(self, fbank: Tensor) -> Tensor:
        """What it pools, of shape (batch, frames / 2, 512)."""
        layers, x = self._layers, fbank.to(self._dtype).transpose(1, 2)[:, None]
        x = self._convolved(layers.stem, x).relu_()
        for block in layers.residual_blocks:
            shortcut = self._convolved(block.shortcut, x) if block.shortcut else x
            x = self._convolved(block.second, self._convolved(block.first, x).relu_()).add_(shortcut).relu_()
        x = self._convolved(layers.downsampler, x).relu_().flatten(1, 2).transpose(1, 2)
        x = self._over_time(layers.tdnn, x).relu_()
        for dense_block in layers.dense_blocks:
            x = self._dense_block(dense_block, x)
        return x.relu_()

    def _dense_block(self, block: DenseBlock, x: Tensor) -> Tensor:
        for layer in block.layers:
            x = torch.cat([x, self._dense_layer(layer, x)], 2)
        return self._over_time(block.transition, self._rectified(block.normalisation, x))

    def _dense_layer(self, layer: DenseLayer, x: Tensor) -> Tensor:
        x = self._over_time(layer.bottleneck, self._rectified(layer.normalisation, x)).relu_()
        segments = x.unflatten(1, (-1, SEGMENT_FRAMES // 2)).mean(2)
        context = segments + segments.mean(1, keepdim=True)
        gate = self._over_time(layer.gate_output, self._over_time(layer.gate_hidden, context).relu_()).sigmoid_()
        return (self._over_time(layer.local, x).unflatten(1, (gate.shape[1], -1)) * gate[:, :, None]).flatten(1, 2)

    def _rectified(self, layer: Normalisation, x: Tensor) -> Tensor:
        gain, offset = self._on_device(layer, layer.gain, layer.offset)
        return torch.addcmul(offset, x, gain).relu_()

    def _over_time(self, layer: Convolution, x: Tensor) -> Tensor:
        """Both sides have the shape (batch, frames, channels)."""
        if layer.weights.shape[3] == 1:
            return functional.linear(x, *self._on_device(layer, layer.weights[:, :, 0, 0], layer.bias))
        return self._convolved(layer, x.transpose(1, 2)[:, :, None])[:, :, 0].transpose(1, 2)

    def _convolved(self, layer: Convolution, x: Tensor) -> Tensor:
        weights, bias = self._on_device(layer, layer.weights, layer.bias)
        x = x.contiguous(memory_format=torch.channels_last)
        return functional.conv2d(x, weights, bias, layer.strides, layer.pads[:2], layer.dilations)

    def _on_device(self, layer: Convolution | Normalisation, *arrays) -> tuple[Tensor, ...]:
        if layer not in self._tensors:
            self._tensors[layer] = tuple(torch.tensor(own, dtype=self._dtype, device=self._device) for own in arrays)
        return self._tensors[layer]
