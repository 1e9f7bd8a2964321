"""onnxruntime's kernels are tied to the right nodes, with its optimised model and without."""

import json

import numpy as np
import onnx
import pytest

from attribution_support import (
    LEVELS,
    alias_distances,
    assert_nodes_placed_once,
    groups,
    in_the_c_locale,
    profiled,
    share_agreeing,
    share_placed,
)
from runtime_support import model_of, normal, random_feeds
from support import data, model_cases, published_models, run_json

# Fusion changes where these round.
COARSE = ("cnn_q", "fp16", "qwen35")


def warning_kinds(report):
    return {warning["kind"] for warning in report.get("warnings", [])}


@pytest.mark.parametrize("name", published_models(only_runnable=True))
def test_published_model(name, tmp_path):
    case = model_cases()[name]
    run = profiled(in_the_c_locale(data("models") / name), random_feeds(case["inputs"]), tmp_path)
    exact, inferred = run.report(exact=True), run.report(exact=False)
    assert share_placed(exact) >= 0.99
    assert share_agreeing(exact, inferred) >= 0.9
    for report in exact, inferred:
        assert not any(kind.startswith("different-") for kind in warning_kinds(report))
        assert_nodes_placed_once(report)
        if "macs" in case:
            assert sum(kernel["macs"] or 0 for kernel in report["kernels"]) == case["macs"]

    stride = 1 + (exact["totals"].get("bytes") or 0) // 200_000_000  # every tensor compared stays in memory
    distances = alias_distances(run, exact, stride)
    assert len(distances) * stride >= 0.7 * sum(kernel.get("parent") is None for kernel in exact["kernels"])
    tolerance = 0.05 if any(part in name for part in COARSE) else 1e-3
    assert {pair: value for pair, value in distances.items() if not value <= tolerance} == {}


def named(model):
    model = onnx.load_from_string(model)
    for index, node in enumerate(model.graph.node):
        node.name = f"n{index}"
    return model.SerializeToString()


def residual_block():
    text = """(float[1,16,8,8] x) => (float[1,16,8,8] y) {
        a = Conv<pads=[1,1,1,1]>(x, w1)
        b = BatchNormalization(a, scale, bias, mean, variance)
        c = Relu(b)
        d = Conv(c, w2)
        e = Sigmoid(d)
        f = Mul(d, e)
        g = Conv(f, w3)
        h = Add(g, c)
        y = Relu(h)
    }"""
    weights = {"w1": normal(16, 16, 3, 3), "w2": normal(16, 16, 1, 1), "w3": normal(16, 16, 1, 1, seed=1)}
    statistics = {key: np.abs(normal(16, seed=i)) + 1 for i, key in enumerate(["scale", "bias", "mean", "variance"])}
    expected = ["Conv", "Conv Add Relu", "Conv BatchNormalization Relu", "Sigmoid Mul"]
    return model_of(text, **weights, **statistics), {"x": normal(1, 16, 8, 8)}, expected


def feed_forward():
    text = """(float[batch,length,32] x) => (float[batch,length,32] y) {
        a = MatMul(x, w1)
        b = Add(a, b1)
        c = Div(b, root)
        d = Erf(c)
        e = Add(d, one)
        f = Mul(b, e)
        g = Mul(f, half)
        h = MatMul(g, w2)
        i = Add(h, b2)
        j = Add(i, x)
        y = LayerNormalization(j, scale, shift)
    }"""
    numbers = {"root": np.float32(2**0.5), "one": np.float32(1), "half": np.float32(0.5)}
    vectors = {"b1": normal(64), "b2": normal(32), "scale": normal(32, seed=1), "shift": normal(32, seed=2)}
    model = model_of(text, w1=normal(32, 64), w2=normal(64, 32), **numbers, **vectors)
    expected = ["Add Add LayerNormalization", "Add Div Erf Add Mul Mul", "MatMul", "MatMul"]
    return model, {"x": normal(2, 5, 32)}, expected


def two_towers():
    text = """(float[4,8] x) => (float[4,12] y) {
        a = MatMul(x, w1)
        b = Add(a, b1)
        c = Relu(b)
        d = MatMul(x, w2)
        e = Add(d, b2)
        f = Tanh(e)
        y = Concat<axis=1>(c, f)
    }"""
    model = model_of(text, w1=normal(8, 8), w2=normal(8, 4), b1=normal(8), b2=normal(4))
    return model, {"x": normal(4, 8)}, ["Concat", "MatMul Add Relu", "MatMul Add Tanh"]


def expanded_functions():
    text = "(float[3,8] x) => (float[3,8] y) { a = HardSwish(x)  b = MatMul(a, w)  y = Mish(b) }"
    return model_of(text, w=normal(8, 8)), {"x": normal(3, 8)}, ["HardSwish", "MatMul", "Mish"]


def quantised_convolution():
    text = """(float[1,4,6,6] x) => (float[1,4,3,3] y) {
        a = QuantizeLinear(x, step, zero)
        b = DequantizeLinear(a, step, zero)
        w = DequantizeLinear(stored, step, signed_zero)
        c = Conv(b, w)
        d = QuantizeLinear(c, step, zero)
        e = DequantizeLinear(d, step, zero)
        f = MaxPool<kernel_shape=[2,2], strides=[2,2]>(e)
        g = QuantizeLinear(f, step, zero)
        y = DequantizeLinear(g, step, zero)
    }"""
    stored = (normal(4, 4, 1, 1) * 8).astype(np.int8)
    model = model_of(text, step=np.float32(0.0625), zero=np.uint8(128), signed_zero=np.int8(0), stored=stored)
    around = "DequantizeLinear {} QuantizeLinear".format
    expected = ["DequantizeLinear", around("Conv"), around("MaxPool"), "QuantizeLinear"]
    return model, {"x": normal(1, 4, 6, 6)}, expected


@pytest.mark.parametrize("naming", [named, bytes], ids=["named", "unnamed"])
@pytest.mark.parametrize("build", [residual_block, feed_forward, two_towers, expanded_functions, quantised_convolution])
def test_fused_kernels_hold_exactly_their_nodes(build, naming, tmp_path):
    model, feeds, expected = build()
    run = profiled(naming(model), feeds, tmp_path)
    exact, inferred = run.report(exact=True), run.report(exact=False)
    assert groups(exact) == expected
    assert [kernel["nodes"] for kernel in inferred["kernels"]] == [kernel["nodes"] for kernel in exact["kernels"]]
    assert share_placed(exact) == share_placed(inferred) == pytest.approx(1)
    assert max(alias_distances(run, exact).values()) < 1e-2


def test_the_value_check_notices_a_wrong_alias(tmp_path):
    model, feeds, _ = residual_block()
    run = profiled(model, feeds, tmp_path)
    report = run.report(exact=True)
    alias = next(a for kernel in report["kernels"] for a in kernel.get("aliases", []) if a["original"] == "c")
    alias["original"] = "b"
    assert alias_distances(run, report)[alias["optimized"], "b"] > 0.1


@pytest.mark.parametrize(("naming", "basis"), [(named, "name"), (bytes, "index")])
def test_each_match_records_its_basis(naming, basis, tmp_path):
    model, feeds, _ = feed_forward()
    run = profiled(naming(model), feeds, tmp_path)
    assert {kernel["basis"] for kernel in run.report(exact=True)["kernels"]} == {"tensor"}
    bases = {kernel["op_type"]: kernel["basis"] for kernel in run.report(exact=False)["kernels"]}
    assert bases == {"MatMul": basis, "BiasGelu": "order", "SkipLayerNormalization": "order"}


@pytest.mark.parametrize(("level", "products"), [(LEVELS.ORT_DISABLE_ALL, 3), (LEVELS.ORT_ENABLE_ALL, 2)])
def test_a_merged_duplicate_gives_its_macs_to_no_kernel(level, products, tmp_path):
    text = """(float[4,8] x) => (float[4,8] y) {
        a = MatMul(x, w)
        b = MatMul(x, w)
        c = Sin(a)
        d = MatMul(b, w)
        y = Mul(c, d)
    }"""
    run = profiled(model_of(text, w=normal(8, 8)), {"x": normal(4, 8)}, tmp_path, level)
    for exact in True, False:
        report = run.report(exact=exact)
        assert [kernel["macs"] for kernel in report["kernels"] if kernel["macs"]] == [4 * 8 * 8] * products
        assert [node["reason"] for node in report.get("removed_nodes", [])] == ["removed"] * (3 - products)


@pytest.mark.parametrize("taken", [True, False])
def test_branches_whose_nodes_share_names(taken, tmp_path):
    text = """(float[4,8] x, bool c) => (float[4,n] y) {
        y = If(c) <then_branch = t () => (float[4,8] r) { [same] r = MatMul(x, w1) },
                   else_branch = e () => (float[4,2] r) { [same] r = MatMul(x, w2) }>
    }"""
    model = model_of(text, w1=normal(8, 8), w2=normal(8, 2))
    run = profiled(model, {"x": normal(4, 8), "c": np.array(taken)}, tmp_path)
    for exact in True, False:
        assert [kernel["macs"] for kernel in run.report(exact=exact)["kernels"]] == [0, 4 * 8 * (8 if taken else 2)]


def test_calls_of_one_local_function_are_told_apart(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 18, "local" : 1]>
        g (float[4,8] x, float[8,8] u, float[8,8] v) => (float[4,8] y) { a = local.Layer(x, u)  y = local.Layer(a, v) }
        <domain: "local", opset_import: ["" : 18]>
        Layer (p, w) => (q) { [product] m = MatMul(p, w)  [wave] q = Sin(m) }""")
    run = profiled(model.SerializeToString(), {"x": normal(4, 8), "u": normal(8, 8), "v": normal(8, 8)}, tmp_path)
    for exact in True, False:
        assert [kernel["nodes"] for kernel in run.report(exact=exact)["kernels"]] == [[0], [1], [2], [3]]


def test_input_shapes_come_from_the_trace(tmp_path):
    model, feeds, _ = feed_forward()
    report = profiled(model, feeds, tmp_path).report(exact=False)
    assert {d["name"]: d["value"] for d in report["dimensions"]} == {"batch": 2, "length": 5}
    assert report["totals"]["macs"] == 2 * (2 * 5 * 32 * 64)


def chain_of_products(layers, width):
    nodes = " ".join(f"[layer{i}] t{i + 1} = MatMul(t{i}, w)" for i in range(layers))
    text = f"(float[rows,{width}] t0) => (float[rows,{width}] t{layers}) {{ {nodes} }}"
    return model_of(text, w=normal(width, width))


@pytest.mark.parametrize(
    "other",
    [residual_block()[0], chain_of_products(2, 8), chain_of_products(8, 8), chain_of_products(4, 16)],
    ids=["unrelated", "shallower", "deeper", "wider"],
)
def test_a_trace_of_a_different_model_is_noticed(other, tmp_path):
    run = profiled(chain_of_products(4, 8), {"t0": normal(3, 8)}, tmp_path)
    run.model.write_bytes(other)
    report = run.report(exact=False)
    assert "different-model" in warning_kinds(report)
    assert {kernel["role"] for kernel in report["kernels"]} == {"unmatched"}


def test_shapes_that_contradict_the_trace_are_noticed(tmp_path):
    run = profiled(chain_of_products(4, 8), {"t0": normal(3, 8)}, tmp_path)
    assert "different-shapes" in warning_kinds(run_json("trace", run.trace, "--model", run.model, "--dim", "rows=7"))


def test_a_wrong_optimised_model_is_left_aside(tmp_path):
    model, feeds, expected = residual_block()
    run = profiled(named(model), feeds, tmp_path)
    run.optimized = run.model
    report = run.report(exact=True)
    assert "different-optimized-model" in warning_kinds(report)
    assert groups(report) == expected


def test_a_compiled_partition_is_unmatched(tmp_path):
    run = profiled(chain_of_products(4, 8), {"t0": normal(3, 8)}, tmp_path)
    events = [
        event for event in json.loads(run.trace.read_text()) if not event["name"].startswith(("layer1", "layer2"))
    ]
    for event in events:
        if event["name"].startswith("layer0"):
            event["name"] = "TensorrtExecutionProvider_TRTKernel_graph_0_kernel_time"
            event["args"].update(op_name="TRTKernel_graph_0", provider="TensorrtExecutionProvider")
    run.trace.write_text(json.dumps(events))
    report = run.report(exact=False)
    assert [(kernel["role"], kernel["nodes"]) for kernel in report["kernels"]] == [("unmatched", []), ("compute", [3])]
    assert "compiled-partition" in warning_kinds(report)
    assert [node["reason"] for node in report["removed_nodes"]] == ["unplaced"] * 3
