"""JSON and protobuf's text format, against protobuf's own readers and writers."""

import json

import numpy as np
import onnx as reference
import pytest
from google.protobuf import json_format, text_format

import onnxscope
from node_cases import node_cases
from onnxscope import onnx
from support import run, run_json

FORMATS = ["json", "textproto"]
MODEL = """<ir_version: 10, opset_import: ["" : 21]> g (float[N, 2] x) => (float[N, 2] y)
<float[2, 2] w = {1, -0.0, 0.1, 1e-45}> { ["層 \\"one\\""] y = MatMul(x, w) }"""


def unusual_model():
    model = reference.parser.parse_model(MODEL)
    model.model_version = -(2**63)
    model.graph.initializer.add(name="u", data_type=13, dims=[1], uint64_data=[2**64 - 1])
    model.graph.initializer.add(name="d", data_type=11, dims=[4], double_data=[np.inf, -np.inf, np.nan, 1e300])
    for size in range(4):
        model.graph.initializer.add(name=f"r{size}", data_type=2, dims=[size], raw_data=b"\xfb\xff\x00"[:size])
    model.graph.initializer.add(name="s", data_type=8, dims=[1], string_data=[bytes(range(256))])
    return model


@pytest.mark.parametrize("form", FORMATS)
def test_each_library_reads_what_the_other_writes(form):
    ours, theirs = onnx.serialization.registry.get(form), reference.serialization.registry.get(form)
    for model in [unusual_model(), *(reference.load_from_string(case.model) for case in node_cases()[::20])]:
        stored = model.SerializeToString()
        assert onnx.load_from_string(theirs.serialize_proto(model), form).SerializeToString() == stored
        assert reference.load_from_string(ours.serialize_proto(model), form).SerializeToString() == stored


def test_other_spellings():
    model = unusual_model()
    texts = {
        "json": [json_format.MessageToJson(model, sort_keys=True, use_integers_for_enums=True, indent=None)],
        "textproto": [
            text_format.MessageToString(model, pointy_brackets=True, use_short_repeated_primitives=True),
            text_format.MessageToString(model, as_one_line=True, as_utf8=False, force_colon=True),
        ],
    }
    for form, spellings in texts.items():
        for text in spellings:
            assert onnx.load_from_string(text, form).SerializeToString() == model.SerializeToString()
    typed = "# a comment\ndims: [0x10, 010, -1], float_data: 1.5f; float_data: -inf name: 'a\\x41' \"\\u00e9\\101\""
    assert onnx.load_tensor_from_string(typed, "textproto") == onnx.from_onnx(
        text_format.Parse(typed, reference.TensorProto())
    )
    typed = '{"dims": [2, "3", 4.0], "rawData": "-_8", "name": null, "floatData": ["1.5"]}'
    assert onnx.load_tensor_from_string(typed, "json") == onnx.from_onnx(
        json_format.Parse(typed, reference.TensorProto())
    )


@pytest.mark.parametrize("extension", ["json", "onnxjson", "textproto", "pbtxt", "TXTPB"])
def test_commands_read_and_write_them(tmp_path, extension):
    binary, text = tmp_path / "m.onnx", tmp_path / f"m.{extension}"
    onnx.save(onnx.parser.parse_model(MODEL), binary)
    run("convert", binary, text)
    run("convert", text, tmp_path / "back.onnx")
    assert (tmp_path / "back.onnx").read_bytes() == binary.read_bytes()
    assert run_json("cost", text)["totals"] == run_json("cost", "-", input=text.read_text("utf-8"))["totals"]
    assert run_json("cost", text)["totals"]["macs"] == 4
    assert all(row["before"] == row["after"] for row in run_json("diff", binary, text)["diff"]["totals"])
    run("check", text)
    run("rewrite", text, tmp_path / f"simple.{extension}")
    text.write_text(text.read_text("utf-8"), "utf-16")
    assert onnx.load(text) == onnx.load(binary)
    text.write_bytes(binary.read_bytes())
    assert onnx.load(text) == onnx.load(binary)


@pytest.mark.parametrize("form", FORMATS)
def test_external_data_and_engines(tmp_path, form):
    model, path = onnx.parser.parse_model(MODEL), tmp_path / f"m.{form}"
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.eye(2, dtype=np.float32), "w"))
    onnx.save(model, path, location="w.bin", size_threshold=0)
    assert reference.numpy_helper.to_array(reference.load(path).graph.initializer[0]).tolist() == [[1, 0], [0, 1]]
    assert onnxscope.profile(path, runs=2).totals.macs == 4


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.json", '{"graph": {"node": [{"op_type": 3}]}}', r"graph.node\[0\].op_type: expected a string"),
        ("m.json", '{"ir_version": 1.5, "graph": {}}', "ir_version takes an integer of 64 bits, not '1.5'"),
        ("m.json", '{"ir_version": 1, "irVersion": 1, "graph": {}}', "ir_version is given twice"),
        ("m.json", '{"ir_version": 1, "graph": {"initializer": [{"raw_data": "a b"}]}}', "base 64"),
        ("m.json", '{"ir_version": 1,\n "graph": {},}', "line 2, column 14: this is not valid JSON"),
        ("m.json", json.dumps([{"cat": "Node"}]), "JSON, not an ONNX model"),
        ("m.json", "{}", "no graph"),
        ("m.onnx", '{"ir_version": 1, "graph": {}}', "give it the extension .json"),
        ("m.onnx", "ir_version: 1", "give it the extension .textproto"),
        ("m.textproto", "graph {\n nod {} }", "line 2, column 2: GraphProto has no field 'nod'"),
        ("m.textproto", 'graph { name: "a" name: "b" }', "column 25: name is given twice"),
        ("m.textproto", 'graph { name: "C:\\models" }', "backslash"),
        ("m.textproto", "graph { node { attribute { type: INTEGER } } }", "not 'INTEGER'"),
        ("m.textproto", "graph { node {", "found the end of the text"),
        ("m.textproto", "graph {" + "node { attribute { g {" * 100, "nested more than 200 deep"),
    ],
)
def test_errors_name_the_file_and_the_place(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(onnxscope.InputError, match=f"{name}: .*{message}"):
        onnxscope.check(tmp_path / name)
