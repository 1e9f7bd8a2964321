"""The shapes that are written into a model agree with the onnx package's, and hold for all that the model accepts."""

import numpy as np
import onnx
import pytest

import onnxscope
from counting_support import FUNCTION, ones, proto_of
from onnxscope import cost
from runtime_support import reference

EITHER_PACKAGE = pytest.mark.parametrize(
    "convert", [lambda model: model, onnxscope.onnx.from_onnx], ids=["onnx", "ours"]
)


def sizes(info):
    return [dim.dim_param or dim.dim_value for dim in info.type.tensor_type.shape.dim]


@pytest.mark.parametrize("declared", ["[rows, both]", "[7, both]", "[n, 9]", "[n, ?]", "[n]"])
def test_declared_outputs_are_kept_as_the_onnx_package_keeps_them(declared):
    model = proto_of(f"(float[n, 2] a, float[n, 3] b) => (float{declared} y) {{ y = Concat<axis = 1>(a, b) }}")
    ours = onnxscope.onnx.shape_inference.infer_shapes(onnxscope.onnx.from_onnx(model))
    assert sizes(ours.graph.output[0]) == sizes(onnx.shape_inference.infer_shapes(model).graph.output[0])


@EITHER_PACKAGE
def test_graph_profile_fixes_the_inputs_that_it_is_given_and_no_others(convert):
    model = convert(proto_of("(float[n] x, float[m] z) => (y) { a = Neg(x) b = Neg(z) c = NonZero(a) y = Shape(b) }"))
    for n in (2, 5):
        with pytest.warns(UserWarning):
            cost.graph_profile(model.graph, {"x": ones(n)})
        assert [sizes(info) for info in model.graph.input] == [[n], ["m"]]
        written = {info.name: sizes(info) for info in model.graph.value_info}
        assert (written["a"], written["b"]) == ([n], ["m"]) and isinstance(written["c"][1], str)
        assert reference(model.SerializeToString(), {"x": ones(n), "z": ones(7)})["y"] == [7]
    with pytest.warns(UserWarning):
        cost.graph_profile(model.graph)
    assert (sizes(model.graph.input[0]), model.graph.input[0].doc_string) == (["n"], "")


@EITHER_PACKAGE
def test_graph_profile_counts_local_functions_or_says_that_it_cannot(convert):
    text = f"(float[2, 3] x) => (y) {{ y = my.Dense(x, w) }} {FUNCTION} Dense (a, b) => (c) {{ c = MatMul(a, b) }}"
    model = convert(proto_of(text, w=np.ones((3, 4), np.float32)))
    with pytest.warns(UserWarning, match="local function"):
        assert [entry["macs"] for entry in cost.graph_profile(model.graph)[2].values()] == [None]
    assert cost.graph_profile(model)[:2] == (24, 12)
    assert sizes(model.graph.value_info[0]) == [2, 4]
