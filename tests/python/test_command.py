"""The native command's options and output formats, through `cost` and `inspect`."""

import csv
import io
import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support import data, run, run_json

HOSTILE = "=cmd|' /C calc'!A0 \x1b[31m<b>*層*</b>"


@pytest.fixture
def model(tmp_path):
    weights = np.arange(12, dtype=np.float32).reshape(4, 3)
    broken = np.array([np.nan, np.inf, 0], np.float32)
    nodes = [
        helper.make_node("MatMul", ["in:0/x.y", "w"], ["a"], "/block.0/fc/MatMul"),
        helper.make_node("MatMul", ["in:0/x.y", "twin"], ["b"], "/block.0/gate/MatMul"),
        helper.make_node("Sum", ["a", "b", "broken"], ["c"], HOSTILE),
        helper.make_node("Reshape", ["c", "target"], ["y"], "/head/Reshape"),
    ]
    inputs = [
        helper.make_tensor_value_info("in:0/x.y", 1, ["batch", 4]),
        helper.make_tensor_value_info("target", 7, [2]),
    ]
    stored = [numpy_helper.from_array(*entry) for entry in ((weights, "w"), (weights, "twin"), (broken, "broken"))]
    path = tmp_path / "modèle avec espaces.onnx"
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", inputs, [onnx.ValueInfoProto(name="y")], stored)), path)
    return path


@pytest.mark.parametrize("shape", ["2x4", "2,4", "[2, 4]", "(2,4)", "2×4"])
def test_shape_spellings(model, shape):
    assert run_json("cost", "--shape", f"in:0/x.y={shape}", model)["totals"]["macs"] == 48


@pytest.mark.parametrize("dtype", ["<i8", ">i4", "<f4", "u1"])
def test_values_from_numbers_and_files(model, tmp_path, dtype):
    np.save(tmp_path / "target.npy", np.array([6, 1], dtype))
    onnx.save_tensor(numpy_helper.from_array(np.array([6, 1])), tmp_path / "target.pb")
    for value in ("6,1", "[6, 1]", f"@{tmp_path}/target.npy", f"@{tmp_path}/target.pb"):
        report = run_json("cost", model, "--dim", "batch=2", "--value", f"target={value}")
        assert report["nodes"][3]["outputs"][0]["shape"] == [6, 1]


def test_column_major_npy(tmp_path):
    text = "g (int64[2, 3] v) => (y) <int64[1] all = {-1}> { s = Reshape(v, all) y = ConstantOfShape(s) }"
    (tmp_path / "m.onnxtxt").write_text(f'<ir_version: 10, opset_import: ["" : 18]> {text}')
    np.save(tmp_path / "v.npy", np.asfortranarray([[1, 2, 3], [4, 5, 6]]))
    report = run_json("cost", tmp_path / "m.onnxtxt", "--value", f"v=@{tmp_path}/v.npy")
    assert report["nodes"][1]["outputs"][0]["shape"] == [1, 2, 3, 4, 5, 6]


def test_grouping(model):
    groups = run_json("cost", model, "--by", "module", "--depth", "1")["groups"]
    assert (groups[0]["name"], groups[0]["count"], groups[0]["macs"]) == ("/block.0", 2, 24)


@pytest.mark.parametrize("columns", [50, 80, 200])
def test_table_fits_and_names_stay_text(model, columns):
    text = run("cost", model, env={**os.environ, "COLUMNS": str(columns), "LC_ALL": "C"}).stdout
    assert max(map(len, text.splitlines())) <= columns
    assert "\x1b" not in text


def test_csv_and_markdown_keep_names_as_text(model, tmp_path):
    markdown = run("cost", model, "--format", "markdown", "-o", tmp_path / "a.csv", "--top", "3").stdout
    assert "<b>" not in markdown and r"=cmd\|" in markdown
    rows = list(csv.DictReader(io.StringIO((tmp_path / "a.csv").read_text("utf-8"))))
    assert [row["macs"] for row in rows] == ["12", "12", "0", "0"]
    assert rows[2]["name"].startswith("'=cmd")


def test_inspect_reads_weights_only_when_asked(model):
    assert "min" not in run_json("inspect", model)["weights"][0]
    weights = {weight["name"]: weight for weight in run_json("inspect", model, "--weights")["weights"]}
    assert (weights["w"]["min"], weights["w"]["max"], weights["w"]["zeros"]) == (0, 11, 1)
    assert weights["twin"]["duplicate_of"] == "w"
    assert (weights["broken"]["nans"], weights["broken"]["infinities"]) == (1, 1)
    assert "batch×4" in run("inspect", model).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--dim", "btach=2"], "Its dimensions are: batch"),
        (["--dim", "batch"], "batch=4"),
        (["--dim", "batch=-1"], "0 or more"),
        (["--format", "xml"], "table, json, csv, markdown"),
        (["-o", "report.pdf"], ".json, .csv, .md or .html"),
        (["--value", "target=@nowhere.npy"], "nowhere.npy"),
        (["--nonsense"], "--help"),
    ],
)
def test_bad_usage_says_what_to_do(model, arguments, message):
    result = run("cost", model, *arguments, status=2)
    assert message in result.stderr and result.stdout == ""


def test_classic_networks():
    resnet = os.path.join(os.path.dirname(onnx.__file__), "backend/test/data/light/light_resnet50.onnx")
    assert run_json("cost", resnet)["totals"]["macs"] == 4_089_184_256
    assert "522,553,408" in run("cost", data("models/yolox_nano.onnx")).stdout
