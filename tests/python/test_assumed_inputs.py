"""Sizes and values that nobody gave. The sizes are worked out by hand, and onnxruntime must accept the whole."""

import numpy as np
import pytest

import onnxscope
from onnxscope import cost
from onnxscope.onnx import TensorProto, helper, numpy_helper, parser


def model_of(text, **stored):
    """A tuple stands for the shape of some weights, and anything else for int64 contents."""
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]> g {text}')
    for name, value in stored.items():
        array = np.ones(value, np.float32) if isinstance(value, tuple) else np.array(value, np.int64)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def profile(model, **given):
    return onnxscope.profile(model, engine="onnxruntime", runs=1, warmup=0, **given)


def sizes(report, source="assumed"):
    return {dimension.name: dimension.value for dimension in report.dimensions if dimension.source == source}


def u_net(*strides):
    """Pools by each stride, and joins each level with the one below it, enlarged again."""
    lines = []
    for level, n in enumerate(strides):
        lines.append(f"d{level + 1} = MaxPool <kernel_shape = [{n}, {n}], strides = [{n}, {n}]> (d{level})")
    lines.append(f"u{len(strides)} = Relu(d{len(strides)})")
    for level, n in reversed(list(enumerate(strides))):
        lines.append(f"s{level} = Constant <value = float[4] {{1, 1, {n}, {n}}}> ()")
        lines.append(f"r{level} = Resize(u{level + 1}, , s{level}) u{level} = Concat <axis = 1> (d{level}, r{level})")
    return model_of(f"(float[N, 1, H, W] d0) => (u0) {{ {' '.join(lines)} }}")


def patch_grid(side, patch):
    text = f"""(float[N, 3, H, W] x) => (y) {{ p = Conv <strides = [{patch}, {patch}]> (x, w) f = Reshape(p, flat)
        c = Concat <axis = 2> (first, f) y = Add(c, places) }}"""
    return model_of(text, w=(4, 3, patch, patch), flat=[1, 4, -1], first=(1, 4, 1), places=(1, 4, side * side + 1))


def decoder(angles=1024):
    """As onnxruntime-genai lays one out, with 2 heads of 48 in the cache."""
    cache = "float[batch, 2, past_length, kv_cache_dim]"
    text = f"""(int64[batch, tokens] ids, int64[batch, total_length] attention_mask, {cache} keys, {cache} values)
        => (y) {{
        x = Gather(table, ids) n = ReduceSum(attention_mask, axes) m = Sub(n, one) last = Cast <to = 6> (m)
        s = Shape(attention_mask) t = Gather(s, one) total = Cast <to = 6> (t)
        y, k, v = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 2, do_rotary = 1>
            (x, , , keys, values, last, total, angles, angles) }}"""
    return model_of(text, table=(50, 6 * 48), axes=[1], one=1, angles=(angles, 24))


SOLVED = {
    "a cache's head size": (
        decoder(),
        {"batch": 1, "tokens": 128, "total_length": 256, "past_length": 128, "kv_cache_dim": 48},
    ),
    "few angles": (
        decoder(angles=40),
        {"batch": 1, "tokens": 16, "total_length": 32, "past_length": 16, "kv_cache_dim": 48},
    ),
    "multiples of 32": (u_net(2, 2, 2, 2, 2), {"N": 1, "H": 224, "W": 224}),
    "multiples of 64": (u_net(4, 4, 4), {"N": 1, "H": 256, "W": 256}),
    "multiples of 60": (u_net(3, 4, 5), {"N": 1, "H": 240, "W": 240}),
    "a large patch grid": (patch_grid(24, 16), {"N": 1, "H": 384, "W": 384}),
    "a small patch grid": (patch_grid(8, 4), {"N": 1, "H": 32, "W": 32}),
    "the height alone": (
        model_of(
            "(float[N, 3, H, W] x) => (y) { c = Conv <strides = [16, 4]> (x, w) y = Squeeze(c, axes) }",
            w=(2, 3, 48, 4),
            axes=[2],
        ),
        {"N": 1, "H": 48, "W": 224},
    ),
    "channels": (
        model_of("(float[N, C, H, W] x) => (y) { y = Conv(x, w) }", w=(2, 13, 3, 3)),
        {"N": 1, "C": 13, "H": 224, "W": 224},
    ),
    "features": (
        model_of("(float[a, b, c] x) => (y) { y = MatMul(x, w) }", w=(80, 2)),
        {"a": 1, "b": 128, "c": 80},
    ),
    "k of TopK": (model_of("(float[n] x) => (y, i) { y, i = TopK(x, k) }", k=[300]), {"n": 300}),
    "a fixed shape": (model_of("(float[n] x) => (y) { y = Reshape(x, to) }", to=[3, 35, 67]), {"n": 7035}),
    "whole rows": (model_of("(float[1, n] x) => (y) { y = Reshape(x, to) }", to=[-1, 4410]), {"n": 4410}),
    "parts": (model_of("(float[n] x) => (y, z) { y, z = Split(x, parts) }", parts=[5000, 77]), {"n": 5077}),
    "frames through two strides": (
        model_of(
            """(float[1, 1, samples] x) => (y) { a = Conv <strides = [160]> (x, w) b = Conv <strides = [2]> (a, v)
            y = MatMul(b, m) }""",
            w=(1, 1, 160),
            v=(1, 1, 2),
            m=(1500, 1),
        ),
        {"samples": 480000},
    ),
    "a window": (model_of("(float[1, 1, n] x) => (y) { y = Conv(x, w) }", w=(1, 1, 700)), {"n": 700}),
    "a reflection": (
        model_of('(float[n] x) => (y) { y = Pad <mode = "reflect"> (x, pads) }', pads=[2, 40]),
        {"n": 41},
    ),
    "a stored index": (model_of("(float[n] x) => (y) { y = Gather(x, at) }", at=[6, 2]), {"n": 7}),
    "one size from another": (
        model_of(
            "(float[a, 2] x, float[b, 3] z) => (y) { d = Concat <axis = 0> (x, x) c = Concat <axis = 1> (d, z)"
            " y = MatMul(w, c) }",
            w=(1, 22),
        ),
        {"a": 11, "b": 22},
    ),
    "a name that states a sum": (
        model_of(
            '(float[a] x, float[b] z, float["a + b"] s) => (y) { m = MatMul(x, w) c = Concat <axis = 0> (x, z)'
            " y = MatMul(c, s) }",
            w=(9, 1),
        ),
        {"a": 9, "b": 1, "a + b": 10},
    ),
    "a table of positions": (
        model_of(
            """(float[1, seq, 4] x) => (y) { s = Shape(x) n = Gather(s, one) r = Range(zero, n, one)
            p = Gather(table, r) y = Add(x, p) }""",
            table=(77, 4),
            zero=0,
            one=1,
        ),
        {"seq": 16},
    ),
    "inside a branch": (
        model_of(
            """(float[n] x) => (y) { c = Cast <to = 9> (one) y = If(c) <
            then_branch = t () => (a) { a = MatMul(x, w) }, else_branch = e () => (b) { b = Neg(x) }> }""",
            w=(19, 1),
            one=1,
        ),
        {"n": 19},
    ),
    "past a rank that the size decides": (
        model_of("(float[a, n] x) => (y) { s = Squeeze(x) y = MatMul(s, w) }", w=(19, 1)),
        {"a": 1, "n": 19},
    ),
}


@pytest.mark.parametrize("name", SOLVED)
def test_open_sizes_are_solved_for(name):
    model, expected = SOLVED[name]
    assert sizes(cost.analyze(model)) == sizes(profile(model)) == expected


def test_a_mask_covers_the_past_whatever_it_is_called():
    text = """(float[1, a, 4] x, float[1, b, 4] old, float[1, c] visible) => (y) { k = Concat <axis = 1> (old, x)
        y = MatMul(visible, k) }"""
    found = sizes(profile(model_of(text)))
    assert found["c"] == found["a"] + found["b"]


def test_given_sizes_stay_as_they_are():
    report = cost.analyze(decoder(), dims={"tokens": 1, "past_length": 0})
    assert sizes(report) == {"batch": 1, "total_length": 1, "kv_cache_dim": 48}
    assert sizes(report, "given") == {"tokens": 1, "past_length": 0}
    assert "kv_cache_dim=48" in report.warnings[0].message


def test_the_past_fills_a_mask_that_is_given():
    found = sizes(profile(decoder(), dims={"total_length": 1000}))
    assert (found["tokens"], found["past_length"]) == (128, 872)


def test_sizes_that_could_not_run_are_still_counted():
    assert sizes(cost.analyze(decoder(angles=40), dims={"tokens": 100}))["kv_cache_dim"] == 48


def test_a_model_that_no_size_suits_gets_its_first_error():
    model = model_of("(float[n] x) => (y, z) { [first] y = MatMul(x, v) z = MatMul(x, w) }", v=(5, 1), w=(6, 1))
    with pytest.raises(onnxscope.InputError, match=r"'first'.*assumed n=1\. Set it with --dim"):
        cost.analyze(model)


def test_many_inputs_are_bound():
    names = [f"x{i}" for i in range(20_000)]
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [f"n{name}"]) for name in names]
    graph = helper.make_graph([helper.make_node("Relu", ["x0"], ["y"])], "g", inputs, [])
    report = cost.analyze(helper.make_model(graph), {f"n{name}": 0 for name in names[::2]}, {"x1": [3]})
    assert list(sizes(report, "given").values()).count(0) == 10_000


# Each fails in onnxruntime with an integer that is out of its range.
RANGES = {
    "an index through views": (
        "(int32[6, 5] x) => (y) { c = Cast <to = 7> (x) t = Transpose(c) f = Flatten(t) y = Gather(table, f) }",
        {"table": (1, 3)},
    ),
    "an index through arithmetic": (
        "(int64[64] x) => (y, z) { m = Mul(x, three) i = Add(m, nine) y = Gather(small, i) z = Gather(large, x) }",
        {"three": 3, "nine": 9, "small": (20,), "large": (900, 2)},
    ),
    "a flat index from two inputs": (
        """(int64[64] row, int64[64] column) => (y, r, c) { m = Mul(row, ten) i = Add(m, column) y = Gather(small, i)
        r = Gather(large, row) c = Gather(large, column) }""",
        {"ten": 10, "small": (50,), "large": (900, 2)},
    ),
    "tuples of GatherND": ("(int64[40, 2] x) => (y) { y = GatherND(table, x) }", {"table": (9, 1, 2)}),
    "tuples of ScatterND": (
        "(int64[40, 2] x, float[40] u) => (y) { y = ScatterND(table, x, u) }",
        {"table": (1, 9)},
    ),
    "the edges of a graph": (
        """(float[30, 4] x, int64[2, edges] edge_index) => (y) { s = Gather(edge_index, zero) m = Gather(x, s)
        t = Gather(edge_index, one) u = Unsqueeze(t, axes) y = ScatterND <reduction = "add"> (hubs, u, m) }""",
        {"zero": 0, "one": 1, "axes": [1], "hubs": (3, 4)},
    ),
    "an index in a loop": (
        """(int64[20] x) => (y) { y = Loop(two, , x) <body = b (int64 i, bool c, int64[20] v) => (bool d, int64[20] w)
        { d = Identity(c) g = Gather(table, v) w = Cast <to = 7> (zeros) }> }""",
        {"two": 2, "table": (1, 2), "zeros": [0] * 20},
    ),
    "classes": ("(float[20, 1] s, int64[20] x) => (y) { y = SoftmaxCrossEntropyLoss(s, x) }", {}),
    "the images of boxes": (
        "(float[1, 1, 8, 8] x, float[20, 4] boxes, int64[20] image) => (y) { y = RoiAlign(x, boxes, image) }",
        {},
    ),
    "the lengths of a recurrence": (
        "(float[3, 50, 4] x, int32[50] sequence_lens) => (y) { y = GRU <hidden_size = 2> (x, w, r, , sequence_lens) }",
        {"w": (1, 6, 4), "r": (1, 6, 2)},
    ),
    "the lengths to reverse": ("(float[3, 50] x, int64[50] lengths) => (y) { y = ReverseSequence(x, lengths) }", {}),
    "the lengths of a cache": (
        """(float[1, 1, 96] x, float[1, 2, 7, 16] k, int32[1] seqlens_k, int32 total_sequence_length) => (y) {
        y, a, b = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 2>
            (x, , , k, k, seqlens_k, total_sequence_length) }""",
        {},
    ),
    "axes to add": ("(float[2, 3, 4] x, int64[3] axes) => (y) { y = Unsqueeze(x, axes) }", {}),
    "axes to squeeze": ("(float[2, 3, 1] x, int64[1] axes) => (y) { y = Squeeze(x, axes) }", {}),
    "the only axis": ("(float[5] x, int64[n] axes) => (y) { y = ReduceMax(x, axes) }", {}),
    "k": ("(float[5] x, int64[1] size) => (y, i) { y, i = TopK(x, size) }", {}),
    "a shape": ("(float[2, 3, 5] x, int64[2] shape) => (y) { y = Reshape(x, shape) }", {}),
    "a shape that a later node needs": (
        "(float[2, 3, 5] x, int64[2] shape) => (y) { r = Reshape(x, shape) y = MatMul(r, w) }",
        {"w": (6, 1)},
    ),
    "a height and a width": (
        """(float[1, 35, 4] x, int64[1] h, int64[1] w) => (y) { s = Concat <axis = 0> (h, w, four)
        y = Reshape(x, s) }""",
        {"four": [4]},
    ),
    "a shape to expand to": ("(float[3, 1] x, int64[3] shape) => (y) { y = Expand(x, shape) }", {}),
    "parts": ("(float[7] x, int64[2] parts) => (y, z) { y, z = Split(x, parts) }", {}),
    "sizes": ('(float[1, 3, 8, 8] x, int64[4] size) => (y) { y = Resize <mode = "cubic"> (x, , , size) }', {}),
    "factors": ('(float[1, 3, 8, 8] x, float[4] by) => (y) { y = Resize <mode = "cubic"> (x, , by) }', {}),
    "divisors": ("(int64[50] a, int64[50] b) => (y) { y = Div(a, b) }", {}),
    "a box of open length": (
        """(int64[?] box, float[9] x) => (y) { a = Slice(box, two, three) b = Slice(box, three, four)
        s = Slice(x, a, b) y = MatMul(s, w) }""",
        {"two": [2], "three": [3], "four": [4], "w": (9, 1)},
    ),
    "a shape of open length": (
        "(float[2, 3, 5] x, int64[n] shape) => (y) { r = Reshape(x, shape) y = Gemm(r, w) }",
        {"w": (6, 1)},
    ),
    "an end of open length": (
        "(float[9] x, int64[n] end) => (y) { s = Slice(x, start, end) y = MatMul(s, w) }",
        {"start": [2], "w": (4, 1)},
    ),
    "a class for OneHot": (
        "(int64[30] x) => (y, z) { h = OneHot(x, depth, pair) n = NonZero(h) y = Reshape(n, to) z = Gather(large, x) }",
        {"depth": 5, "pair": [0, 1], "to": [60], "large": (900, 2)},
    ),
    "positions that are counted from a mask": (
        "(int64[1, seq] mask) => (y) { p = CumSum(mask, one) y = Gather(table, p) }",
        {"one": 1, "table": (40, 2)},
    ),
}


@pytest.mark.parametrize("name", RANGES)
def test_made_up_integers_suit_their_uses(name):
    text, stored = RANGES[name]
    assert profile(model_of(text, **stored), opt_level="disable").latency.runs == 1


def test_a_name_chooses_only_within_the_range():
    text = """(float[300] x, int64[1] size, int64[1] batch_size) => (y, z) { y, i = TopK(x, size)
        z, j = TopK(w, batch_size) }"""
    warning = profile(model_of(text, w=(9,))).warnings[0]
    assert (warning.kind, warning.message.split(".")[0]) == ("assumed-value", "assumed size=224, batch_size=9")
