"""Builds a residual network of ResNet-18's size, with seeded weights: make_convnet.py OUT.onnx"""

import sys
from typing import Any

import numpy as np

from onnxscope import onnx
from onnxscope.onnx import TensorProto, helper, numpy_helper


class Builder:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.graph = onnx.GraphProto(name="convnet")

    def weight(self, name: str, *shape: int) -> str:
        scale = np.sqrt(2 / np.prod(shape[1:])) if len(shape) > 1 else 0.01
        values = (self.random.standard_normal(shape) * scale).astype(np.float32)
        self.graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def node(self, scope: str, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{scope}/{op_type}"
        self.graph.node.append(helper.make_node(op_type, inputs, [f"{name}_output"], name, **attributes))
        return f"{name}_output"

    def conv(self, scope: str, x: str, inputs: int, outputs: int, size: int, stride: int = 1) -> str:
        weights = self.weight(f"{scope}.weight", outputs, inputs, size, size), self.weight(f"{scope}.bias", outputs)
        return self.node(scope, "Conv", x, *weights, strides=[stride] * 2, pads=[size // 2] * 4)

    def block(self, scope: str, x: str, inputs: int, outputs: int) -> str:
        stride = outputs // inputs
        y = self.node(f"{scope}/conv1", "Relu", self.conv(f"{scope}/conv1", x, inputs, outputs, 3, stride))
        y = self.conv(f"{scope}/conv2", y, outputs, outputs, 3)
        shortcut = x if stride == 1 else self.conv(f"{scope}/downsample", x, inputs, outputs, 1, stride)
        return self.node(scope, "Relu", self.node(scope, "Add", y, shortcut))


def make_convnet() -> onnx.ModelProto:
    builder = Builder()
    x = builder.node("/stem", "Relu", builder.conv("/stem", "image", 3, 64, 7, 2))
    x = builder.node("/stem", "MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, (inputs, outputs) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        x = builder.block(f"/layer{stage}/0", x, inputs, outputs)
        x = builder.block(f"/layer{stage}/1", x, outputs, outputs)
    x = builder.node("/head", "Flatten", builder.node("/head", "GlobalAveragePool", x))
    x = builder.node(
        "/head", "Gemm", x, builder.weight("/head.weight", 1000, 512), builder.weight("/head.bias", 1000), transB=1
    )
    builder.graph.input.append(helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224]))
    builder.graph.output.append(helper.make_tensor_value_info(x, TensorProto.FLOAT, [1, 1000]))
    return helper.make_model(builder.graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


if __name__ == "__main__":
    onnx.save(make_convnet(), sys.argv[1])
