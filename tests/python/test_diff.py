"""Comparing reports, traces and models."""

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import quantize_dynamic

import onnxscope
from advice_support import Kernel, kernels_of, traced, write_json, write_model, write_trace
from support import run, run_json

LAYERS = "(float[batch,8] x) => (float[batch,n] y) { h = MatMul(x, a) r = Relu(h) y = MatMul(r, b) }"


def layers(path, outputs=8):
    return write_model(path, LAYERS, a=np.ones((8, 8), np.float32), b=np.ones((8, outputs), np.float32))


def jittered(path, seed, noise=0.02, **times):
    kernels = [Kernel(name, "Conv", us) for name, us in ({"a": 5000, "b": 5000} | times).items()]
    return write_trace(path, kernels, slowdowns=np.random.default_rng(seed).lognormal(0, noise, 31))


def verdicts(changes):
    return {change["name"]: change["verdict"] for change in changes}


def test_a_slowdown_crosses_the_gate_and_is_named(tmp_path):
    before, after = jittered(tmp_path / "0.json", 0), jittered(tmp_path / "1.json", 1, b=7500)
    diff = run_json("diff", before, after, "--fail-above", "10%", status=1)["diff"]
    latency, first, second = diff["totals"][0], *diff["kernels"]
    assert latency["change_low"] < 0.25 < latency["change_high"]
    assert (first["name"], first["verdict"]) == ("b", "worse")
    assert second["verdict"] in ("same", "noise")
    run("diff", before, after, "--fail-above", "30%")
    assert run_json("diff", after, before, "--fail-above", "0%")["diff"]["totals"][0]["verdict"] == "better"


def test_noise_is_called_noise(tmp_path):
    traces = [jittered(tmp_path / f"{seed}.json", seed, noise=0.3) for seed in range(80)]
    latencies = [onnxscope.diff(*pair).diff.totals[0] for pair in zip(traces[::2], traces[1::2], strict=True)]
    assert sum(abs(latency.change) > 0.1 for latency in latencies) >= 5
    assert sum(latency.verdict == "noise" for latency in latencies) >= 36  # of 40, for a 95% interval


def test_a_single_run_proves_nothing(tmp_path):
    traces = [write_trace(tmp_path / f"{us}.json", [Kernel("a", "Conv", us)], slowdowns=[1]) for us in (100, 900)]
    assert "single run" in run("diff", *traces, "--fail-above", "10%").stderr


def test_kernels_are_lined_up_through_their_nodes(tmp_path):
    model = layers(tmp_path / "m.onnx")
    before = traced(tmp_path, kernels_of(model, h=1000, r=500, y=1000), model)
    after = traced(tmp_path, kernels_of(model, h=1100, r=None, y=1000), model)
    after["kernels"][0] |= {"name": "anything", "op_type": "FusedGemm", "nodes": [0, 1]}
    after["kernels"][1]["nodes"] = [2]
    fused, last = run_json("diff", write_json(tmp_path / "0.json", before), write_json(tmp_path / "1.json", after))[
        "diff"
    ]["kernels"]
    assert (fused["op_type"], fused["before"], fused["after"]) == ("MatMul+Relu → FusedGemm", 1500, 1100)
    assert (fused["verdict"], last["verdict"]) == ("better", "same")


def attention_layers(path, fused):
    """Two layers that share a mask. An optimiser keeps only the name of what it fuses, as that of the result."""

    def layer(x, n):
        if fused:
            return f"a{n} = Attention({x}, {x}, {x}, raw) o{n} = MatMul(a{n}, w)"
        return f"""q{n} = MatMul({x}, w) k{n} = MatMul({x}, w) v{n} = MatMul({x}, w) s{n} = MatMul(q{n}, k{n})
            m{n} = Add(s{n}, mask) p{n} = Softmax(m{n}) a{n} = MatMul(p{n}, v{n}) o{n} = MatMul(a{n}, w)"""

    body = f"{'' if fused else 'mask = Neg(raw)'} {layer('x', 0)} {layer('o0', 1)}"
    text = f"(float[1,1,8,8] x, float[8,8] raw) => (float[1,1,8,8] o1) {{ {body} }}"
    model = onnx.load(write_model(path, text, 23, w=np.ones((8, 8), np.float32)))
    for node in model.graph.node:
        node.name = f"Attention_{node.name}" if node.op_type == "Attention" else node.name
    onnx.save(model, path)
    return path


def test_a_fused_kernel_meets_all_that_it_replaced(tmp_path):
    models = [attention_layers(tmp_path / f"{fused}.onnx", fused) for fused in (False, True)]
    reports = [write_json(model.with_suffix(".json"), traced(tmp_path, kernels_of(model), model)) for model in models]
    assert {row["name"]: (row["before"], row["after"]) for row in run_json("diff", *reports)["diff"]["kernels"]} == {
        "Attention_a0": (700, 100),
        "Attention_a1": (700, 100),
        "o0": (100, 100),
        "o1": (100, 100),
        "mask": (100, None),
    }


def test_a_fused_node_with_a_new_result_is_known_by_its_weights(tmp_path):
    text = "(float[2,8] x) => (float[2,8] y) { p = MatMul(x, w) s = Add(p, b) y = Relu(s) }"
    weights = {"w": np.ones((8, 8), np.float32), "b": np.ones(8, np.float32)}
    fused = text.replace("p = MatMul(x, w) s = Add(p, b) y = Relu(s)", "g = Gemm(x, w, b) y = Relu(g)")
    models = [onnx.load(write_model(tmp_path / "m.onnx", each, **weights)) for each in (text, fused)]
    for model in models:
        for weight in model.graph.initializer:
            weight.name = f"fc.{weight.name}"
        for node in model.graph.node:
            node.input[:] = [f"fc.{name}" if name in weights else name for name in node.input]
    assert [row.op_type for row in onnxscope.diff(*models).diff.kernels] == ["MatMul+Add → Gemm", "Relu"]


def test_quantised_products_meet_the_float_ones(tmp_path):
    models = [layers(tmp_path / "float.onnx"), tmp_path / "int8.onnx"]
    quantize_dynamic(*models)
    profiles = [onnxscope.profile(model, runs=2, warmup=0, threads=1, opt_level="disable") for model in models]
    for sides in models, profiles:
        rows = [row for row in onnxscope.diff(*sides).diff.kernels if "MatMul" in row.op_type]
        assert len(rows) == 2
        assert all(row.op_type.startswith("MatMul → ") and "MatMulInteger" in row.op_type for row in rows)


def test_added_and_removed_kernels(tmp_path):
    diff = run_json("diff", jittered(tmp_path / "0.json", 0, old=50), jittered(tmp_path / "1.json", 0, new=50))["diff"]
    assert verdicts(diff["kernels"]) == {"old": "removed", "new": "added", "a": "same", "b": "same"}


def test_two_models_are_compared_by_their_costs(tmp_path):
    narrow, wide = layers(tmp_path / "narrow.onnx"), layers(tmp_path / "wide.onnx", outputs=16)
    diff = run_json("diff", narrow, wide, "--dim", "batch=2", "--fail-above", "49%", status=1)["diff"]
    assert [diff["totals"][0][key] for key in ("name", "before", "after", "change")] == ["macs", 256, 384, 0.5]
    assert verdicts(diff["kernels"]) == {"y": "worse", "h": "same", "r": "same"}
    assert "| MACs" in run("diff", narrow, wide, "--fail-above", "50%", "--format", "markdown").stdout
    report = onnxscope.diff(narrow.read_bytes(), onnxscope.cost.analyze(wide, dims={"batch": 2}), dims={"batch": 2})
    assert report.diff.totals == diff["totals"]
    assert report.exceeds(0.49) and not report.exceeds(0.5)


@pytest.mark.parametrize(
    ("kind", "section", "change"),
    [
        ("different-machine", "engine", {"host": "another"}),
        ("different-engine", "engine", {"threads": 7}),
        ("different-inputs", "model", {"inputs": [{"name": "x", "shape": [9, 8]}]}),
    ],
)
def test_a_warning_where_the_setting_differs(tmp_path, kind, section, change):
    report = run_json("profile", layers(tmp_path / "m.onnx"), "--engine", "builtin", "--runs", 3)
    before = write_json(tmp_path / "0.json", report)
    report[section] |= change
    assert [
        warning["kind"] for warning in run_json("diff", before, write_json(tmp_path / "1.json", report))["warnings"]
    ] == [kind]
    assert run_json("diff", before, before)["warnings"] == []


def test_bad_comparisons(tmp_path):
    model, trace = layers(tmp_path / "m.onnx"), jittered(tmp_path / "t.json", 0)
    assert "nothing to compare" in run("diff", model, trace, status=2).stderr
    assert "such as 5%" in run("diff", model, model, "--fail-above", "5", status=2).stderr
    assert "missing.json" in run("diff", model, tmp_path / "missing.json", status=2).stderr


@pytest.mark.parametrize("parameter", ["threads", "batch"])
def test_a_sweep(tmp_path, parameter):
    model = layers(tmp_path / "m.onnx")
    report = run_json("profile", model, "--engine", "builtin", "--runs", 3, "--sweep", f"{parameter}=2,1")
    points = report["sweep"]["points"]
    assert [point["value"] for point in points] == [1, 2]
    assert points[1]["throughput"] == pytest.approx(
        (2e6 if parameter == "batch" else 1e6) / points[1]["median_us"], rel=1e-3
    )
    assert (report["engine"]["threads"] if parameter == "threads" else report["dimensions"][0]["value"]) == 2
    assert len(onnxscope.profile(model, engine="builtin", runs=3, sweep=(parameter, [1, 2, 3])).sweep.points) == 3


def test_a_longer_cache_is_no_more_items(tmp_path):
    text = "(float[1,past,8] cache) => (float[1,1,8] y) <int64[1] axis = {1}> { y = ReduceSum(cache, axis) }"
    model = write_model(tmp_path / "m.onnx", text)
    sweep = run_json("profile", model, "--engine", "builtin", "--runs", 3, "--sweep", "past=1,64")["sweep"]
    short, long = sweep["points"]
    assert sweep["counts_runs"] and long["speedup"] == pytest.approx(short["median_us"] / long["median_us"])


def test_bad_sweeps(tmp_path):
    model = layers(tmp_path / "m.onnx")
    assert "two or more" in run("profile", model, "--sweep", "threads=2", status=2).stderr
    assert "batch" in run("profile", model, "--sweep", "bach=1,2", status=2).stderr
