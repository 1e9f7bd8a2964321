"""Loops whose trips differ, and weights in bodies and functions, against onnxruntime and calculations by hand."""

import numpy as np
import pytest

from counting_support import FUNCTION, model_of, ones, shape_of, warning_kinds
from onnxscope import cost
from runtime_support import reference


@pytest.mark.parametrize("condition", ['""', "yes"])
def test_the_bodys_condition_ends_a_loop(condition):
    model = model_of(f"""(float[2] x) => (y) <int64 most = {{9}}, int64 three = {{3}}, bool yes = {{1}}> {{
        y = Loop(most, {condition}) <body = b (int64 i, bool go) => (bool on, float[2] s) {{
            on = Less(i, three) s = Neg(x) }}> }}""")
    assert tuple(shape_of(model)) == reference(model, {"x": ones(2)})["y"].shape == (4, 2)


def test_a_break_that_the_data_decides_leaves_the_trips_open():
    model = model_of("""(float x) => (y) <int64 most = {9}> {
        y = Loop(most, "", x) <body = b (int64 i, bool go, float v) => (bool on, float u) {
            u = Exp(v) on = Less(u, x) }> }""")
    (trips,) = cost.analyze(model).dimensions
    assert (trips.name, trips.at_most) == ("loop_0_trips", 9)


@pytest.mark.parametrize("form", ["", "[1]"])
def test_the_counter_and_the_condition_have_their_declared_rank(form):
    model = model_of(f"""() => (y, z) <int64 most = {{3}}, bool{form} yes = {{1}}> {{
        y, z = Loop(most, yes) <body = b (int64{form} i, bool{form} go) => (on, counter, flag) {{
            on = Identity(go) counter = Identity(i) flag = Not(go) }}> }}""")
    for name, value in reference(model, {}).items():
        assert tuple(shape_of(model, name)) == value.shape


# Multiplies the first `length` rows of x, which has 3 columns, by their transpose.
GRAM = """top = Slice(x, zero, length, zero) t = Transpose(top) p = MatMul(top, t) s = ReduceSum<keepdims = 0>(p)"""
GROWING = f"on = Identity(go) listed = Unsqueeze(i, zero) length = Add(listed, one) {GRAM}"
NUMBERS = "int64[1] zero = {0}, int64[1] one = {1}, int64 two = {2}, int64 four = {4}"


def test_trips_of_different_sizes_are_summed():
    model = model_of(f"""(float[8, 3] x) => (y) <{NUMBERS}> {{
        y = Loop(four, "") <body = b (int64 i, bool go) => (on, s) {{ {GROWING} }}> }}""")
    report = cost.analyze(model)
    assert report.totals.macs == sum(node.macs for node in report.nodes) == 3 * (1 + 4 + 9 + 16)
    assert report.totals.bytes == sum(node.bytes for node in report.nodes)
    assert report.nodes[-1].executions == 4 and warning_kinds(report) == []


def test_an_inner_loop_whose_trips_follow_the_outer_counter():
    model = model_of(f"""(float[8, 3] x) => (y) <{NUMBERS}> {{
        y = Loop(four, "") <body = outer (int64 j, bool c) => (d, total) {{ d = Identity(c)
            all = Loop(j, "") <body = b (int64 i, bool go) => (on, s) {{ {GROWING} }}>
            total = ReduceSum<keepdims = 0>(all) }}> }}""")
    report = cost.analyze(model)
    assert report.totals.macs == 3 * (1 + (1 + 4) + (1 + 4 + 9))
    assert report.nodes[-1].executions == 6


def test_a_scan_over_lengths():
    model = model_of(f"""(float[8, 3] x) => (y) <{NUMBERS}, int64[3, 1] lengths = {{5, 2, 7}}> {{
        y = Scan(lengths) <num_scan_inputs = 1, body = b (int64[1] length) => (s) {{ {GRAM} }}> }}""")
    assert cost.analyze(model).totals.macs == 3 * (25 + 4 + 49)


def test_a_map_over_items_of_different_sizes():
    model = model_of("""(float[5, 3] a, float[2, 3] b) => (y) { both = SequenceConstruct(a, b)
        y = SequenceMap(both) <body = m (item) => (p) { t = Transpose(item) p = MatMul(item, t) }> }""")
    assert cost.analyze(model).totals.macs == 3 * (25 + 4)


def test_a_branch_that_the_counter_decides():
    text = f"""(float[batch, 3] x) => (y) <{NUMBERS}, int64 last = {{3}}> {{
        y = Loop(four, "") <body = b (int64 i, bool go) => (on, s) {{ on = Identity(go) ends = Equal(i, last)
            s = If(ends) <then_branch = t () => (p) {{ p = MatMul(x, w) }},
                          else_branch = e () => (q) {{ q = Neg(x) }}> }}> }}"""
    report = cost.analyze(model_of(text, w=ones(3, 3)), dims={"batch": 2})
    assert (report.totals.macs, report.totals.macs_formula, warning_kinds(report)) == (18, "9*batch", [])
    assert [node.executions for node in report.nodes[-2:]] == [1, 3]


def test_a_weight_that_a_loop_carries_is_as_one_that_it_captures():
    captured = """(float[1, 64] x) => (y) <int64 n = {3}, int64[2] form = {1, 64}> {
        y = Loop(n, "", x) <body = b (int64 i, bool go, v) => (on, u) {
            on = Identity(go) p = MatMul(v, w) u = Reshape(p, form) }> }"""
    carried = """(float[1, 64] x) => (y) <int64 n = {3}, int64[2] form = {1, 64}> {
        y, w1, f1 = Loop(n, "", x, w, form) <body = b (int64 i, bool go, v, m, f) => (on, u, m1, f) {
            on = Identity(go) p = MatMul(v, m) u = Reshape(p, f) m1 = Identity(m) }> }"""
    expected, actual = (cost.analyze(model_of(text, w=ones(64, 64))) for text in (captured, carried))
    assert actual.totals.peak_activation_bytes == expected.totals.peak_activation_bytes < 64 * 64 * 4
    assert [(node.op_type, node.params) for node in actual.nodes if node.params] == [("MatMul", 64 * 64)]


def test_weights_that_a_scan_slices():
    text = """(float[1, 64] x) => (y) {
        y = Scan(x, layers) <num_scan_inputs = 1, body = b (v, w) => (u) { u = MatMul(v, w) }> }"""
    report = cost.analyze(model_of(text, layers=ones(5, 64, 64)))
    assert report.nodes[1].params == report.totals.macs == 5 * 64 * 64
    assert report.totals.peak_activation_bytes == 4 * 64 * 4


def test_a_packed_weight_that_a_loop_carries_counts_its_logical_elements():
    text = """(float[1, 32] x) => (y) <int64 n = {2}> {
        y, q1 = Loop(n, "", x, packed) <body = b (int64 i, bool go, v, q) => (go, u, q) {
            u = com.microsoft.MatMulNBits<K = 32, N = 32, bits = 4, block_size = 32>(v, q, scales) }> }"""
    model = model_of(text, packed=np.zeros((32, 1, 16), np.uint8), scales=ones(32))
    assert cost.analyze(model).totals.params == 32 * 32 + 32


@pytest.mark.parametrize(
    ("body", "params"),
    [
        ("c = Constant<value_floats = [1.0, 2.0, 3.0]>() b = Mul(a, c)", 3),
        ("c = Constant<value_floats: floats = @given>() b = Mul(a, c)", 6),
        (
            """yes = Constant<value = bool {1}>() b = If(yes) <else_branch = e () => (q) { q = Neg(a) },
               then_branch = t () => (p) <float[3] c = {1, 2, 3}> { p = Mul(a, c) }>""",
            3,
        ),
    ],
    ids=["in the function", "in each call", "in its subgraph"],
)
def test_a_functions_weights_count_as_often_as_they_are_stored(body, params):
    model = model_of(f"""(float[3] x) => (y) {{
        t = my.F<given = [1.0, 2.0, 3.0]>(x) y = my.F<given = [4.0, 5.0, 6.0]>(t) }}
        {FUNCTION} F <given> (a) => (b) {{ {body} }}""")
    report = cost.analyze(model)
    assert report.totals.params == sum(node.params for node in report.nodes) == params
