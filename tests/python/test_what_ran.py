"""After a run, a report holds what the engine saw and did. onnxruntime's own results are the reference."""

import numpy as np
import onnx
import pytest

import onnxscope
from support import run, run_json

ENGINES = ["onnxruntime", "builtin"]
HEADER = '<ir_version: 10, opset_import: ["" : 21]>'


def saved(tmp_path, text):
    onnx.save(onnx.parser.parse_model(HEADER + text), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def kinds(report):
    return {warning.kind for warning in report.warnings}


# The rows that pass a test are kept, tripled, and multiplied by a matrix. Made-up values lie in (0, 1], so five do.
FILTERED = """g (float[8, 8] x, float[8, 5] w) => (y)
  <float[8] bar = {0, 2, 0, 0, 2, 2, 0, 0}, int64[2] thrice = {3, 1}, int64[1] one = {1}> {
  top = ReduceMean<keepdims = 0>(x, one) keep = Greater(top, bar) rows = Compress<axis = 0>(x, keep)
  more = Tile(rows, thrice) y = MatMul(more, w) }"""


@pytest.mark.parametrize("engine", ENGINES)
def test_sizes_that_the_data_decides(tmp_path, engine):
    model, kept = saved(tmp_path, FILTERED), 5
    assert onnxscope.cost.analyze(model).totals.macs is None
    report = onnxscope.profile(model, engine=engine, runs=2)
    assert report.totals.macs == 3 * kept * 8 * 5 == sum(kernel.macs for kernel in report.kernels)
    assert list(report.model.outputs[0].shape) == [3 * kept, 5]
    assert [(dimension.source, dimension.value) for dimension in report.dimensions] == [("data", kept)]
    assert "data-dependent-size" not in kinds(report)
    assert 0 <= report.latency.peak_resident_bytes < report.latency.process_peak_bytes


def test_a_trace_from_elsewhere_tells_them_too(tmp_path):
    model, trace = saved(tmp_path, FILTERED), tmp_path / "t.json"
    text = run("profile", model, "--runs", 2, "--save-trace", trace).stdout
    assert "y 15×5" in text and "=5 (seen)" in text and "the process peaks at" in text
    assert run_json("trace", trace, "--model", model)["totals"]["macs"] == 15 * 8 * 5


def test_sizes_that_change_from_run_to_run_stay_open(tmp_path):
    model = saved(
        tmp_path,
        """g (float[4000, 8] x, float[8, 5] w) => (y) <float half = {0.5}> { r = RandomUniform<shape = [4000]>()
        keep = Greater(r, half) rows = Compress<axis = 0>(x, keep) y = MatMul(rows, w) }""",
    )
    report = onnxscope.profile(model, runs=8)
    assert report.totals.macs is None and "data-dependent-size" in kinds(report)
    assert not any("only running" in warning.message for warning in report.warnings)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("start", "trips"), [(1.0, 7), (30.0, 2)])
def test_trips_and_branches(tmp_path, engine, start, trips):
    model = saved(
        tmp_path,
        """g (float[64, 64] x, float[64, 64] w) => (y) <float most = {100}, bool yes = {1}> {
        ones = Div(x, x) begin = Constant<value_float = START>() first = Mul(ones, begin)
        grown = Loop("", yes, first) <body = b (int64 i, bool c, float[64, 64] v) => (bool on, float[64, 64] next) {
          next = MatMul(v, w) top = ReduceMax<keepdims = 0>(next) on = Less(top, most) }>
        least = ReduceMin<keepdims = 0>(grown) small = Less(least, most)
        y = If(small) <then_branch = t () => (float[64, 64] a) { a = MatMul(grown, w) },
                       else_branch = e () => (float[64, 64] n) { n = Neg(grown) }> }""".replace("START", str(start)),
    )
    values = {"w": 2 * np.eye(64, dtype=np.float32)}
    assert {"unknown-branch", "data-dependent-size"} <= kinds(onnxscope.cost.analyze(model, values=values))
    report = onnxscope.profile(model, engine=engine, values=values, runs=2)
    assert report.totals.macs == trips * 64**3
    assert not {"unknown-branch", "data-dependent-size"} & kinds(report)


GROUPS = """g (float[N, 8, 16, 16] x, float[8, 8, 3, 3] w, float[8] s, float[8] b) => (float[N, 8, 16, 16] y) {
  [c1] a = Conv<pads = [1, 1, 1, 1]>(x, w) [first] g = GroupNormalization<num_groups = 2>(a, s, b) [relu] u = Relu(g)
  [c2] c = Conv<pads = [1, 1, 1, 1]>(u, w) [second] h = GroupNormalization<num_groups = 4>(c, s, b)
  [mish] k = Mish(h) [add] y = Add(k, x) }"""


def test_an_operator_expanded_into_its_body(tmp_path):
    model, trace, optimized = saved(tmp_path, GROUPS), tmp_path / "t.json", tmp_path / "o.onnx"
    exact = run_json("profile", model, "--runs", 3, "--save-trace", trace, "--save-optimized", optimized)
    bodies = {"first": set(), "second": set()}
    for kernel, node in zip(exact["kernels"], onnx.load(optimized).graph.node, strict=True):
        if "GroupNormalization" in node.output[0] or node.output[0] in "gh":
            bodies["second" if "token" in node.output[0] or node.output[0] == "h" else "first"].add(kernel["name"])
    assert min(map(len, bodies.values())) > 10
    for report in exact, run_json("trace", trace, "--model", model):
        assert {kernel["role"] for kernel in report["kernels"]} == {"compute"}
        assert sorted(node for kernel in report["kernels"] for node in kernel["nodes"]) == list(range(7))
        for label, names in bodies.items():
            parts = [kernel for kernel in report["kernels"] if kernel["label"] == label]
            assert {kernel["name"] for kernel in parts} == names
            [whole] = [kernel for kernel in parts if kernel["nodes"]]
            assert whole["gflops"] == pytest.approx(whole["flops"] / sum(part["median_us"] for part in parts) / 1000)
        [finding] = [finding for finding in report["findings"] if finding["kind"] == "expanded-operator"]
        assert "no kernel for GroupNormalization" in finding["message"]


def test_spinning_is_named(tmp_path):
    model = saved(tmp_path, GROUPS)

    def note(**options):
        return onnxscope.profile(model, counters=True, runs=2, **options).counters.note or ""

    assert "allow_spinning=0" in note(threads=2)
    assert "spin" not in note(threads=1) + note(threads=2, session_options={"session.intra_op.allow_spinning": 0})
