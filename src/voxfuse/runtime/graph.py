"""Changes that a speaker model's ONNX graph gets before it runs. The user's file is left as it is."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx
from onnx import ModelProto, NodeProto, ValueInfoProto, helper

# CAM++ gates each layer by a context: the mean over all frames, plus the mean over the frame's segment.
_GATE = ("Sigmoid", "Conv", "Relu", "Conv", "Add")
_SEGMENT_MEANS = ("Slice", "Reshape", "Expand", "Unsqueeze", "AveragePool")
POOL, SPREAD = "voxfuse/pool", "voxfuse/spread"
"""The outputs of ``segment_matrices``."""


def prepared(path: Path) -> bytes:
    """The whole float graph that voxfuse takes a model file to mean, for other programs to run."""
    return rewritten(onnx.load(path, format="protobuf")).SerializeToString()


def rewritten(model: ModelProto) -> ModelProto:
    """A CAM++ with its whole embedding and without work that it does many times over. Other models are kept."""
    gated = _gated_by_segment(list(model.graph.node))
    if not any(POOL in node.output for node in gated):
        return model
    nodes = without_last_rectifier(gated, model.graph.output[0].name)
    return subgraph(model, nodes, model_inputs(model), model.graph.output)


def model_inputs(model: ModelProto) -> list[ValueInfoProto]:
    """What a caller must give. Old exports list their weights among the inputs too."""
    weights = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


def pooling_inputs(model: ModelProto) -> list[str]:
    """The tensors that are averaged, and through which alone the input reaches the output, in the order of use.

    The frames that a speaker model pools are among them. A model that pools in another way can name them "frames".
    """
    (source,), nodes = model_inputs(model), _needed(model.graph.node, model.graph.output)
    last_use = {name: position for position, node in enumerate(nodes) for name in _inputs(node)}
    averaged = {"frames", *(node.input[0] for node in nodes if node.op_type == "ReduceMean")}
    live = {source.name}  # what depends on the input and is still to be used
    found: list[str] = []
    for position, node in enumerate(nodes):
        if live.intersection(_inputs(node)):
            live = {name for name in (*live, *node.output) if last_use.get(name, -1) > position}
            if len(live) == 1 and live <= averaged.intersection(node.output):
                found.extend(live)
    return found


def subgraph(
    model: ModelProto, nodes: Sequence[NodeProto], inputs: Sequence[ValueInfoProto], outputs: Sequence[ValueInfoProto]
) -> ModelProto:
    """A model of those nodes, and of those weights of ``model``, that lead from the inputs to the outputs."""
    given = {value.name for value in inputs}
    kept = _needed([node for node in nodes if given.isdisjoint(node.output)], outputs)
    used = {name for node in kept for name in _inputs(node)}
    weights = [tensor for tensor in model.graph.initializer if tensor.name in used]
    part = helper.make_model(
        helper.make_graph(kept, model.graph.name, inputs, outputs, weights),
        opset_imports=model.opset_import,
        ir_version=max(model.ir_version, 4),  # the first in which weights need not be inputs
        functions=model.functions,
    )
    part.metadata_props.extend(model.metadata_props)
    return part


def without_last_rectifier(nodes: list[NodeProto], output: str) -> list[NodeProto]:
    """Some exports end in a ReLU that the network was not trained with. It blanks half of the embedding."""
    return [
        helper.make_node("Identity", node.input, node.output)
        if node.op_type == "Relu" and output in node.output
        else node
        for node in nodes
    ]


def _gated_by_segment(nodes: list[NodeProto]) -> list[NodeProto]:
    """Compute each of CAM++'s gates once for a segment, and not for each of its frames. The result is the same."""
    makers = {name: node for node in nodes for name in node.output}
    changed: dict[str, list[NodeProto]] = {}
    for node in nodes:
        if not (gate := _chain(makers, node.output[0], _GATE)):
            continue
        whole, segments = (
            _chain(makers, gate[-1].input[0], ("ReduceMean",)),
            _chain(makers, gate[-1].input[1], _SEGMENT_MEANS),
        )
        if whole and segments:
            frames, context, result = whole[0].input[0], gate[-1].output[0], node.output[0]
            (length,) = helper.get_node_attr_value(segments[-1], "kernel_shape")
            matrices = [] if changed else segment_matrices(frames, length)  # every layer has as many frames
            changed[context] = [*matrices, helper.make_node("MatMul", [frames, POOL], [context])]
            changed[result] = [
                helper.make_node("Sigmoid", node.input, [f"{result}/by-segment"]),
                helper.make_node("MatMul", [f"{result}/by-segment", SPREAD], [result]),
            ]
    return [new for node in nodes for new in changed.get(node.output[0], [node])]


def _chain(makers: dict[str, NodeProto], name: str, kinds: tuple[str, ...]) -> list[NodeProto]:
    """The nodes that lead to a tensor along their first inputs, last first, if they are of these kinds."""
    chain = []
    for kind in kinds:
        if name not in makers or makers[name].op_type != kind:
            return []
        chain.append(makers[name])
        name = makers[name].input[0]
    return chain


def segment_matrices(frames: str, length: int) -> list[NodeProto]:
    """Nodes for the matrix that takes frames to each segment's context, and for the one that spreads them back.

    Time is the third axis of ``frames``, and a segment has ``length`` frames.
    """
    graph = onnx.parser.parse_graph(f"""
        matrices (float[N, C, T] frames) => (float[T, S] pool, float[S, T] spread) {{
            zero = Constant <value = int64 {{0}}> ()
            one = Constant <value = int64 {{1}}> ()
            two = Constant <value = int64 {{2}}> ()
            length = Constant <value = int64 {{{length}}}> ()
            as_column = Constant <value = int64[2] {{-1, 1}}> ()
            shape = Shape(frames)
            count = Gather(shape, two)
            times = Range(zero, count, one)
            segment = Div(times, length)
            starts = Range(zero, count, length)
            numbers = Div(starts, length)
            column = Reshape(numbers, as_column)
            inside = Equal(column, segment)
            spread = Cast <to = 1> (inside)
            members = Transpose(spread)
            shares = LpNormalization <axis = 0, p = 1> (members)
            total = Cast <to = 1> (count)
            share = Reciprocal(total)
            pool = Add(shares, share)
        }}""")
    graph = onnx.compose.add_prefix_graph(graph, "voxfuse/")
    return [helper.make_node("Identity", [frames], [graph.input[0].name]), *graph.node]


def _needed(nodes: Sequence[NodeProto], outputs: Sequence[ValueInfoProto]) -> list[NodeProto]:
    """Only the nodes that an output depends on."""
    wanted, kept = {output.name for output in outputs}, []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            wanted.update(_inputs(node))
            kept.append(node)
    return kept[::-1]


def _inputs(node: NodeProto) -> Iterator[str]:
    """With those of its branches and loop bodies."""
    yield from node.input
    for attribute in node.attribute:
        yield from (output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            yield from _inputs(inner)
