"""Reports' tables, as Polars and DuckDB read them."""

import gc
import pickle

import duckdb
import polars
import pytest

import onnxscope
from onnxscope import cost, onnx
from support import data


@pytest.fixture(scope="module")
def report():
    return onnxscope.profile(data("models/yolox_nano.onnx"), engine="builtin", runs=3, counters=True)


def assert_same(arrow, json, field=""):
    if isinstance(arrow, dict):
        assert set(json) <= set(arrow)
        for name, value in arrow.items():
            assert_same(value, json.get(name), name)
    elif isinstance(arrow, list):
        for item, expected in zip(arrow, json or [], strict=True):
            assert_same(item, str(expected) if field in ("shape", "shape_formula") else expected)
    else:
        assert arrow == (pytest.approx(json, rel=1e-4, abs=1e-3) if isinstance(arrow, float) else json), field


@pytest.mark.parametrize("name", ["nodes", "kernels", "weights", "timeline", "types", "findings", "removed_nodes"])
def test_every_table_equals_its_json(report, name):
    assert_same(polars.DataFrame(getattr(report, name)).to_dicts(), report.to_dict()[name])


def test_tables_inside_sections(report):
    assert polars.DataFrame(report.model.inputs)["shape"].to_list() == [["1", "3", "416", "416"]]
    assert "same" in polars.DataFrame(onnxscope.diff(report, report).diff.totals)["verdict"]


def test_an_empty_table_has_the_same_columns(report):
    empty = polars.DataFrame(cost.analyze(data("models/yolox_nano.onnx")).kernels)
    assert (empty.height, empty.schema) == (0, polars.DataFrame(report.kernels).schema)


def test_unknown_figures_are_null_and_stray_bytes_are_text():
    model = onnx.parser.parse_model('<opset_import: ["" : 18]> g (float[2] x) => (y) { [caf_] y = mine.Secret(x) }')
    table = cost.analyze(model.SerializeToString().replace(b"caf_", b"caf\xe9")).nodes
    frame = polars.DataFrame(pickle.loads(pickle.dumps(table)))
    assert polars.DataFrame(table).equals(frame)
    del table
    gc.collect()
    assert frame.select("name", "macs").rows() == [("café", None)]


def test_duckdb_queries_tables_and_saved_reports(report, tmp_path):
    kernels = report.kernels
    assert duckdb.sql("select sum(macs), count(*) from kernels").fetchall() == [(report.totals.macs, len(kernels))]
    for name in "ab":
        report.save(tmp_path / f"{name}.json")
    query = f"select sum(k.macs) from (select unnest(kernels) as k from read_json('{tmp_path}/*.json'))"
    assert duckdb.sql(query).fetchall() == [(2 * report.totals.macs,)]
