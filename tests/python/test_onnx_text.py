"""The text syntax, against onnx.parser and onnx.printer."""

import random

import numpy as np
import onnx as reference
import pytest

from node_cases import node_cases
from onnxscope import UnsupportedError, onnx
from support import data

MODEL = r"""
<ir_version: 10, opset_import: ["" : 21, "local.fns" : 1], producer_name: "a \"b\" \\", model_version: 0,
 doc_string: "層", metadata_props: ["k" : "v"]>
main (float[N, 3, ?, "a b"] x, int64 n = {-3}, seq(map(string, float[])) s, optional(sparse_tensor(int8[2])) o,
      opaque(my.domain, thing) q) => (float[] y, untyped)  # a comment
<double[4] d = {1e-320, -inf, 2.5E3, 1}, string[2] t = {"a", ""}, float16[1] h = {15360},
 uint64 u = {18446744073709551615},
 float[2] e = ["location": "w.bin", "offset": "0"], float[3] info, float tiny = {1e-60}>
{
  ["a name"] a, , "b.c" = local.fns.Twice:fast <f = 1.0, g: float = -0, i = 2, l = [1.5, 2], k: ints = [], s = ["x"]>
    (x, , d,)
  c = Constant <value = float[2] named {1, nan}, type = seq(float[1])> ()
  y = If (n) <then_branch = yes () => (z) { z = Identity(a) }, else_branch: graph = no () => (z) { z = Neg(a) }>
}
<domain: "local.fns", overload: "fast", opset_import: ["" : 21], doc_string: "doubles">
Twice <f, g: float = 2> (float[N] in, seq) => (out) <float[N] mid> { mid = Add <alpha: float = @f> (in, in)
  out = Identity(mid) }
"""


def parses(text):
    try:
        return reference.parser.parse_model(text)
    except reference.parser.ParseError:
        return None


def test_every_form_is_parsed_as_the_onnx_package_does():
    ours = onnx.parser.parse_model(MODEL)
    assert ours.SerializeToString() == reference.parser.parse_model(MODEL).SerializeToString()
    assert reference.parser.parse_model(onnx.printer.to_text(ours)).SerializeToString() == ours.SerializeToString()


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("graph", "g (float[2] x) => (float[2] y) { y = Relu(x) }"),
        ("function", '<domain: "d", opset_import: ["" : 18]> f <a> (x) => (y) { y = Elu <alpha: float = @a> (x) }'),
        ("node", "y, z = Split <axis = -1> (x)"),
    ],
)
def test_parts_on_their_own(kind, text):
    ours, theirs = (getattr(library.parser, f"parse_{kind}")(text) for library in (onnx, reference))
    assert ours.SerializeToString() == theirs.SerializeToString()
    assert onnx.printer.to_text(ours) == reference.printer.to_text(theirs)


def test_node_cases_print_and_parse_the_same():
    compared = 0
    for case in node_cases():
        text = onnx.printer.to_text(onnx.load_from_string(case.model))
        parsed = onnx.parser.parse_model(text)
        assert onnx.printer.to_text(parsed) == text, case.name
        their_text = reference.printer.to_text(reference.load_from_string(case.model))
        if theirs := parses(their_text):
            assert text == their_text, case.name
            assert parsed.SerializeToString() == theirs.SerializeToString(), case.name
            compared += 1
    assert compared > 0.95 * len(node_cases())


def test_published_models_keep_their_nodes_and_weights():
    for path in sorted(data("models").glob("*.onnx")):
        if path.stat().st_size > 1_000_000:
            continue
        model = onnx.load(path)
        parsed = onnx.parser.parse_model(onnx.printer.to_text(model))
        assert [(n.op_type, n.input, n.output) for n in parsed.graph.node] == [
            (n.op_type, n.input, n.output) for n in model.graph.node
        ]
        for before, after in zip(model.graph.initializer, parsed.graph.initializer, strict=True):
            np.testing.assert_array_equal(onnx.numpy_helper.to_array(after), onnx.numpy_helper.to_array(before))


@pytest.mark.parametrize("data_type", sorted(set(onnx.helper.get_all_tensor_dtypes()) - {onnx.TensorProto.STRING}))
def test_raw_data_of_every_type_can_be_read_back_by_the_onnx_package(data_type):
    array = np.array([1, -2, 1, 4, 1]).astype(onnx.helper.tensor_dtype_to_np_dtype(data_type))
    graph = onnx.GraphProto(name="g", initializer=[onnx.numpy_helper.from_array(array, "w")])
    parsed = reference.parser.parse_graph(onnx.printer.to_text(graph))
    assert reference.numpy_helper.to_array(parsed.initializer[0]).tobytes() == array.tobytes()


def test_what_the_onnx_parser_drops_or_refuses_is_kept():
    tensor = onnx.helper.make_tensor("a.b", 1, [1], [2])
    body = onnx.GraphProto(name="torch-jit")
    node = onnx.helper.make_node("Op", [], ["y"], domain="", t=tensor, ts=[tensor], g=body, gs=[body], s=b"\xff")
    assert onnx.parser.parse_node(onnx.printer.to_text(node)) == node


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g (float x) => (y) {\n  y = Relu(x\n}", r"line 3, column 1: expected '\)', found '}'"),
        ("g (float32[1] x) => (y) {}", "line 1, column 4: expected a type, such as float or int64, found 'float32'"),
        ('g () => () { "é" = Op <a = "b> () }', "line 1, column 28: this string is never closed"),
        ("g () => () { y = Op <a: int = 1.5> () }", "column 31: expected a value of type int, found one of type float"),
        ("g () => () { y = Op <a = []> () }", "an empty list needs its type"),
        ("g () => () <float16 w = {1.5}> {}", "the bits of a float16 as an integer"),
        ("g () => () <float w = {1e39}> {}", "1e39 is out of range"),
        ("g () => () <float[N] w = {1}> {}", "must be numbers"),
        ("g () => () {", "expected a node or '}', found the end of the text"),
        ("g (" + "seq(" * 10_000, "nested"),
        ("g () => () {" + "y = Op <g = g () => () {" * 10_000, "nested"),
    ],
    ids=range(11),
)
def test_errors_give_the_place_and_the_cause(text, message):
    with pytest.raises(onnx.parser.ParseError, match=message):
        onnx.parser.parse_model(text)


def test_damaged_text_is_parsed_or_refused():
    rng, refused = random.Random(0), 0
    for _ in range(2000):
        at = rng.randrange(len(MODEL))
        try:
            onnx.parser.parse_model(
                MODEL[:at] + rng.choice('<>[](){}",=@?-\\') + MODEL[at + rng.choice([0, 1, 9999]) :]
            )
        except onnx.parser.ParseError as error:
            assert str(error).startswith("line ")
            refused += 1
    assert 1000 < refused < 2000


def test_files_are_text_by_their_extension(tmp_path):
    model = onnx.parser.parse_model(MODEL)
    (tmp_path / "w.bin").write_bytes(bytes(8))
    onnx.save(model, tmp_path / "m.onnxtxt")
    text = (tmp_path / "m.onnxtxt").read_text(encoding="utf-8")
    assert text == onnx.printer.to_text(model)
    (tmp_path / "m.onnxtxt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert onnx.load(tmp_path / "m.onnxtxt", load_external_data=False) == model
    model.graph.sparse_initializer.add()
    with pytest.raises(UnsupportedError, match="sparse_initializer"):
        onnx.save(model, tmp_path / "m.onnxtxt")
