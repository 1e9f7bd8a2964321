"""The passes that run only when they are named, against the onnx package's reference."""

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

import onnxscope
from runtime_support import model_of, normal


def rewritten(model, **options):
    result = onnx.load_from_string(onnxscope.rewrite(model, **options).SerializeToString())
    onnx.checker.check_model(result, full_check=True)
    return result


def stored(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def test_unsigned_activations_change_no_value():
    text = """(float[64, 2] x) => (float[64, 2] y, int8[64, 2] raw) {
        q = QuantizeLinear(x, s, z) a = DequantizeLinear(q, s, z) b = DequantizeLinear(q, s, z) c = Add(a, b)
        raw = QuantizeLinear(c, s, z) y = DequantizeLinear(raw, s, z) }"""
    model = model_of(text, 21, s=np.float32([0.01, 0.05]), z=np.int8([-128, 17]))
    result, inputs = rewritten(model, passes="unsign-activations"), {"x": 3 * normal(64, 2)}
    kinds = [stored(result)[node.input[2]].dtype.name for node in result.graph.node if len(node.input) == 3]
    assert kinds == ["uint8"] * 3 + ["int8"] * 2  # an output keeps its type
    expected = ReferenceEvaluator(onnx.load_from_string(model)).run(None, inputs)
    np.testing.assert_array_equal(ReferenceEvaluator(result).run(None, inputs), expected)
    assert all(array.dtype != np.uint8 for array in stored(rewritten(model)).values())


def test_denormals_are_flushed_from_weights_and_not_from_guards():
    text = "(float[1, 2] x) => (float[1, 2] y) { a = MatMul(x, w) b = MatMul(a, w) c = Add(b, tiny) y = Div(x, c) }"
    weight = np.float32([[1e-40, 1], [-1e-44, 1.2e-38]])
    result = rewritten(model_of(text, 18, w=weight, tiny=np.float32(1e-40)), passes="flush-denormals")
    assert set(stored(result)) == {"w_flushed", "tiny"} and stored(result)["tiny"] > 0
    np.testing.assert_array_equal(stored(result)["w_flushed"], np.float32([[0, 1], [0, 1.2e-38]]))
