"""Paths, arrays and machine files as people give them."""

import json
import subprocess

import ml_dtypes
import numpy as np
import onnx
import pytest

from support import COMMAND, run, run_json

HEADER = '<ir_version: 10, opset_import: ["" : 21]>\n'
SQUARE = HEADER + "g (float[4, 4] x) => (float[4, 4] y) { y = MatMul(x, x) }"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "contents",
    [
        onnx.parser.parse_model(SQUARE).SerializeToString(),
        SQUARE.encode(),
        f"\r\n# a comment\r\n{SQUARE}".encode("utf-8-sig"),
        SQUARE.encode("utf-16"),
    ],
    ids=["binary", "text", "Notepad", "PowerShell"],
)
@pytest.mark.parametrize(
    "line",
    ["{} cost - < m", "cat m | {} cost -", "{} cost <(cat m)", "cat m | {} cost - --save-shapes s.onnx"],
)
def test_a_model_on_standard_input(folder, contents, line):
    (folder / "m").write_bytes(contents)
    report = subprocess.check_output(["bash", "-c", line.format(COMMAND) + " --format json"])
    assert json.loads(report)["totals"]["macs"] == 64


@pytest.mark.parametrize(
    "words", ["inspect -", "profile - --runs 1", "profile - --runs 1 --engine builtin", "diff - m"]
)
def test_every_command_takes_a_pipe(folder, words):
    (folder / "m").write_text(SQUARE)
    assert run_json(*words.split(), input=SQUARE)["command"] == words.split()[0]


@pytest.mark.parametrize(("text", "message"), [("", "empty"), ("<html>", "HTML"), ("{}", "JSON"), ("<\n?", "line 2")])
def test_what_else_is_piped_is_named(text, message):
    assert message in run("cost", "-", input=text, status=2).stderr


def test_extensions_in_capitals(folder):
    (folder / "M.ONNXTXT").write_text(HEADER + "g (int64[2] size) => (y) { y = ConstantOfShape(size) }")
    onnx.save_tensor(onnx.numpy_helper.from_array(np.array([3, 5])), "S.PB", "protobuf")
    with open("S.NPY", "wb") as file:
        np.save(file, [3, 5])
    for name in "S.PB", "S.NPY":
        assert run_json("cost", "M.ONNXTXT", "--value", f"size=@{name}")["nodes"][0]["outputs"][0]["shape"] == [3, 5]
    run("convert", "M.ONNXTXT", "n.OnnxText")
    assert onnx.parser.parse_model((folder / "n.OnnxText").read_text()).graph.name == "g"
    run("convert", "M.ONNXTXT", "M.JSON")
    assert '"op_type": "ConstantOfShape"' in (folder / "M.JSON").read_text()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("dtype", "name"), [(ml_dtypes.bfloat16, "bfloat16"), (ml_dtypes.float8_e5m2, "float8e5m2")])
def test_arrays_of_ml_dtypes(folder, dtype, name, order):
    body = "{ whole = Cast <to = 7> (v) size = Reshape(whole, all) y = ConstantOfShape(size) }"
    np.save("v.npy", np.array([[1, 2], [3, 96]], dtype, order=order))
    for declared in name, "float":
        (folder / "m.onnxtxt").write_text(f"{HEADER} g ({declared}[2, 2] v) => (y) <int64[1] all = {{-1}}> {body}")
        assert run_json("cost", "m.onnxtxt", "--value", "v=@v.npy")["nodes"][2]["outputs"][0]["shape"] == [1, 2, 3, 96]


@pytest.mark.parametrize("dtype", ["V2", ml_dtypes.float8_e4m3fn, ml_dtypes.int4])
def test_opaque_bytes_are_not_guessed_at(folder, dtype):
    (folder / "m.onnxtxt").write_text(SQUARE)
    np.save("v.npy", np.zeros((4, 4), dtype))
    assert "do not tell its type" in run("cost", "m.onnxtxt", "--value", "x=@v.npy", status=2).stderr


@pytest.mark.parametrize(("dtype", "name"), [("<c8", "complex64"), (">c8", "complex64"), (">c16", "complex128")])
def test_complex_arrays(folder, dtype, name):
    (folder / "m.onnxtxt").write_text(f"{HEADER} g ({name}[n] v) => (y) {{ y = Identity(v) }}")
    np.save("v.npy", np.array([1 + 2j, 3, -1j], dtype))
    [output] = run_json("cost", "m.onnxtxt", "--value", "v=@v.npy")["nodes"][0]["outputs"]
    assert (output["dtype"], output["shape"]) == (name, [3])


def machine_text(*names):
    peaks = [{"dtype": name, "gflops": 10**power} for power, name in enumerate(names)]
    return json.dumps({"device": "GPU", "peaks": peaks, "bandwidths": [{"level": "memory", "gbps": 1e6}]}, indent=1)


@pytest.mark.parametrize(
    ("declared", "name"),
    [
        *[("float16", name) for name in ("float16", "FLOAT16", "fp16", "FP16", "Half", "f16")],
        ("bfloat16", "BF16"),
        ("double", "fp64"),
        ("double", "double"),
    ],
)
def test_a_machines_types_by_their_common_names(folder, declared, name):
    (folder / "m.onnxtxt").write_text(f"{HEADER} g ({declared}[100, 100] x) => (y) {{ y = MatMul(x, x) }}")
    (folder / "k.json").write_text(machine_text("FP32", name, "INT8", "fp8"))
    report = run_json("cost", "m.onnxtxt", "--machine", "k.json")
    assert report["totals"]["latency_bound_us"] == pytest.approx(200)  # 2 MFLOP at 10 GFLOP/s
    assert {"float32", "int8", "float8_e4m3fn", "float8_e5m2"} < {peak["dtype"] for peak in report["machine"]["peaks"]}


def test_an_unknown_type_is_refused_with_the_known_ones(folder):
    (folder / "m.onnxtxt").write_text(SQUARE)
    (folder / "k.json").write_text(machine_text("float32", "flaot16"))
    error = run("cost", "m.onnxtxt", "--machine", "k.json", status=2).stderr
    assert all(word in error for word in ("k.json", "'flaot16'", "bfloat16", "fp16", "int8"))


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "é" "peaks": []}',
        '{\n "a": [1,\n  2 3]}',
        "{\n\n 'a': 1}",
        '{"a": 1,\r\n // why\r\n "b": 2}',
        '{"a":\n True}',
        '{"a"\n 1}',
        '{"a": 1}\n}',
        '{"a": [\n{"b": 1}',
        '{"format": "onnxscope-report",\n "version": 1\n "nodes": []}',
        "",
    ],
)
def test_bad_json_is_placed_where_python_places_it(folder, text):
    (folder / "m.onnxtxt").write_text(SQUARE)
    (folder / "k.json").write_bytes(text.encode())
    with pytest.raises(json.JSONDecodeError) as expected:
        json.loads(text)
    place = f"k.json: line {expected.value.lineno}, column {expected.value.colno}:"
    assert place in run("cost", "m.onnxtxt", "--machine", "k.json", status=2).stderr
    if "report" in text:
        assert place in run("diff", "k.json", "k.json", status=2).stderr
