"""Edits that look harmless, and would change a result or give a model that no engine loads."""

import numpy as np
import onnx
import pytest

import onnxscope
from rewrite_support import assert_same_results, model_of, op_types, rewritten
from runtime_support import normal, reference
from support import data, run_json


def test_a_branch_that_the_fixed_sizes_contradict_is_dropped(tmp_path):
    source, target = data("models/silero_vad_v6.onnx"), tmp_path / "fixed.onnx"
    report = run_json("rewrite", source, target, "--shape", "input=1x576", "--shape", "state=2x1x128")
    assert [warning["kind"] for warning in report["warnings"]] == ["branch-dropped"]
    feeds = {"input": normal(1, 576), "state": normal(2, 1, 128), "sr": np.array(16000)}
    assert_same_results(onnx.load(source), onnx.load(target), feeds)


def test_sizes_at_which_the_model_cannot_run_are_refused():
    model = model_of("(float[2, N] x) => (float[] y) { [product] y = MatMul(x, w) }", w=normal(4, 4))
    with pytest.raises(onnxscope.InputError, match=r"cannot run at these sizes.*product"):
        onnxscope.rewrite(model, dims={"N": 3})


@pytest.mark.parametrize(("shape", "carrier"), [("4, 4", "Transpose(d)"), ("16", "Reshape(d, square)")])
def test_a_product_stays_as_it_is_where_dequantized_values_are_only_moved(shape, carrier):
    model = model_of(
        f"""(int8[{shape}] q) => (float[4, 4] y)
        {{ d = DequantizeLinear(q, step) t = {carrier} m = MatMul(t, w) y = Add(m, b) }}""",
        step=np.float32(0.1),
        square=np.int64([4, 4]),
        w=normal(4, 4),
        b=normal(4),
    )
    assert op_types(rewritten(model)) == op_types(model)


@pytest.mark.parametrize("step", ["Cast<to = 7>(d)", "Floor(d)", "GreaterOrEqual(d, one)", "Equal(d, one)"])
def test_whole_numbers_before_a_step_are_not_rounded_differently(step):
    model = model_of(
        f"(float[1, 2] x) => (float[1, 2] y) {{ m = MatMul(x, w) d = Div(m, k) s = {step} y = Cast<to = 1>(s) }}",
        w=np.eye(2, dtype=np.float32),
        k=np.float32(41),
        one=np.float32(1),
    )
    feeds = {"x": np.float32([[41, 41]])}
    assert reference(rewritten(model).SerializeToString(), feeds)["y"].tolist() == [[1, 1]]


def test_a_scale_is_still_folded_where_a_sigmoid_lies_before_the_step():
    model = model_of(
        "(float[1, 4] x) => (float[1, 4] y) { m = MatMul(x, w) d = Div(m, k) s = Sigmoid(d) y = Round(s) }",
        w=normal(4, 4),
        k=np.float32(41),
    )
    assert op_types(rewritten(model)) == "MatMul Sigmoid Round"


@pytest.mark.parametrize(("size", "left"), [(1e-4, "MatMul Mul"), (1, "MatMul")])
def test_float16_weights_are_not_scaled_until_they_underflow(size, left):
    model = model_of(
        "(float16[1, 8] x) => (float16[1, 8] y) { m = MatMul(x, w) y = Mul(m, k) }",
        w=(size * normal(8, 8)).astype(np.float16),
        k=np.float16(0.02),
    )
    assert op_types(rewritten(model)) == left


def test_an_initializer_that_is_named_as_an_input_stays_one():
    model = model_of("(float[2] x, float[2] k) => (float[2] y) { y = Add(x, k) }", k=np.float32([1, 2]))
    result = onnx.load_from_string(onnxscope.rewrite(model, inputs=["x", "k"]).SerializeToString())
    assert [given.name for given in result.graph.input] == ["x", "k"]
    assert_same_results(model, result, {"x": normal(2)}, {"x": normal(2), "k": np.float32([5, 6])})


def test_an_inlined_body_gets_no_operator_that_the_models_opset_lacks():
    model = model_of(
        """(float[4] x) => (float[4] y) { y = local.Gate(x) }
        <domain: "local", opset_import: ["" : 14]>
        Gate(v) => (o) { h = HardSigmoid<alpha = 0.16666667, beta = 0.5>(v) o = Mul(v, h) }""",
        opset=13,
        imports=', "local" : 1',
    )
    assert op_types(rewritten(model, inline=True)) == "HardSigmoid Mul"


def test_a_name_that_the_graph_refutes_is_not_left_on_an_output():
    model = model_of("(float[N, 2] x) => (float[N, 2] y) { y = Concat<axis = 0>(x, x) }")
    assert [dim.dim_param for dim in rewritten(model).graph.output[0].type.tensor_type.shape.dim] == ["", ""]


def test_a_cut_after_an_unknown_operator_keeps_the_declared_rank():
    model = model_of(
        "(float[2, 3] x) => (float[2, 3] y) <float[2, 3] u> { u = my.Draw(x) a = Relu(u) y = Neg(a) }",
        imports=', "my" : 1',
    )
    part = onnx.load_from_string(onnxscope.rewrite(model, inputs="a").SerializeToString())
    assert len(part.graph.input[0].type.tensor_type.shape.dim) == 2
    onnx.checker.check_model(part, full_check=True)


def test_the_allowance_for_growth_is_spent_once():
    fills = " ".join(f"c{i} = ConstantOfShape<value = float[1] {{{i + 1}}}>(size)" for i in range(8))
    sums = " ".join(f"s{i + 1} = Concat<axis = 0>(s{i}, c{i})" for i in range(8)).replace("(s0,", "(c0,")
    model = model_of(f"(float[1] x) => (float[] y) {{ {fills} {sums} y = Add(x, s8) }}", size=np.int64([15_000]))
    assert rewritten(model).ByteSize() <= model.ByteSize() + 128 * 1024


@pytest.mark.parametrize(
    "body",
    [
        "c = Cast<to = 6>(vast) f = Cast<to = 1>(c)",
        "c = Cast<to = 2>(below) f = Cast<to = 1>(c)",
        "m = Mul(half, half) d = Div(m, half) f = Cast<to = 1>(d)",
    ],
)
def test_constants_that_engines_compute_differently_are_not_folded(body):
    model = model_of(
        f"(float[2] x) => (float[2] y) {{ {body} y = Add(x, f) }}",
        vast=np.float32([np.inf, 1e20]),
        below=np.float32([-3, 300]),
        half=np.float16([300, 1000]),
    )
    assert op_types(rewritten(model)) == op_types(model)
