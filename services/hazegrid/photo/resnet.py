"""Builds an ONNX model of ResNet-18 from its weights, so that it runs without PyTorch.

The layers follow He et al., "Deep Residual Learning for Image Recognition" (2016). The weights
have the names that timm and torchvision give them.
"""

from collections.abc import Mapping
from typing import Any

from onnx import NodeProto, TensorProto, helper, numpy_helper

from hazegrid.domain.arrays import Array

INPUT = "picture"  # [1, channel, row, column]
STAGES, BLOCKS_PER_STAGE = 4, 2
OPSET, IR_VERSION = 17, 8  # fixed, as onnx's newest may be too new for onnxruntime
BATCH_NORM = ("weight", "bias", "running_mean", "running_var")


def resnet18(weights: Mapping[str, Array]) -> bytes:
    """Returns a model with two outputs: the first stage's channel means, and the class logits.

    Raises `KeyError` if a weight is missing.
    """
    graph = _Graph(weights)
    x = graph.add("Relu", graph.convolution(INPUT, "conv1", "bn1", stride=2))
    x = graph.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    stages = []
    for stage in range(1, STAGES + 1):
        for block in range(BLOCKS_PER_STAGE):
            x = graph.block(x, f"layer{stage}.{block}", halves=stage > 1 and block == 0)
        stages.append(x)
    first, last = (graph.add("Flatten", graph.add("GlobalAveragePool", stages[n])) for n in (0, -1))
    logits = graph.add("Gemm", last, graph.weight("fc.weight"), graph.weight("fc.bias"), transB=1)
    return graph.model(first, logits)


class _Graph:
    """Collects an ONNX graph's nodes. A method that adds some returns its output's name."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._weights = weights
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def weight(self, name: str) -> str:
        self._constants.append(numpy_helper.from_array(self._weights[name].astype("f4"), name))
        return name

    def convolution(self, x: str, layer: str, norm: str, stride: int = 1) -> str:
        """Adds a convolution, followed by its batch normalisation."""
        kernel = self.weight(f"{layer}.weight")
        padding = self._weights[kernel].shape[-1] // 2
        x = self.add("Conv", x, kernel, strides=[stride] * 2, pads=[padding] * 4)
        return self.add("BatchNormalization", x, *(self.weight(f"{norm}.{n}") for n in BATCH_NORM))

    def block(self, x: str, name: str, halves: bool) -> str:
        """Adds a residual block. If it `halves` the picture, its shortcut is a convolution too."""
        y = self.convolution(x, f"{name}.conv1", f"{name}.bn1", stride=1 + halves)
        y = self.convolution(self.add("Relu", y), f"{name}.conv2", f"{name}.bn2")
        if halves:
            x = self.convolution(x, f"{name}.downsample.0", f"{name}.downsample.1", stride=2)
        return self.add("Relu", self.add("Add", x, y))

    def model(self, *outputs: str) -> bytes:
        picture = helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [1, 3, "rows", "columns"])
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "resnet18", [picture], results, self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return bytes(model.SerializeToString())
