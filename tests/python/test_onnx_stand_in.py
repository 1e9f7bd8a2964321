"""compose, the evaluator, the printable forms and the version maps, and other libraries on top of our module."""

import itertools
import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx as reference
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator as TheirEvaluator

from node_cases import node_cases
from onnxscope import InputError, UnsupportedError, onnx
from onnxscope.onnx import compose, helper, numpy_helper
from onnxscope.onnx.reference import ReferenceEvaluator

STAGE = """<ir_version: 10, opset_import: ["" : %d, "local" : 1], metadata_props: ["author": "me"]>
g (float[2] x, bool c) => (float[2] y, float[2] z) <float[2] w = {1, 2}, float[2] t> {
  [add] t = Add(x, w)
  y = If(c) <then_branch = a () => (float[2] p) { p = local.twice(t) },
             else_branch = b () => (float[2] q) { q = Neg(x) }>
  z = Abs(x)
}
<domain: "local", opset_import: ["" : %d]> twice (u) => (v) { v = Add(u, u) }"""
X = np.array([1, -5], np.float32)


def stage(library=onnx, opset=21):
    return library.parser.parse_model(STAGE % (opset, opset))


def names(values):
    return [value.name for value in values]


def run_on_onnxruntime(model, feeds):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)


@pytest.mark.parametrize("outputs", [None, ["b/y"], ["a/y", "b/z"]])
def test_merging(outputs):
    def merged(library, model):
        return library.compose.merge_models(model, model, [("y", "x")], None, outputs, "a/", "b/")

    first = run_on_onnxruntime(stage(), {"x": X, "c": np.array(True)})
    second = run_on_onnxruntime(stage(), {"x": first[0], "c": np.array(False)})
    expected = dict(zip(["a/y", "a/z", "b/y", "b/z"], first + second, strict=True))
    found = run_on_onnxruntime(merged(onnx, stage()), {"a/x": X, "a/c": np.array(True), "b/c": np.array(False)})
    np.testing.assert_array_equal(found, [expected[name] for name in outputs or ["a/z", "b/y", "b/z"]])

    flat = stage(reference)  # the onnx package loses what subgraphs read and call
    flat.graph.node[1].CopyFrom(reference.helper.make_node("Where", ["c", "t", "x"], ["y"]))
    ours, theirs = merged(onnx, flat).graph, merged(reference, flat).graph
    for part in "input", "output", "initializer", "node":
        assert names(getattr(ours, part)) == names(getattr(theirs, part))


@pytest.mark.parametrize(
    ("second", "arguments", "message"),
    [
        (stage(), {"io_map": [("y", "x")], "prefix2": None}, "both models have a function 'twice'"),
        (stage(), {"io_map": [("t", "x")]}, "no output 't'"),
        (stage(), {"io_map": [("y", "x"), ("z", "x")]}, "connected twice"),
        (stage(), {"io_map": [], "outputs": ["nothing"]}, "neither graph has the output 'nothing'"),
        (stage(opset=20), {"io_map": []}, "opset of domain '': 21 and 20"),
        (stage().graph, {"io_map": []}, "expected ModelProto"),
    ],
)
def test_what_cannot_be_merged(second, arguments, message):
    with pytest.raises(InputError, match=message):
        compose.merge_models(stage(), second, **{"prefix2": "b/", **arguments})


def test_overlapping_names():
    ours, theirs = (
        library.compose.check_overlapping_names(stage(library).graph, stage(library).graph, [("y", "x")])
        for library in (onnx, reference)
    )
    assert ours == [(sort, sorted(found)) for sort, found in theirs]
    with pytest.raises(InputError, match="share edge names: c, t, w, y, z"):
        compose.merge_graphs(stage().graph, stage().graph, [("y", "x")])


def test_any_choice_of_prefixes_keeps_the_results():
    model, expected = stage(), run_on_onnxruntime(stage(), {"x": X, "c": np.array(True)})
    for flags in itertools.product([False, True], repeat=7):
        renamed = compose.add_prefix(model, "p_", *flags)
        assert names(renamed.graph.input) == (["p_x", "p_c"] if flags[2] else ["x", "c"])
        assert names(renamed.graph.output) == (["p_y", "p_z"] if flags[3] else ["y", "z"])
        feeds = dict(zip(names(renamed.graph.input), [X, np.array(True)], strict=True))
        np.testing.assert_array_equal(ReferenceEvaluator(renamed).run(None, feeds), expected)
    assert model == stage()
    assert compose.add_prefix(model, "p_", inplace=True) is model and model.graph.node[0].name == "p_add"


@pytest.mark.parametrize("opset", [12, 21])
def test_expanding_the_outputs(opset):
    model = compose.expand_out_dim(compose.expand_out_dim(stage(opset=opset), 0), 0)
    model = compose.expand_out_dim(model, -1)
    reference.checker.check_model(onnx.to_onnx(model), full_check=True)
    assert run_on_onnxruntime(model, {"x": X, "c": np.array(False)})[0].tolist() == [[[[-1], [5]]]]


def test_the_evaluator_runs_each_kind_of_message(tmp_path):
    def results(library, evaluator):
        model, feeds = stage(library), {"x": X, "c": np.array(True)}
        scaling = library.parser.parse_function(
            '<domain: "local", opset_import: ["" : 21]>'
            " f <v> (a) => (b) { k = Constant <value_float: float = @v> () b = Mul(a, k) }"
        )
        library.save(model, tmp_path / "m.onnx")
        yield from evaluator(model).run(["t", "z", "t"], feeds)
        yield from evaluator(str(tmp_path / "m.onnx")).run(None, feeds)
        yield from evaluator(model.graph, {"": 21, "local": 1}, list(model.functions)).run(None, feeds)
        yield from evaluator(scaling).run(None, {"a": X}, {"v": np.float32(0.5)})
        yield evaluator(model).run(None, feeds, intermediate=True)["t"]
        one_node = evaluator(model.graph.node[0])
        yield from one_node.run(None, {"x": X, "w": X})
        yield from one_node.run(None, {"x": np.ones((3, 1), np.int64), "w": np.arange(2)})

    for ours, theirs in zip(results(onnx, ReferenceEvaluator), results(reference, TheirEvaluator), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    with pytest.raises(InputError, match="input 'c'"):
        ReferenceEvaluator(stage()).run(None, {"x": X})


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_printable_forms_and_version_maps():
    for graph in [
        stage(reference).graph,
        *(reference.load_from_string(case.model).graph for case in node_cases()[::5]),
    ]:
        assert helper.printable_graph(onnx.from_onnx(graph), "> ") == reference.helper.printable_graph(graph, "> ")
    assert reference.helper.VERSION_TABLE[: len(helper.VERSION_TABLE)] == helper.VERSION_TABLE
    assert helper.OP_SET_ID_VERSION_MAP.items() <= reference.helper.OP_SET_ID_VERSION_MAP.items()
    assert onnx.onnx_pb.TensorProto is onnx.onnx_ml_pb2.TensorProto is onnx.TensorProto


def test_narrowing_casts():
    values = np.random.default_rng(0).standard_normal(500) * np.logspace(-42, 37, 500)
    values = np.append(values, [0, 0.75, 1.5, 2, 3e38, np.inf]).astype(np.float32)
    for dtype in np.int8, ml_dtypes.int4, np.float16, ml_dtypes.float8_e5m2:
        ours, theirs = (library.numpy_helper.saturate_cast(values, dtype) for library in (onnx, reference))
        assert ours.tobytes() == theirs.tobytes()
    for options in itertools.product([False, True], ["up", "down", "nearest"]):
        ours, theirs = (library.numpy_helper.to_float8e8m0(values, *options) for library in (onnx, reference))
        assert ours.tobytes() == theirs.tobytes()
    assert numpy_helper.tobytes_little_endian(np.array([1], ">u2")) == b"\1\0"


def test_converting_opsets_is_handed_over(monkeypatch):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 11]> g (float[1, 2] x) => (float[2] y) { y = Squeeze <axes = [0]> (x) }'
    )
    expected = onnx.from_onnx(reference.version_converter.convert_version(onnx.to_onnx(model), 13))
    for answering_to_onnx in reference, onnx:
        monkeypatch.setitem(sys.modules, "onnx", answering_to_onnx)
        assert onnx.version_converter.convert_version(model, 13) == expected
        with pytest.raises(onnx.version_converter.ConvertError, match=r"target_version|invalid version"):
            onnx.version_converter.convert_version(model, 1000)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(UnsupportedError, match="pip install onnx"):
        onnx.version_converter.convert_version(model, 13)


QUANTISE = """
import sys
import numpy as np
model, folder, library = sys.argv[1:]
if library == "ours":
    import onnxscope
    onnxscope.onnx.stand_in()
from onnxruntime import quantization as q

class Samples(q.CalibrationDataReader):
    def __init__(self):
        self.rows = iter(np.random.default_rng(0).random((4, 1, 3, 8, 8), np.float32))
    def get_next(self):
        return next(({"x": row} for row in self.rows), None)

q.quantize_dynamic(model, f"{folder}/{library}_dynamic.onnx")
for form in q.QuantFormat:
    q.quantize_static(model, f"{folder}/{library}_{form.name}.onnx", Samples(), quant_format=form, per_channel=True)
assert ("google.protobuf" in sys.modules) == (library != "ours")
"""


def test_onnxruntimes_quantisers_write_the_same_models_on_our_module(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 17]>
    g (float[1, 3, 8, 8] x) => (float[1, 5] y) {
      c = Conv(x, w, b) r = Relu(c) p = GlobalAveragePool(r) f = Flatten(p) y = MatMul(f, m) }""")
    rng = np.random.default_rng(0)
    for name, shape in {"w": (4, 3, 3, 3), "b": (4,), "m": (4, 5)}.items():
        model.graph.initializer.append(numpy_helper.from_array(rng.standard_normal(shape, np.float32), name))
    onnx.save(model, tmp_path / "float.onnx")
    for library in "ours", "theirs":
        subprocess.run([sys.executable, "-c", QUANTISE, tmp_path / "float.onnx", tmp_path, library], check=True)
    feeds = {"x": rng.random((1, 3, 8, 8), np.float32)}
    for form, operator in {"dynamic": "MatMulInteger", "QDQ": "DequantizeLinear", "QOperator": "QLinearConv"}.items():
        ours, theirs = (onnx.load(tmp_path / f"{library}_{form}.onnx") for library in ("ours", "theirs"))
        assert operator in [node.op_type for node in ours.graph.node]
        assert (ours.graph.node, ours.graph.initializer) == (theirs.graph.node, theirs.graph.initializer)
        np.testing.assert_array_equal(run_on_onnxruntime(ours, feeds), run_on_onnxruntime(theirs, feeds))


def test_standing_in_comes_too_late_once_onnx_is_imported():
    with pytest.raises(InputError, match="imported already"):
        onnx.stand_in()


def test_a_feed_replaces_an_initializer_that_is_no_input():
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[2] x) => (y) <float[2] w = {1, 2}> { y = Add(x, w) }'
    feeds = {"x": np.float32([1, 1]), "w": np.float32([10, 20])}
    assert ReferenceEvaluator(onnx.parser.parse_model(text)).run(None, feeds)[0].tolist() == [11, 21]
