"""The attention operators against onnxruntime, at sizes that cross the kernel's tiles."""

import numpy as np
import pytest

from contraction_support import check_node, floats, levels, node_model, run_node
from onnxscope import Error
from runtime_support import reference, session_of

GQA = "com.microsoft.GroupQueryAttention"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("queries", "past"), [(1, 70), (101, 0), (210, 33)])
@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("mask_type", [bool, np.float32])
def test_standard_attention(rng, queries, past, causal, mask_type):
    mask = (rng.random((2, 1, queries, past + queries)) < 0.9).astype(mask_type)
    mask[..., 0] = 1
    q, k, v = floats(rng, 2, 4, queries, 8), floats(rng, 2, 2, queries, 8), floats(rng, 2, 2, queries, 20)
    cache = floats(rng, 2, 2, past, 8), floats(rng, 2, 2, past, 20)
    check_node("Attention", q, k, v, mask, *cache, fed=6, outputs=3, opset=23, is_causal=causal)


def key_masks(rng, queries, keys):
    raw = (rng.random((2, queries, keys)) < 0.8).astype(np.int32)
    raw[..., 0] = 1
    return [None, np.int32([keys, keys - 2]), raw[:, 0], raw]


@pytest.mark.parametrize("past", [0, 5])
@pytest.mark.parametrize("unidirectional", [0, 1])
def test_projected_attention(rng, past, unidirectional):
    x, weights, bias = floats(rng, 2, 60, 10), floats(rng, 10, 72) / 3, floats(rng, 72)
    cache = floats(rng, 2, 2, 3, past, 8) if past else None
    for mask in key_masks(rng, 60, past + 60):
        options = {"num_heads": 3, "unidirectional": unidirectional, "outputs": 2 if past else 1}
        check_node("com.microsoft.Attention", x, weights, bias, mask, cache, **options)


def test_projected_attention_with_unequal_widths_and_left_padding(rng):
    inputs = [floats(rng, 2, 6, 10), floats(rng, 10, 28), floats(rng, 28), np.int32([6, 5, 2, 0]), None]
    options = {"num_heads": 2, "qkv_hidden_sizes": [8, 8, 12], "scale": 0.1}
    check_node("com.microsoft.Attention", *inputs, floats(rng, 1, 2, 6, 6), fed=3, **options)


@pytest.mark.parametrize("columns", [(), (24,)])
def test_quantized_attention(rng, columns):
    x, weights = levels(rng, np.uint8, 2, 5, 8), levels(rng, np.uint8, 8, 24)
    scales = np.float32(0.01), rng.uniform(0.005, 0.01, columns).astype(np.float32)
    zeros = np.uint8(120), rng.integers(120, 130, columns, np.uint8)
    check_node("com.microsoft.QAttention", x, weights, floats(rng, 24), *scales, np.int32([5, 3]), *zeros, num_heads=2)


@pytest.mark.parametrize(("queries", "past", "unidirectional"), [(7, 0, 0), (7, 4, 1), (1, 9, 1)])
def test_multi_head_attention(rng, queries, past, unidirectional):
    cache = floats(rng, 2, 2, 3, past, 8) if past else [None, None]
    for mask in key_masks(rng, queries, past + queries):
        inputs = [
            *floats(rng, 3, 2, queries, 24),
            floats(rng, 72),
            mask,
            floats(rng, 2, 1, queries, past + queries),
            *cache,
        ]
        options = {"num_heads": 3, "unidirectional": unidirectional, "outputs": 3 if past else 1}
        check_node("com.microsoft.MultiHeadAttention", *inputs, fed=3, **options)


def test_cross_attention_takes_keys_that_were_projected_before(rng):
    inputs = [floats(rng, 2, 5, 24), *floats(rng, 2, 2, 3, 11, 8), floats(rng, 72)]
    check_node("com.microsoft.MultiHeadAttention", *inputs, fed=3, num_heads=3)


def grouped_inputs(rng, lengths, queries, stored, packed=False):
    batch = len(lengths)
    parts = [floats(rng, batch, queries, heads * 16) for heads in (4, 2, 2)]
    fresh = [np.concatenate(parts, axis=-1), None, None] if packed else parts
    return [*fresh, *floats(rng, 2, batch, 2, stored, 16), np.int32(lengths) - 1, np.int32(max(lengths))]


@pytest.mark.parametrize(
    ("lengths", "queries", "stored"), [([60, 60], 60, 0), ([9, 6], 1, 8), ([9, 6], 1, 20), ([75], 55, 20)]
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1, "scale": 0.3},
        {"local_window_size": 4},
        {"softcap": 1.5, "smooth_softmax": 1},
    ],
)
def test_group_query_attention(rng, lengths, queries, stored, options):
    angles = floats(rng, 2, 80, 8) if "do_rotary" in options else []
    for packed in (False, True):
        inputs = grouped_inputs(rng, lengths, queries, stored, packed)
        check_node(GQA, *inputs, *angles, fed=7, outputs=3, num_heads=4, kv_num_heads=2, **options)


def test_group_query_attention_with_positions_bias_and_sinks(rng):
    extras = [*floats(rng, 2, 30, 8), np.int64([[20], [3]]), floats(rng, 2, 1, 1, 9), floats(rng, 4)]
    inputs = grouped_inputs(rng, [9, 9], 1, 8)
    check_node(GQA, *inputs, *extras, fed=7, outputs=3, num_heads=4, kv_num_heads=2, do_rotary=1)


@pytest.mark.parametrize(("lengths", "queries", "stored"), [([6, 4], 1, 6), ([6], 3, 9), ([6, 4], 6, 6)])
@pytest.mark.parametrize("rotary", [0, 1])
def test_group_query_attention_on_another_layers_cache(rng, lengths, queries, stored, rotary):
    inputs = grouped_inputs(rng, lengths, queries, stored)
    inputs[1] = inputs[2] = floats(rng, len(lengths), 0, 32)
    angles = floats(rng, 2, 12, 8) if rotary else []
    check_node(GQA, *inputs, *angles, fed=7, outputs=3, num_heads=4, kv_num_heads=2, do_rotary=rotary)


def check_specified_rows(inputs, query_rows, cache_rows, **options):
    """For each sample, only so many rows of the output and of the caches are specified."""
    model, feeds = node_model(GQA, inputs, fed=17, outputs=3, num_heads=4, kv_num_heads=2, do_rotary=1, **options)
    actual, expected = session_of(model).run(feeds), reference(model, feeds)
    for name, rows in ("y0", query_rows), ("y1", cache_rows), ("y2", cache_rows):
        assert actual[name].shape == expected[name].shape
        for ours, theirs, count in zip(actual[name], expected[name], rows, strict=True):
            np.testing.assert_allclose(ours[..., :count, :], theirs[..., :count, :], atol=2e-5)


@pytest.mark.parametrize(
    ("lengths", "valid", "queries"), [([3, 9], [3, 2], 4), ([5, 7], [0, 1], 1), ([2, 12], [2, 12], 12)]
)
@pytest.mark.parametrize("with_positions", [False, True])
def test_group_query_attention_with_padded_queries(rng, lengths, valid, queries, with_positions):
    positions = rng.integers(0, 12, (2, queries)) if with_positions else None
    inputs = [
        *grouped_inputs(rng, lengths, queries, 12),
        *floats(rng, 2, 12, 8),
        positions,
        *[None] * 6,
        np.int32(valid),
    ]
    inputs[6] = np.int32(12)
    check_specified_rows(inputs, valid, lengths)


# A cache of 6 for a window of 4 drops three positions at a time.
@pytest.mark.parametrize(
    ("lengths", "queries", "valid", "resident"),
    [
        ([5, 7], 1, None, [5, 4]),
        ([9, 20], 1, None, [6, 5]),
        ([11], 11, None, [5]),
        ([19], 9, None, [4]),
        ([8, 15], 5, [2, 5], [5, 6]),
    ],
)
def test_group_query_attention_with_a_sliding_cache(rng, lengths, queries, valid, resident):
    inputs = [*grouped_inputs(rng, lengths, queries, 6), *floats(rng, 2, 30, 8)]
    if valid:
        inputs += [*[None] * 7, np.int32(valid)]
    check_specified_rows(
        inputs, valid or [queries] * len(lengths), resident, sliding_window_cache=1, local_window_size=4
    )


@pytest.mark.parametrize("last", [-1, 9, 2**31 - 1])
def test_a_length_outside_the_cache_is_an_error(rng, last):
    inputs = grouped_inputs(rng, [9], 1, 8)
    inputs[5] = np.int32([last])
    with pytest.raises(Error, match="does not fit"):
        run_node(GQA, *inputs, fed=7, outputs=3, num_heads=4, kv_num_heads=2)


@pytest.mark.parametrize("shape", [(2, 5, 48), (2, 3, 5, 16)])
@pytest.mark.parametrize("interleaved", [0, 1])
def test_contrib_rotary_embedding(rng, shape, interleaved):
    x, op = floats(rng, *shape), "com.microsoft.RotaryEmbedding"
    check_node(op, x, np.int64([3]), *floats(rng, 2, 12, 8), interleaved=interleaved)
    options = {"interleaved": interleaved, "num_heads": 3, "rotary_embedding_dim": 8}
    check_node(op, x, rng.integers(0, 12, (2, 5)), *floats(rng, 2, 12, 4), **options)
    with pytest.raises(Error, match="position 12 is outside"):
        run_node(op, x, np.int64([8]), *floats(rng, 2, 12, 8))


@pytest.mark.parametrize(("query_heads", "state_heads"), [(4, 2), (2, 4)])
def test_contrib_linear_attention(rng, query_heads, state_heads):
    q, k, v = (floats(rng, 2, 5, width) / 3 for width in (query_heads * 8, 2 * 8, state_heads * 6))
    gates = -abs(floats(rng, 2, 5, state_heads)), abs(floats(rng, 2, 5, state_heads))
    options = {"q_num_heads": query_heads, "kv_num_heads": state_heads, "outputs": 2}
    check_node("com.microsoft.LinearAttention", q, k, v, floats(rng, 2, state_heads, 8, 6), *gates, **options)
