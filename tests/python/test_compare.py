"""`onnxscope compare` and `onnxscope.compare`. Errors are held to NumPy's, on onnxruntime's own outputs."""

import json
import os
import re
import zipfile
from pathlib import Path

import huggingface_hub
import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import polars
import pytest

import onnxscope
from support import python_with, run, run_json

BRIEF = ["--budget", 0.01]
RNG = np.random.default_rng(0)
WEIGHT = RNG.standard_normal((8, 5), np.float32)


def model_of(text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3, "mine": 1]> g {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(w), name) for name, w in weights.items())
    return model


def saved(path, text, **weights):
    onnx.save(model_of(text, **weights), path)
    return path


def classifier(path, weight=WEIGHT, x="float[n,8] x"):
    body = "{ f = Cast <to = 1> (x) [dense] logits = MatMul(f, w) label = ArgMax <axis = 1> (logits) }"
    return saved(path, f"({x}) => (float[?,5] logits, int64[?,1] label) {body}", w=weight)


def compare(*models, engine="builtin", **options):
    return onnxscope.compare(models, engine=engine, budget=0.01, **options)


def numpy_figures(reference, candidate):
    a, b = (np.concatenate([each.ravel() for each in side]).astype(np.float64) for side in (reference, candidate))
    error = np.linalg.norm(b - a) / np.linalg.norm(a)
    cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    return {
        "relative_error": error,
        "max_abs_error": np.abs(b - a).max(),
        "sqnr_db": -20 * np.log10(error),
        "cosine": cosine,
    }


def assert_figures(output, expected, tolerance=1e-5):
    assert {key: output[key] for key in expected} == pytest.approx(expected, rel=tolerance)


@pytest.fixture
def pair(tmp_path):
    return classifier(tmp_path / "a.onnx"), classifier(tmp_path / "b.onnx", np.round(WEIGHT))


@pytest.fixture
def rows():
    return [np.random.default_rng(n).standard_normal((n, 8), np.float32) for n in (3, 40, 7)]


def test_minilm_against_its_quantised_twin(tmp_path):
    names = "onnx/model.onnx", "onnx/model_quantized.onnx", "tokenizer.json"
    *models, tokenizer = (huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", name) for name in names)
    words = json.loads(Path(tokenizer).read_text("utf-8"))["model"]["vocab"]
    samples = []
    for sentence in "where does the time go ?", "it rained all day , and the boats stayed in .":
        ids = np.array([[words[word] for word in ["[CLS]", *sentence.split(), "[SEP]"]]])
        samples.append({"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)})
        np.savez(tmp_path / f"{len(samples)}.npz", **samples[-1])
    outputs = [[session.run(None, s)[0] for s in samples] for session in map(onnxruntime.InferenceSession, models)]
    first, second = run_json("compare", *models, "--data", tmp_path, *BRIEF)["candidates"]
    assert_figures(second["outputs"][0], numpy_figures(*outputs), 1e-3)
    assert second["outputs"][0]["top1_agreement"] is None  # of embeddings
    assert [row["file_bytes"] for row in (first, second)] == [os.path.getsize(model) for model in models]
    assert first["peak_resident_bytes"] > first["file_bytes"] / 2 > second["file_bytes"]
    products = [change for change in second["kernels"] if "MatMul" in change["op_type"]]
    assert products and not {"added", "removed"} & {change["verdict"] for change in products}


@pytest.mark.parametrize("engine", ["onnxruntime", "builtin"])
def test_errors_are_over_all_samples(pair, rows, engine):
    report = compare(*pair, engine=engine, data=[{"x": x} for x in rows])
    first, second = report.candidates
    expected, found = [x @ WEIGHT for x in rows], [x @ np.round(WEIGHT) for x in rows]
    same = np.mean(np.concatenate(expected).argmax(1) == np.concatenate(found).argmax(1))
    assert 0 < same < 1
    assert_figures(second.outputs[0], numpy_figures(expected, found) | {"top1_agreement": same})
    assert second.outputs[1].relative_error == pytest.approx(1 - same)
    assert second.relative_error == max(output.relative_error for output in second.outputs)
    assert (first.speedup, first.speedup_low, first.speedup_high, first.verdict, first.relative_error) == (
        1,
        1,
        1,
        "same",
        0,
    )
    assert second.speedup_low < second.speedup < second.speedup_high and second.failure is None
    assert (report.comparison.samples, report.dimensions[0].value) == (3, 3)


def write_zoo(folder, rows, name):
    for number, x in zip((2, 10, 11), rows, strict=True):
        (folder / f"test_data_set_{number}").mkdir()
        onnx.save_tensor(onnx.numpy_helper.from_array(x, name), folder / f"test_data_set_{number}/input_0.pb")


def write_npz(folder, rows, save):
    for number, x in enumerate(rows):
        save(folder / f"{number}.npz", x)
    (folder / "._0.npz").write_bytes(b"left by macOS")


@pytest.mark.parametrize(
    "write",
    [
        lambda folder, rows: write_zoo(folder, rows, "x"),
        lambda folder, rows: write_zoo(folder, rows, ""),
        lambda folder, rows: write_npz(folder, rows, np.savez),
        lambda folder, rows: write_npz(
            folder, rows, lambda file, x: np.savez_compressed(file, x=np.asfortranarray(x, "f8"), y=1)
        ),
    ],
    ids=["zoo", "zoo without names", "npz without names", "npz compressed, in double, with a label"],
)
def test_data_in_a_folder(pair, rows, tmp_path, write):
    (folder := tmp_path / "data").mkdir()
    write(folder, rows)
    report = run_json("compare", *pair, "--engine", "builtin", "--data", folder, *BRIEF)
    expected = numpy_figures([x @ WEIGHT for x in rows], [x @ np.round(WEIGHT) for x in rows])
    assert_figures(report["candidates"][1]["outputs"][0], expected)
    assert run_json("cost", pair[0], "--data", folder)["totals"]["macs"] == 3 * 8 * 5
    assert onnxscope.profile(pair[0], data=folder, runs=1, engine="builtin").totals.macs == 3 * 8 * 5
    assert onnxscope.cost.analyze(pair[0], data={"x": rows[1]}).totals.macs == 40 * 8 * 5


def damaged(path):
    np.savez(path, x=np.ones((2, 8), "f"))
    path.write_bytes(path.read_bytes().replace(b"\x00\x00\x80?", b"\x00\x00\x80@", 1))


def cut_short(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("x.npy", b"\x93NUMPY\x01\x00\xff\x00{'descr'")


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.write_text("x,y"), "not a whole .npz"),
        (lambda path: np.savez(path, image=np.ones((2, 8), "f")), "has image, where the model needs x"),
        (lambda path: np.savez(path, x=np.ones((2, 9), "f")), "cannot have the shape"),
        (lambda path: np.savez(path, x=np.array([{}])), "Python objects"),
        (damaged, "checksum"),
        (cut_short, "cut short"),
    ],
)
def test_bad_data_is_named(pair, tmp_path, write, message):
    write(tmp_path / "bad.npz")
    error = run("compare", *pair, "--data", tmp_path / "bad.npz", status=2).stderr
    assert "bad.npz" in error and message in error


@pytest.mark.parametrize(
    ("reference", "candidate", "mismatch"),
    [
        ([1, np.nan, np.inf], [1, np.nan, np.inf], None),
        ([0, 0], [0, 0], None),
        ([1, 2], [1, np.nan], "nan where the reference has 2"),
        ([1, np.nan], [1, 2], "2 where the reference has nan"),
        ([1, np.inf], [1, -np.inf], "-inf where"),
        ([1, 2], [[1, 2]], "shape is [1, 2]"),
        ([0, 0], [0, 1e-30], "all zeros"),
    ],
)
def test_what_differs_at_any_tolerance(reference, candidate, mismatch):
    models = [model_of("() => (y) { y = Identity(c) }", c=np.array(c, "f")) for c in (reference, candidate)]
    report = compare(*models, tolerance=1e9)
    row = report.candidates[1]
    assert report.comparison.passed == (mismatch is None)
    assert row.relative_error == (None if mismatch else 0) and (mismatch or "") in (row.mismatch or "")


@pytest.mark.parametrize("engine", ["onnxruntime", "builtin"])
@pytest.mark.parametrize(
    ("reference", "candidate", "error"),
    [
        (np.array([2**62, 1, 2, 3]), np.array([2**62 + 1, 1, 2, 3]), 0.25),
        (np.array([True, False]), np.array([True, True]), 0.5),
        (np.array(["a", "é"], object), np.array(["b", "é"], object), 0.5),
        (np.array([3e200, 4e200]), np.array([3e200, 5e200]), 0.2),
        (np.array([3, 4], "f"), np.array([3, 5], "f2"), 0.2),
        (np.array([3, 4], ml_dtypes.bfloat16), np.array([3, 5], ml_dtypes.bfloat16), 0.2),
    ],
    ids=["int64", "bool", "string", "huge", "float16", "bfloat16"],
)
def test_outputs_of_every_type(reference, candidate, error, engine):
    models = [model_of("() => (y) { y = Identity(c) }", c=c) for c in (reference, candidate)]
    assert compare(*models, engine=engine).candidates[1].relative_error == pytest.approx(error)


def test_sequences_and_maps_agree_between_engines():
    text = """(float[2,3] x) => (seq(float[?,3]) s, seq(map(string, float)) m)
      { s = SplitToSequence(x) m = ai.onnx.ml.ZipMap <classlabels_strings = ["c", "a", "b"]> (x) }"""
    report = compare(model_of(text), engine="onnxruntime,builtin")
    assert [(row.label, row.failure, row.relative_error) for row in report.candidates] == [
        ("onnxruntime", None, 0),
        ("builtin", None, 0),
    ]


def test_models_get_the_same_inputs_whatever_their_names_sizes_and_types():
    open_size = model_of("(float[n,8] x) => (y) { y = MatMul(x, w) }", w=WEIGHT)
    fixed = model_of("(double[6,8] image) => (out) { f = Cast <to = 1> (image) out = MatMul(f, w) }", w=WEIGHT)
    report = compare(open_size, fixed)
    assert (report.dimensions[0].value, report.candidates[1].relative_error) == (6, 0)
    assert [warning.kind for warning in report.warnings].count("matched-by-position") == 2
    assert compare(fixed, open_size, dims={"n": 6}).candidates[1].relative_error == 0
    assert "cannot have the shape" in compare(open_size, fixed, dims={"n": 2}).candidates[1].failure


def test_a_size_may_be_given_under_any_models_name_for_it():
    models = [model_of(f"(float[{size},8] x) => (y) {{ y = Relu(x) }}") for size in ("n", "batch")]
    report = compare(*models, dims={"batch": 7})
    assert (report.dimensions[0].value, report.candidates[1].relative_error) == (7, 0)


@pytest.mark.parametrize("order", [1, -1])
def test_an_input_that_one_model_has_a_default_for(order):
    text = "(float[8,5] x, float[8,5] w) => (y) { y = Mul(x, w) }"
    assert compare(*[model_of(text), model_of(text, w=WEIGHT)][::order]).candidates[1].relative_error == 0


def test_a_default_that_only_a_later_sample_replaces():
    model = model_of("(float[8,5] x, float[8,5] w) => (y) { y = Mul(x, w) }", w=WEIGHT)
    report = compare(model, engine="onnxruntime,builtin", data=[{"x": WEIGHT}, {"x": WEIGHT, "w": -WEIGHT}])
    assert [row.relative_error for row in report.candidates] == [0, 0]


def test_inputs_that_are_no_tensors():
    text = """(optional(float[2]) o, seq(float[2]) s) => (y, z)
      { y = OptionalGetElement(o) z = ConcatFromSequence <axis = 0> (s) }"""
    assert compare(model_of(text), model_of(text)).candidates[1].relative_error == 0


def test_a_random_reference_is_pointed_out():
    model = model_of("(float[4,9] x) => (y) { r = RandomNormalLike(x) y = Add(x, r) }")
    report = compare(model, model)
    assert "not-repeatable" in [warning.kind for warning in report.warnings]
    assert report.candidates[1].outputs[0].top1_agreement is None


def test_a_sweep_outlasts_a_size_that_does_not_fit():
    model = model_of("(float[n] x) => (y) <int64[2] pairs = {-1, 2}> { y = Reshape(x, pairs) }")
    rows = compare(model, model, sweep=("n", [2, 3])).candidates
    assert [(row.sweep_value, row.failure is None) for row in rows] == [(2, True), (2, True), (3, False), (3, False)]


def test_a_gate_needs_something_to_judge(pair):
    assert "second candidate" in run("compare", pair[0], "--fail-above", "10%", status=2).stderr
    with pytest.raises(onnxscope.InputError, match="such as 5%"):
        compare(*pair, fail_above="10")


def test_a_models_size_includes_its_external_data(tmp_path):
    model = model_of("(float[1,64] x) => (y) { y = MatMul(x, w) }", w=np.eye(64, dtype="f"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True)
    assert compare(tmp_path / "m.onnx").candidates[0].file_bytes == sum(map(os.path.getsize, tmp_path.iterdir()))


def test_candidates_are_models_times_engines_times_threads(pair):
    report = run_json("compare", *pair, "--engine", "builtin,onnxruntime", "--threads", "1,2", *BRIEF)
    found = [(Path(row["model"]).name, row["engine"], row["threads"]) for row in report["candidates"]]
    assert found == [(m, e, t) for m in ("a.onnx", "b.onnx") for e in ("builtin", "onnxruntime") for t in (1, 2)]
    assert report["candidates"][3]["label"] == "a.onnx, onnxruntime, 2 threads"
    assert [row["relative_error"] < 1e-6 for row in report["candidates"]] == [True] * 4 + [False] * 4


def test_a_candidate_that_cannot_run_is_a_row(pair, tmp_path):
    broken = saved(tmp_path / "c.onnx", "(float[n,8] x) => (logits, label) { logits, label = mine.Secret(x) }")
    words = ["compare", pair[0], broken, pair[1], *BRIEF]
    first, second, third = run_json(*words)["candidates"]
    assert "Secret" in second["failure"] and second["median_us"] is second["speedup"] is second["verdict"] is None
    assert first["failure"] is third["failure"] is None and third["speedup"] > 0
    assert "c.onnx: it could not run" in run(*words, "--tolerance", "100%", status=1).stderr
    unjudged = run_json("compare", broken, pair[0], "--fail-above", "10%", *BRIEF, status=1)["candidates"][1]
    assert unjudged["median_us"] > 0 and unjudged["speedup"] is unjudged["relative_error"] is None
    assert "Secret" in run("compare", broken, broken, status=3).stderr


def test_the_tolerance_is_a_gate(pair, rows, tmp_path):
    np.savez(tmp_path / "x.npz", x=rows[1])
    words = ["compare", *pair, "--engine", "builtin", "--data", tmp_path / "x.npz", *BRIEF]
    error = run_json(*words)["candidates"][1]["relative_error"]
    run(*words, "--tolerance", error * 1.01)
    assert "b.onnx: its error is" in run(*words, "--tolerance", f"{error * 99} %", status=1).stderr


def test_a_thousand_times_the_work_crosses_the_gate_and_is_named(tmp_path):
    text = """(float[1,256] x) => (y)
      { wide = Expand(x, rows) [product] p = MatMul(wide, w) y = ReduceMax <keepdims = 0> (p) }"""
    models = [saved(tmp_path / f"{n}.onnx", text, rows=[n, 256], w=np.ones((256, 256), "f")) for n in (2, 2000)]
    words = ["--engine", "builtin", "--threads", 1, "--fail-above", "10%", "--budget", 1]
    row = run_json("compare", *models, *words, status=1)["candidates"][1]
    assert (row["verdict"], row["kernels"][0]["name"], row["relative_error"]) == ("worse", "product", 0)
    assert run_json("compare", *models[::-1], *words)["candidates"][1]["verdict"] == "better"


def test_a_metric_of_ones_own(pair, rows):
    def worst(reference, candidate):
        return max(np.abs(a["logits"] - b["logits"]).max() for a, b in zip(reference, candidate, strict=True))

    report = compare(*pair, data=[{"x": x} for x in rows], metric=worst, tolerance="1%")
    assert report.candidates[1].relative_error == pytest.approx(report.candidates[1].outputs[0].max_abs_error)
    assert not report.comparison.passed
    with pytest.raises(ZeroDivisionError):
        compare(*pair, metric=lambda reference, candidate: 1 / 0)


def test_a_sweep_repeats_the_comparison(pair):
    report = compare(*pair, sweep=("n", [4, 1]))
    assert [(row.sweep_value, row.reference) for row in report.candidates] == [
        (1, True),
        (1, False),
        (4, True),
        (4, False),
    ]
    assert re.search(r"^4 +b.onnx", str(report), re.MULTILINE)


def test_every_format(pair, tmp_path):
    odd = pair[1].rename(tmp_path / "=<b>|\x1b.onnx")
    files = {suffix: tmp_path / f"report.{suffix}" for suffix in ("json", "csv", "md", "html")}
    shown = run(
        "compare", pair[0], odd, "--engine", "builtin", *BRIEF, *(f"-o{file}" for file in files.values())
    ).stdout
    assert "=<b>|\\x1b.onnx" in shown and "reference" in shown
    assert "&lt;b&gt;\\|" in files["md"].read_text() and "<b>" not in files["html"].read_text()
    assert polars.read_csv(files["csv"])["label"].to_list() == ["a.onnx", "'=<b>|\\x1b.onnx"]
    report = onnxscope.Report.load(files["json"])
    assert report.to_dict() == json.loads(files["json"].read_text())
    assert polars.DataFrame(report.candidates)["outputs"].list.len().to_list() == [2, 2]


def test_an_engine_that_hangs_is_a_row(pair, tmp_path):
    python = python_with(tmp_path, "import time\ntime.sleep(600)")
    report = compare(pair[0], engine="builtin,onnxruntime", python=python, timeout=2)
    assert report.candidates[0].failure is None and "did not answer within 2 s" in report.candidates[1].failure
    assert report.exceeds(0.1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.onnx"], "absent.onnx"),
        (["--engine", "builtin,abacus"], "abacus"),
        (["--dim", "m=2"], "'m'"),
        (["--tolerance", "-1"], "--tolerance"),
        (["--threads", "1,2", "--sweep", "threads=1,2"], "not both"),
    ],
)
def test_mistakes(pair, words, message):
    assert message in run("compare", *pair, *words, status=2).stderr
