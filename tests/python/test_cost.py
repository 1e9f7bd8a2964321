"""Costs, against calculations by hand."""

import pickle

import numpy as np
import onnx
import pytest

import onnxscope
from onnxscope import cost
from onnxscope.onnx import checker, numpy_helper, parser, shape_inference


def model_of(text, **weights):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18, "my" : 1]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def ones(*shape):
    return np.ones(shape, np.float32)


def kinds(report):
    return [warning.kind for warning in report.warnings]


def test_totals_of_a_layer():
    text = "g (float[batch, 8] x) => (y) { a = MatMul(x, w) b = Add(a, bias) y = Relu(b) }"
    report = cost.analyze(model_of(text, w=ones(8, 4), bias=ones(4)), dims={"batch": 2})
    assert report.totals.macs == 64
    assert report.totals.macs_formula == "32*batch"
    assert report.totals.flops == 128 + 8 + 8
    assert (report.totals.params, report.totals.param_bytes) == (36, 144)
    assert report.totals.peak_activation_bytes == (16 + 8) * 4
    assert [value.name for value in report.memory.alive_at_peak] == ["x", "a"]
    assert report.nodes[0].bytes == (16 + 32 + 8) * 4
    assert report.nodes.to_pandas()["params"].tolist() == [32, 4, 0]


def test_shared_weights_count_once_and_settings_not_at_all():
    text = """g (float[2, 4] x) => (y) <int64[1] rest = {-1}, int64[1] first = {0}> {
        a = MatMul(x, w) b = MatMul(a, w)
        s = Shape(b) n = Gather(s, first) target = Concat<axis = 0>(n, rest) y = Reshape(b, target) }"""
    report = cost.analyze(model_of(text, w=ones(4, 4), unused=ones(1000)))
    assert report.totals.params == 16
    assert report.nodes[-1].bytes == 0
    assert kinds(report) == ["unused-weights"]


def test_weights_that_only_lead_to_an_index_are_weights():
    text = "g (float[2, 4] x) => (y) { a = MatMul(x, w) i = ArgMax<axis = 1>(a) y = Gather(labels, i) }"
    assert cost.analyze(model_of(text, w=ones(4, 3), labels=ones(3))).totals.params == 15


def test_sizes_keep_the_authors_names():
    text = """g (float[1, 2, past, 8] cache, float[1, 2, seq, 8] k) => (present, y) {
        present = Concat<axis = 2>(cache, k) y = Softmax(present) }"""
    report = cost.analyze(model_of(text), dims={"past": 5, "seq": 3})
    assert report.model.outputs[0].shape_formula == [1, 2, "past + seq", 8]
    assert report.totals.kv_cache_bytes == 2 * 8 * 8 * 4


def test_unbound_dimensions_are_stated():
    report = cost.analyze(model_of("g (float[N, 3, height, width] x) => (y) { y = Relu(x) }"))
    assert report.nodes[0].outputs[0].shape == [1, 3, 224, 224]
    assert "height=224" in report.warnings[0].message and "--dim" in report.warnings[0].message


LOOP = """g (float[2, 4] x, int64 n) => (y, all) { y, all = Loop(n, "", x) <
    body = b (int64 i, bool go, v) => (on, u, s) { on = Identity(go) u = MatMul(v, w) s = Identity(u) }> }"""


def test_loop_costs_its_body_times_its_trips():
    report = cost.analyze(model_of(LOOP, w=ones(4, 4)), values={"n": 5})
    assert report.totals.macs == 5 * 32
    assert report.nodes[0].macs == 0
    assert report.nodes[0].outputs[1].shape == [5, 2, 4]


def test_unknown_trip_count_is_a_symbol_that_can_be_bound():
    model = model_of(LOOP, w=ones(4, 4))
    report = cost.analyze(model)
    assert (report.totals.macs, report.totals.macs_formula) == (None, "32*loop_0_trips")
    assert cost.analyze(model, dims={"loop_0_trips": 7}).totals.macs == 224


def test_loop_that_grows_what_it_carries():
    text = """g (float[1, 4] x) => (y) <int64 n = {3}> { y = Loop(n, "", x) <body = b (int64 i, bool go, v) => (on, u) {
        on = Identity(go) u = Concat<axis = 0>(v, x) }> }"""
    assert cost.analyze(model_of(text)).nodes[0].outputs[0].shape == [4, 4]


def test_if_costs_the_branch_taken_or_the_dearer():
    text = """g (float[2, 4] x, bool c) => (y) { y = If(c) <
        then_branch = t () => (a) { a = Relu(x) }, else_branch = e () => (b) { b = MatMul(x, w) }> }"""
    model = model_of(text, w=ones(4, 4))
    assert cost.analyze(model, values={"c": True}).totals.macs == 0
    report = cost.analyze(model)
    assert (report.totals.macs, kinds(report)) == (32, ["unknown-branch"])


def test_data_dependent_size_has_a_symbol_and_a_bound():
    report = cost.analyze(model_of("g (float[3, 5] x) => (int64[2, found] y) { y = NonZero(x) }"))
    assert report.nodes[0].outputs[0].shape == [2, "found"]
    assert (report.dimensions[0].name, report.dimensions[0].at_most) == ("found", 15)


UNKNOWN = "g (float[N, 8] x) => (y) <float[N, 6] a> { a = my.Mystery(x) y = MatMul(a, w) }"


def test_unknown_operator_is_left_out_and_declared_shapes_go_on():
    report = cost.analyze(model_of(UNKNOWN, w=ones(6, 2)), dims={"N": 3})
    assert report.nodes[0].macs is None and "my.Mystery" in report.nodes[0].unknown_reason
    assert (report.totals.macs, report.totals.uncounted_nodes) == (36, 1)
    assert kinds(report) == ["unknown-operator"]
    assert "at least 36" in str(report)


@pytest.fixture
def mystery():
    @cost.NODEPROFILER_REGISTRY.register()
    class Mystery:
        def __init__(self, nodeproto):
            assert nodeproto.domain == "my"

        def infer_shape(self, intensors):
            assert intensors[0].strides == (0, 0)
            return [cost.create_ndarray_f32((len(intensors[0]), 6))]

        def profile(self, intensors, outtensors):
            return outtensors[0].size * 10, 7

    yield
    del cost.NODEPROFILER_REGISTRY["Mystery"]


def test_custom_operator(mystery):
    totals = cost.analyze(model_of(UNKNOWN, w=ones(6, 2)), dims={"N": 3}).totals
    assert (totals.macs, totals.params, totals.uncounted_nodes) == (180 + 36, 7 + 12, 0)


@pytest.mark.parametrize("convert", [lambda model: model, onnxscope.onnx.to_onnx])
def test_graph_profile(convert, tmp_path):
    text = "g (float[N, 300] x) => (y) { [twin] a = MatMul(x, w) [twin] b = Relu(a) y = ArgMax(b) }"
    graph = convert(model_of(text, w=ones(300, 400))).graph
    with pytest.warns(UserWarning, match="N=1"):
        assert cost.graph_profile(graph, None)[:2] == (120_000, 120_000)
    macs, _, node_map = cost.graph_profile(graph, {"x": cost.create_ndarray_f32((2, 300))})
    assert macs == 240_000
    assert list(node_map) == ["twin", "twin_1", "ArgMax_2"]
    assert node_map["twin"] == {"macs": 240_000, "params": 120_000, "inshape": (2, 300), "outshape": (2, 400)}
    written = [
        (v.name, v.type.tensor_type.elem_type, v.type.tensor_type.shape.dim[0].dim_value) for v in graph.value_info
    ]
    assert written == [("a", 1, 2), ("b", 1, 2), ("y", onnx.TensorProto.INT64, 1)]
    cost.print_node_map(node_map, tmp_path / "map.txt")
    lines = [line.split() for line in (tmp_path / "map.txt").read_text().splitlines()]
    assert lines[0] == ["Name", "Macs", "MPercent", "Params", "PPercent", "InShape", "OutShape"]
    assert lines[-1] == ["Total", "240,000", "100.00%", "120,000", "100.00%"]


def test_local_functions_are_inlined_with_their_attributes():
    text = """g (float[2, 3] x) => (y, z) { [outer] y, z = my.Twice<along = 1>(x) }
        <domain: "my", opset_import: ["" : 18]> Twice <along> (a) => (b, a) { b = Concat<axis: int = @along>(a, a) }"""
    report = cost.analyze(model_of(text))
    assert [(node.name, node.outputs[0].name, node.outputs[0].shape) for node in report.nodes] == [
        ("outer/Concat", "y", [2, 6]),
        ("outer/Identity", "z", [2, 3]),
    ]


def test_an_empty_input_name_is_no_empty_output_name():
    text = 'g (float[4] x, float top) => (y) { a, "" = Dropout(x) y = Clip(a, "", top) }'
    assert [value.name for value in cost.analyze(model_of(text)).nodes[1].inputs] == ["a", "top"]


def test_unsorted_nodes_are_read_and_keep_their_ids():
    report = cost.analyze(model_of("g (float[2, 3] x) => (y) { y = Relu(a) a = Transpose(x) }"))
    assert (report.nodes[0].op_type, report.nodes[0].outputs[0].shape) == ("Relu", [3, 2])


RECURSIVE = (
    'g (float[1] x) => (y) { y = my.F(x) } <domain: "my", opset_import: ["my" : 1]> F (a) => (b) { b = my.F(a) }'
)


@pytest.mark.parametrize(
    ("text", "given", "message"),
    [
        ("g (float[2, 3] x, float[4] z) => (y) { [sum] y = Add(x, z) }", {}, r"'sum'.*\[2, 3\].*\[4\]"),
        ("g (float[2] x) => (y) { a = Add(x, y) y = Relu(a) }", {}, "cycle"),
        ("g (float[2] x) => (y) { y = Add(x, ghost) }", {}, "nothing produces its input 'ghost'"),
        ("g (float[2] x) => (y) { y = Relu(x) y = Abs(x) }", {}, "'y' is defined twice"),
        ("g (float[4000000000, 4000000000] x) => (y) { y = Relu(x) }", {}, "overflows"),
        (RECURSIVE, {}, "'F' call itself"),
        ("g (float[N] x) => (y) { y = Relu(x) }", {"dims": {"M": 1}}, "no dimension 'M'.*: N"),
        ("g (float[N] x) => (y) { y = Relu(x) }", {"shapes": {"z": [1]}}, "no input 'z'.*: x"),
        ("g (float[N, 3] x) => (y) { y = Relu(x) }", {"shapes": {"x": [1, 4]}}, r"declares \[N, 3\]"),
        ("g (float[N] x) => (y) { y = Relu(x) }", {"dims": {"N": 2}, "shapes": {"x": [3]}}, "given as 2"),
        ("g (int64 x) => (y) { y = Abs(x) }", {"values": {"x": 0.5}}, "cannot hold"),
    ],
)
def test_errors_name_the_place(text, given, message):
    with pytest.raises(onnxscope.InputError, match=message):
        cost.analyze(model_of(text), **given)


@pytest.mark.parametrize(
    ("body", "message"),
    [("y = Relux(x)", "no such operator"), ("y = Relu(x, x)", "2 inputs"), ("y = Gelu(x)", "begins with opset 20")],
)
def test_checker_checks_operators(body, message):
    with pytest.raises(checker.ValidationError, match=message):
        checker.check_model(model_of(f"g (float[2] x) => (float[2] y) {{ {body} }}"))


def test_wrong_declared_shape_fails_only_strict_checks():
    model = model_of("g (float[2] x) => (float[3] y) { y = Relu(x) }")
    checker.check_model(model)
    with pytest.raises(checker.ValidationError, match=r"declared as \[3\], but is \[2\]"):
        checker.check_model(model, full_check=True)
    with pytest.raises(shape_inference.InferenceError):
        shape_inference.infer_shapes(model, strict_mode=True)


def test_report_survives_saving_and_pickling(tmp_path):
    report = cost.analyze(model_of(LOOP, w=ones(4, 4)), symbolic=True, by="op")
    report.save(tmp_path / "report.json")
    assert onnxscope.Report.load(tmp_path / "report.json").to_dict() == report.to_dict()
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


@pytest.mark.parametrize("batch", [1, 5])
def test_a_squeeze_without_axes_costs_the_formula_only_where_macs_follow(batch):
    text = "g (float[batch, 3] x) => (y) {{ a = MatMul(x, w) b = Squeeze(a) y = {} }}"
    harmless, contracting = (model_of(text.format(last), w=ones(3, 3)) for last in ("Softmax(b)", "MatMul(b, w)"))
    assert cost.analyze(harmless, dims={"batch": batch}).totals.macs_formula == "9*batch"
    assert not cost.analyze(contracting, dims={"batch": batch}).totals.get("macs_formula")


@pytest.mark.parametrize("domain", ["qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas"])
@pytest.mark.parametrize(
    ("node", "params"),
    [
        ("Quant(w, s, z, bits)", 14),
        ("IntQuant(w, s, z, bits)", 14),
        ("Trunc(w, s, z, bits, bits)", 14),
        ("BipolarQuant(w, s)", 13),
    ],
)
def test_qonnx_quantisers_keep_their_shapes(domain, node, params):
    text = f"""g (float[2, 3] x) => (y) <float s = {{1}}, float z = {{0}}, float bits = {{4}}> {{
        q = {domain}.{node} y = MatMul(x, q) }}"""
    report = cost.analyze(model_of(text, w=ones(3, 4)))
    assert (report.totals.macs, report.nodes[1].params, report.totals.uncounted_nodes) == (24, params, 0)


@pytest.mark.parametrize("versions", [(11, 18), (18, 11)])
def test_a_domain_imported_twice_has_the_higher_version(versions):
    header = '<ir_version: 10, opset_import: ["" : {}, "" : {}]>'.format(*versions)
    checker.check_model(parser.parse_model(header + "g (float[2] x) => (float[2] y) { y = Mish(x) }"))
