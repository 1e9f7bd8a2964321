"""Hostile files get a quick, clear refusal, under a cap on memory and time. Failed output leaves nothing behind."""

import os
import resource
import signal
import subprocess
import time
import zlib

import numpy as np
import pytest

from onnxscope import onnx
from support import COMMAND, data, run, run_json

HEADER = '<ir_version: 10, opset_import: ["" : 21, "f" : 1]>'
FUNCTION = '<domain: "f", opset_import: ["" : 21, "f" : 1]>'
RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"


def capped(kind, limit):
    return lambda: resource.setrlimit(kind, (limit, limit))


def run_capped(*arguments, status=2):
    return run(*arguments, status=status, timeout=20, preexec_fn=capped(resource.RLIMIT_DATA, 3 << 30))


def text_model(folder, text):
    path = folder / "model.onnxtxt"
    path.write_text(f"{HEADER} {text}")
    return path


def doubling_functions(levels, leaf="c = Abs(a)"):
    calls = [f"{FUNCTION} F{i} (a) => (c) {{ b = f.F{i + 1}(a) c = f.F{i + 1}(b) }}" for i in range(levels)]
    return f"g (float[2] x) => (y) {{ y = f.F0(x) }} {' '.join(calls)} {FUNCTION} F{levels} (a) => (c) {{ {leaf} }}"


def nested_branches(levels):
    opening = "y = If(c) <else_branch = e () => (z) { z = Abs(x) }, then_branch = t () => (y) { "
    return f"g (float[2] x, bool c) => (y) {{ {opening * levels} y = Abs(x) {'}>' * levels} }}"


def nested_loops(levels):
    def loop(i):
        inner = loop(i + 1) if i < levels else f"v{i + 1} = Concat<axis = 0>(a{i}, a0)"
        body = f"b (int64 i{i}, bool c{i}, a{i}) => (c{i}, v{i + 1}) {{ {inner} }}"
        return f'v{i} = Loop(n, "", a{i - 1}) <body = {body}>'

    return f"g (float[1] a0) => (v1) <int64 n = {{1000}}> {{ {loop(1)} }}"


MODELS = {
    "recursion": (f"g (float[2] x) => (y) {{ y = f.F(x) }} {FUNCTION} F (a) => (b) {{ b = f.F(a) }}", "100"),
    "expansion": (doubling_functions(60), "1000000"),
    "long name": (doubling_functions(17, f"[{'n' * 50000}] c = Abs(a)"), "256 MiB"),
    "long list": (doubling_functions(16, f"k = Constant<value_ints = [{'1,' * 9999}1]>() c = Abs(a)"), "256 MiB"),
    "nesting": (nested_branches(5000), "nest"),
    "cycle": ("g (float[2] x) => (y) { [first] a = Add(x, y) [second] y = Abs(a) }", "cycle"),
    "input listed twice": ("g (float[1] x, float[1] x) => (y) <float[1] x = {1}> { y = Abs(x) }", "'x'"),
    "dangling input": ("g (float[2] x) => (y) { [sum] y = Add(x, nowhere) }", "'nowhere'"),
    "negative size": ("g (float[2] x) => (y) <float[-3] w = {1}> { y = Add(x, w) }", "'w'"),
    "overflowing size": (f"g (float[{2**40}, {2**40}] x) => (y) {{ [big] y = Abs(x) }}", "64 bits"),
    "short payload": ("g (float[4] x) => (y) <float[4] w = {1, 2}> { y = Add(x, w) }", "'w'"),
    "rank": (f"g (float[{','.join('1' * 64)}] x) => (y) <int64[1] a = {{0}}> {{ [up] y = Unsqueeze(x, a) }}", "64"),
}


@pytest.mark.parametrize("command", [["cost"], ["profile", "--engine", "builtin"]], ids=["cost", "profile"])
@pytest.mark.parametrize("name", MODELS)
def test_a_hostile_model_is_refused(tmp_path, name, command):
    text, cause = MODELS[name]
    error = run_capped(*command, text_model(tmp_path, text)).stderr
    assert "model.onnxtxt" in error and cause in error.replace(",", "")


def test_messages_nested_in_a_binary_file(tmp_path):
    def field(number, contents):
        size = len(contents)
        return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + contents

    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))
    (tmp_path / "deep.onnx").write_bytes(b"\x08\x0a" + field(7, graph))
    assert "200" in run_capped("inspect", tmp_path / "deep.onnx").stderr


def test_a_huge_value_is_counted_but_neither_folded_nor_allocated(tmp_path):
    model = text_model(tmp_path, f"g () => (y) <int64[1] n = {{{2**40}}}> {{ [fill] y = ConstantOfShape(n) }}")
    assert "4 TiB" in run_capped("cost", model, status=0).stdout.replace(".00", "")
    assert "'fill'" in run_capped("profile", model, "--engine", "builtin").stderr


def all_pairs(letters):
    terms = [a + b for i, a in enumerate(letters) for b in letters[:i]]
    return f'Einsum<equation = "{",".join(terms)}->">({",".join(["m"] * len(terms))})'


DOUBLING = " ".join(f"t{i + 1} = StringConcat(t{i}, t{i})" for i in range(50))
DEAR = {
    "strings": f'g () => (y) <string t0 = {{"ab"}}> {{ {DOUBLING} y = Identity(t50) }}',
    "contraction": f"""g () => (y) <int64[2] s = {{20, 20}}> {{
        m = ConstantOfShape(s) total = {all_pairs("abcdefghij")} y = NonZero(total) }}""",
    "small values": doubling_functions(
        15,
        "s = Constant<value_ints = [4096]>() k = ConstantOfShape<value = int64[1] {1}>(s)"
        " j = Neg(k) l = Neg(j) m = Neg(l) c = Abs(a)",
    ),
    "masks": doubling_functions(
        12, "s = Constant<value_ints = [4000000]>() k = ConstantOfShape(s) j = NonZero(k) c = Abs(a)"
    ),
}


@pytest.mark.parametrize("name", DEAR)
def test_folding_stops_at_its_budget(tmp_path, name):
    assert run_capped("cost", text_model(tmp_path, DEAR[name]), status=0).stdout


def test_a_formula_that_explodes_is_left_out(tmp_path):
    steps = " ".join(f"p{i} = Mul(s{i}, s{i}) s{i + 1} = Add(p{i}, t)" for i in range(40))
    text = f"g (float[a] x, float[b] z) => (y) {{ s0 = Shape(x) t = Shape(z) {steps} y = ConstantOfShape(s40) }}"
    assert run_capped("cost", text_model(tmp_path, text), "--dim", "a=1", "--dim", "b=0", status=0).stdout


def test_loops_in_loops_end(tmp_path):
    assert "2000000 steps" in run_capped("cost", text_model(tmp_path, nested_loops(30))).stderr


def test_a_gzip_bomb(tmp_path):
    packer = zlib.compressobj(wbits=31)
    member = packer.compress(b"[" + b" " * (16 << 20)) + packer.flush()
    (tmp_path / "trace.json.gz").write_bytes(member * 400)
    assert "run gunzip first" in run_capped("trace", tmp_path / "trace.json.gz").stderr


def test_an_npy_file_that_claims_too_much(tmp_path):
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": True, "shape": (2**20, 2**13)})
    assert "x.npy" in run_capped("cost", text_model(tmp_path, RELU), "--value", f"x=@{tmp_path / 'x.npy'}").stderr


@pytest.mark.parametrize("output", ["report.json", "report.html", "report.csv", "report.md"])
def test_a_full_disk_keeps_the_old_output(tmp_path, output):
    (tmp_path / output).write_text("old")
    arguments = ["cost", data("models/yolox_nano.onnx"), "-o", tmp_path / output]
    assert output in run(*arguments, status=2, preexec_fn=capped(resource.RLIMIT_FSIZE, 100)).stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(output, "old")]


def test_a_full_disk_under_the_engine_leaves_nothing(tmp_path):
    options = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "preexec_fn": capped(resource.RLIMIT_FSIZE, 100_000)}
    result = subprocess.run([COMMAND, "profile", data("models/yolox_nano.onnx")], capture_output=True, **options)
    assert result.returncode in (2, 3) and result.stderr.startswith(b"error: ")
    assert list(tmp_path.glob("onnxscope-*")) == []


def test_a_closed_pipe_is_no_error(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [COMMAND, "cost", text_model(tmp_path, RELU), "-o", tmp_path / "report.json"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr, (tmp_path / "report.json").exists()) == (0, b"", True)


def test_ctrl_c_ends_an_endless_loop(tmp_path):
    body = "b (int64 i, bool c, float[1] a) => (bool c, float[1] v) { v = Neg(a) }"
    model = text_model(tmp_path, f'g (float[1] x) => (y) <bool t = {{1}}> {{ y = Loop("", t, x) <body = {body}> }}')
    with subprocess.Popen([COMMAND, "profile", model, "--engine", "builtin", "-o", tmp_path / "out.json"]) as process:
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.parametrize("locale", ["C", "de_DE.UTF-8", "ja_JP.EUC-JP"])
@pytest.mark.parametrize("engine", ["onnxruntime", "builtin"])
def test_any_path_in_any_locale(tmp_path, locale, engine):
    folder = tmp_path / "mes modèles 層"
    folder.mkdir()
    model = onnx.parser.parse_model(f"{HEADER} g (float[1, 512] x) => (float[1, 2] y) {{ y = MatMul(x, w) }}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((512, 2), np.float32), "w"))
    onnx.save(model, folder / "é 1.onnx", location="poids é.bin")
    environment = os.environ | {"LC_ALL": locale, "TMPDIR": str(folder)}
    arguments = [folder / "é 1.onnx", "--engine", engine, "--runs", 2, "-o", folder / "層.json"]
    report = run_json("profile", *arguments, env=environment)
    assert (report["model"]["path"], report["totals"]["macs"]) == (str(folder / "é 1.onnx"), 1024)
    assert (folder / "層.json").exists()
