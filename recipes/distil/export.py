"""The student as an ONNX file that voxfuse can run. Its matrices are stored in 8 bits, and it computes in floats."""

import io

import numpy as np
import onnx
import torch
from onnx import ModelProto, helper, numpy_helper
from torch import Tensor, nn

from distil.student import BINS, Student

_LEAST_STORED_IN_8_BITS = 50_000  # weights in a matrix
_METADATA = {
    "sample_rate": "16000",
    "normalize_samples": "1",
    "window_type": "povey",
    "feature_normalize_type": "global-mean",
}


class _ShowingFrames(nn.Module):
    def __init__(self, student: Student) -> None:
        super().__init__()
        self.student = student

    def forward(self, fbank: Tensor) -> tuple[Tensor, Tensor]:
        frames = self.student.layers(fbank)[-1]
        return self.student.pool(frames), frames


def exported(student: Student) -> bytes:
    file = io.BytesIO()
    torch.onnx.export(
        _ShowingFrames(student).eval(),
        (torch.zeros(1, 200, BINS),),
        file,
        dynamo=False,
        opset_version=17,
        input_names=["fbank"],
        output_names=["embedding", "frames"],
        dynamic_axes={"fbank": {1: "time"}, "frames": {1: "steps"}},
    )
    model = onnx.load_from_string(file.getvalue())
    _store_in_8_bits(model)
    helper.set_model_props(model, _METADATA)
    return model.SerializeToString()


def _store_in_8_bits(model: ModelProto) -> None:
    """Each column of a large matrix gets its own scale. ONNX Runtime multiplies them out once, when it loads."""
    graph, restoring = model.graph, []
    for tensor in list(graph.initializer):
        name, weights = tensor.name, numpy_helper.to_array(tensor)
        if weights.ndim == 2 and weights.size >= _LEAST_STORED_IN_8_BITS:
            scales = np.abs(weights).max(0) / np.float32(127) + np.float32(1e-12)
            tensor.CopyFrom(numpy_helper.from_array(np.round(weights / scales).astype(np.int8), f"{name}/steps"))
            graph.initializer.append(numpy_helper.from_array(scales, f"{name}/scales"))
            restoring += [
                helper.make_node("Cast", [f"{name}/steps"], [f"{name}/floats"], to=onnx.TensorProto.FLOAT),
                helper.make_node("Mul", [f"{name}/floats", f"{name}/scales"], [name]),
            ]
    nodes = [*restoring, *graph.node]
    del graph.node[:]
    graph.node.extend(nodes)
