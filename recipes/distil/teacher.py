"""CAM++ as the teacher: in 8 bits on the CPU, and in PyTorch on a GPU."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from voxfuse.parallel import usable_cores
from voxfuse.runtime.campplus import Convolution, DenseBlock, DenseLayer, Normalisation, read_campplus
from voxfuse.runtime.graph_cache import prepared_model
from voxfuse.runtime.network import Network
from voxfuse.runtime.session import open_session, run

SIZE = 192
STAGES = (128, 256, 512, 512)
"""How many channels go into each of the three dense blocks, and come out of the last."""
SEGMENT_FRAMES = 200
"""CAM++ gates its channels by segments of so many frames of the filter bank. Inputs are whole segments."""


class Taught(NamedTuple):
    """Unit embeddings (batch, 192), and the ``STAGES`` side by side, of shape (batch, frames / 2, channels)."""

    embeddings: Tensor
    stages: Tensor


Teacher = Callable[[Tensor], Taught]
"""Takes centred filter banks of shape (batch, frames, 80)."""


def load_teacher(path: Path, device: torch.device) -> Teacher:
    return IntegerTeacher(path) if device.type == "cpu" else TorchTeacher(path, device)


class IntegerTeacher:
    """The graph that voxfuse runs. Each channel of its inner stages has a scale and an offset of its own."""

    def __init__(self, path: Path) -> None:
        prepared = prepared_model(path, quantise=True)
        trunk = onnx.load_from_string(prepared.trunk)
        appending = [node for node in trunk.graph.node if node.op_type == "Concat"]
        grown = {node.output[0] for node in appending}
        for stream in (node.input[0] for node in appending if node.input[0] not in grown):
            trunk.graph.output.append(helper.make_empty_tensor_value_info(stream))
        self._path, self._network = path, Network(prepared, path, "cpu")
        self._trunk = open_session(path, graph=trunk.SerializeToString(), optimise=False)

    def __call__(self, fbank: Tensor) -> Taught:
        with ThreadPoolExecutor(usable_cores()) as threads:
            answers = zip(*threads.map(self._answer, fbank.numpy()), strict=True)
        return Taught(*(torch.from_numpy(np.array(own)) for own in answers))

    def _answer(self, fbank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        frames, *streams = run(self._trunk, fbank[None], self._path)
        return self._network.pooled(frames), np.hstack([*(own[0, 0] for own in streams), frames[0].T])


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
    def __call__(self, fbank: Tensor) -> Taught:
        stages = [own.float() for own in self._stages(fbank)]
        pooled = torch.cat([stages[-1].mean(1), stages[-1].std(1)], 1)
        embeddings = (pooled @ self._dense.T - self._mean) / (self._variance + 1e-5).sqrt()
        return Taught(functional.normalize(embeddings), torch.cat(stages, 2))

    def _stages(self, fbank: Tensor) -> list[Tensor]:
        layers, x = self._layers, fbank.to(self._dtype).transpose(1, 2)[:, None]
        x = self._convolved(layers.stem, x).relu_()
        for block in layers.residual_blocks:
            shortcut = self._convolved(block.shortcut, x) if block.shortcut else x
            x = self._convolved(block.second, self._convolved(block.first, x).relu_()).add_(shortcut).relu_()
        x = self._convolved(layers.downsampler, x).relu_().flatten(1, 2).transpose(1, 2)
        stages = [self._over_time(layers.tdnn, x).relu_()]
        for dense_block in layers.dense_blocks:
            stages.append(self._dense_block(dense_block, stages[-1]))
        stages[-1].relu_()
        return stages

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
