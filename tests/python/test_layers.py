"""compare --layers. Errors are held to NumPy's, on tensors that onnxruntime or the onnx package computes."""

import csv
import io

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

import onnxscope
from support import run, run_json

QUICK = {"budget": 0.01, "threads": 1, "layers": True}


def model_of(text, **weights):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 20, "local" : 1]>' + text)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32) / np.float32(np.prod(shape[1:]) ** 0.5)


def cnn():
    text = "".join(
        f"""[c{i}a] a{i} = Conv<pads = [1, 1, 1, 1]>(x{i}, w{i}a) [r{i}a] b{i} = Relu(a{i})
        [c{i}b] c{i} = Conv<pads = [1, 1, 1, 1]>(b{i}, w{i}b)
        [s{i}] d{i} = Add(c{i}, x{i}) [r{i}b] x{i + 1} = Relu(d{i})"""
        for i in range(3)
    )
    weights = {f"w{i}{part}": normal(2 * i + (part == "a"), 16, 16, 3, 3) for i in range(3) for part in "ab"}
    return model_of(f"g (float[N, 16, 8, 8] x0) => (float[N, 16, 8, 8] x3) {{ {text} }}", **weights)


def transformer():
    text = "".join(
        f"""[q{i}] q{i} = MatMul(x{i}, wq{i}) [k{i}] k{i} = MatMul(x{i}, wk{i}) [v{i}] v{i} = MatMul(x{i}, wv{i})
        t{i} = Transpose<perm = [0, 2, 1]>(k{i}) s{i} = MatMul(q{i}, t{i})
        p{i} = Softmax(s{i}) a{i} = MatMul(p{i}, v{i})
        [o{i}] o{i} = MatMul(a{i}, wo{i}) [bias{i}] b{i} = Add(o{i}, wbias{i}) r{i} = Add(b{i}, x{i})
        [norm{i}] x{i + 1} = LayerNormalization(r{i}, wnorm{i})"""
        for i in range(2)
    )
    weights = {f"w{part}{i}": normal(ord(part) + 200 * i, 32, 32) for i in range(2) for part in "qkvo"}
    weights |= {f"w{part}{i}": normal(len(part) + i, 32) for i in range(2) for part in ("bias", "norm")}
    return model_of(f"g (float[1, S, 32] x0) => (float[1, S, 32] x2) {{ {text} }}", **weights)


def spoiled(model, name, change=lambda array: array * 1.5):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    [tensor] = [tensor for tensor in copy.graph.initializer if tensor.name == name]
    tensor.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(tensor)), name))
    return copy


def error(found, expected):
    return np.linalg.norm((found - expected).astype(float)) / np.linalg.norm(expected.astype(float))


def kinds(report):
    return {warning.kind for warning in report.warnings}


@pytest.mark.parametrize(
    ("make", "weight", "engine"),
    [(cnn, weight, "onnxruntime") for weight in ("w0a", "w2b")]
    + [(cnn, "w1b", "openvino"), (transformer, "wbias0", "onnxruntime"), (transformer, "wnorm0", "onnxruntime")]
    + [(cnn, tensor.name, "builtin") for tensor in cnn().graph.initializer]
    + [(transformer, tensor.name, "builtin") for tensor in transformer().graph.initializer],
)
def test_a_spoiled_weight_is_found(make, weight, engine):
    model = make()
    [culprit] = [i for i, node in enumerate(model.graph.node) if weight in node.input]
    report = onnxscope.compare([model, spoiled(model, weight)], engine=engine, **QUICK)
    assert report.layers.first_parting == report.layers.worst
    row = report.tensors[report.layers.worst]
    assert (row.node, row.label) == (culprit, model.graph.node[culprit].name)
    assert sorted(row.own_error for row in report.tensors)[-2] < 1e-5
    assert not {"lost-fusions", "unknown-layers"} & kinds(report)


def test_errors_are_numpys_over_all_samples():
    model = cnn()
    other = spoiled(spoiled(model, "w0b"), "w1a", lambda array: array + np.float32(0.01))
    samples = [{"x0": 30 * normal(seed, seed, 16, 8, 8)} for seed in (1, 2)]
    report = onnxscope.compare([model, other], data=samples, **QUICK)
    rows = {row.name: row for row in report.tensors if not row.unfused}
    assert {"b0", "x1", "b1", "x2", "b2", "x3"} <= set(rows) and "a2" not in rows  # the Relu stays fused
    expected, found = (
        [ReferenceEvaluator(each).run(None, sample, intermediate=True) for sample in samples] for each in (model, other)
    )
    for name, row in rows.items():
        joined = [np.concatenate([tensors[name] for tensors in side]) for side in (found, expected)]
        assert row.relative_error == pytest.approx(error(*joined), abs=1e-5)
    [cause] = [row for row in report.tensors if row.unfused and row.name == "a1"] or [rows["b1"]]
    alone = ReferenceEvaluator(spoiled(model, "w1a", lambda array: array + np.float32(0.01)))
    own = np.concatenate([alone.run([cause.name], sample)[0] for sample in samples])
    assert cause.own_error == pytest.approx(error(own, np.concatenate([t[cause.name] for t in expected])), rel=1e-3)
    assert rows["x3"].own_error < 1e-5 < rows["x3"].relative_error == pytest.approx(report.candidates[1].relative_error)


def test_one_model_in_two_engines_agrees(tmp_path):
    onnx.save(transformer(), tmp_path / "m.onnx")
    words = ["compare", tmp_path / "m.onnx", "--engine", "onnxruntime,builtin", "--layers", "--budget", 0.01]
    assert "nowhere by more than 0.01%" in run(*words, "-o", tmp_path / "r.json").stdout
    report = onnxscope.Report.load(tmp_path / "r.json")
    assert len(report.tensors) > 8 and report.layers.first_parting is None
    assert all(row.reference_us >= 0 and row.own_error < 1e-5 for row in report.tensors)
    report.save(tmp_path / "r.csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "r.csv").read_text())))
    assert [row["name"] for row in rows] == [row.name for row in report.tensors]


@pytest.mark.parametrize("activations", [QuantType.QUInt8, QuantType.QInt8])
def test_a_quantised_model_keeps_its_integer_kernels(tmp_path, activations):
    sample = {"x0": 30 * normal(1, 2, 16, 8, 8)}

    class Reader(CalibrationDataReader):
        samples = iter([sample])

        def get_next(self):
            return next(self.samples, None)

    # One huge weight leaves the rest of its tensor a few steps of the scale.
    model = spoiled(cnn(), "w1a", lambda array: np.where(np.arange(array.size).reshape(array.shape) == 5, -15, array))
    del model.opset_import[1]
    onnx.save(model, tmp_path / "float.onnx")
    quantize_static(tmp_path / "float.onnx", tmp_path / "qdq.onnx", Reader(), activation_type=activations)
    report = onnxscope.compare([tmp_path / "float.onnx", tmp_path / "qdq.onnx"], data=sample, **QUICK)
    assert not {"lost-fusions", "unknown-layers"} & kinds(report)
    assert {"b0", "x1", "b1", "x2", "b2", "x3"} <= {row.name for row in report.tensors}
    assert report.tensors[report.layers.worst].label == "c1a"
    outputs = [
        onnxruntime.InferenceSession(tmp_path / name).run(None, sample)[0] for name in ("qdq.onnx", "float.onnx")
    ]
    assert report.tensors[-1].relative_error == pytest.approx(error(*outputs), rel=1e-4)


def test_slices_pass_their_tensors_on():
    steps = "".join(f"[m{i}] m{i} = Mul(x{i}, w{i}) [s{i}] x{i + 1} = Sin(m{i})" for i in range(6))
    weights = {f"w{i}": np.float32([1 + i / 8]) for i in range(6)}
    model = model_of(f"g (float[N, 1024] x0) => (float[N, 1024] y) {{ {steps} y = Add(x6, x1) }}", **weights)
    other, x = spoiled(model, "w1"), {"x0": 30 * normal(0, 4096, 1024)}  # thirteen tensors of 16 MiB
    report = onnxscope.compare([model, other], engine="builtin", data=x, **QUICK)
    assert len(report.tensors) == 13 and report.tensors[report.layers.worst].label == "m1"
    assert report.tensors[-1].own_error == 0
    expected, found = (ReferenceEvaluator(each).run(None, x)[0] for each in (model, other))
    assert report.tensors[-1].relative_error == pytest.approx(error(found, expected), rel=1e-4)


GROWING = """g (float[4] x) => (float[4] y) <float big = {200}> { [in] h = Cast<to = TYPE>(x) k = Cast<to = TYPE>(big)
  [scale] a = Mul(h, k) [square] b = Mul(a, a) [twice] c = Add(b, b) [gap] d = Sub(c, b) [root] e = Sub(d, c)
  [out] y = Cast<to = 1>(e) }"""


def test_the_first_overflow_and_the_first_nan(tmp_path):
    for name, code in ("float", "1"), ("half", "10"):
        onnx.save(model_of(GROWING.replace("TYPE", code)), tmp_path / f"{name}.onnx")
    words = ["compare", tmp_path / "float.onnx", tmp_path / "half.onnx", "--layers", "--engine", "builtin"]
    words += ["--budget", 0.01, "--value", "x=1"]
    report = run_json(*words)
    named = {key: report["tensors"][at]["label"] for key, at in report["layers"].items() if isinstance(at, int)}
    assert (named["first_overflow"], named["first_nan"]) == ("twice", "root")  # 80,000 is past 65,504; inf - inf
    assert "float16 overflows  at twice (Add)" in run(*words).stdout


def test_tensors_inside_functions_and_beside_subgraphs():
    text = """g (float[2, 4] x, bool c) => (float[2, 4] y) { [one] a = local.Layer(x, w) [two] b = local.Layer(a, v)
      y = If(c) <then_branch = t () => (float[2, 4] p) { p = Add(a, b) },
                 else_branch = e () => (float[2, 4] q) { q = Neg(a) }> }
    <domain: "local", opset_import: ["" : 20]> Layer (x, w) => (y) {
      [product] p = MatMul(x, w) [squash] y = Tanh(p) }"""
    model = model_of(text, w=normal(1, 4, 4), v=normal(2, 4, 4))
    report = onnxscope.compare([model, spoiled(model, "v")], engine="builtin", **QUICK)
    assert (
        "two" in report.tensors[report.layers.worst].label and report.tensors[report.layers.worst].op_type == "MatMul"
    )
    assert report.tensors[-1].own_error == 0 < report.tensors[-1].relative_error


def test_it_takes_two_candidates_that_run():
    model = cnn()
    for models, options in ([model], {}), ([model] * 3, {}), ([model] * 2, {"sweep": ("N", [1, 2])}):
        with pytest.raises(onnxscope.InputError, match="layers are compared"):
            onnxscope.compare(models, engine="builtin", **QUICK, **options)
    broken = cnn()
    broken.graph.node[1].domain = "local"
    report = onnxscope.compare([model, broken], engine="builtin", **QUICK)
    assert "unknown-layers" in kinds(report) and len(report.tensors) == 0


def test_names_that_stand_for_other_tensors_are_doubted():
    weights = {"v": normal(0, 8, 8), "w": normal(1, 8, 8)}
    text = "g (float[2, 8] x) => (float[2, 8] y) {{ {0} = MatMul(x, v) {1} = Softmax({0}) y = MatMul({1}, w) }}"
    models = [model_of(text.format(*names), **weights) for names in ("ab", "za")]
    assert "false-pairs" in kinds(onnxscope.compare(models, engine="builtin", **QUICK))
