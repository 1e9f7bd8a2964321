"""Norms, softmaxes and GELUs, in the forms that the onnx package's node cases leave out."""

import math

import numpy as np
import pytest

from contraction_support import check_node, floats, levels, run_node
from onnxscope import Error
from runtime_support import assert_agree


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_softmax_flattens_only_in_old_opsets(rng, op, opset, axis):
    check_node(op, 5 * floats(rng, 3, 19, 70), opset=opset, axis=axis)


@pytest.mark.parametrize("size", [1, 2, 5, 17, 48])
@pytest.mark.parametrize("axis", [1, 2])
def test_softmax_of_many_short_lines(rng, size, axis):
    x = 5 * floats(rng, 2, 141, size)
    x[0, :4, 0] = np.nan, np.inf, -np.inf, 1e30
    x[1, -1] = -np.inf
    x = x if axis == 2 else x.transpose(0, 2, 1).copy()
    with np.errstate(invalid="ignore"):
        powers = np.exp(x - x.max(axis, keepdims=True))
    assert_agree({"y": run_node("Softmax", x, axis=axis)}, {"y": powers / powers.sum(axis, keepdims=True)})


@pytest.mark.parametrize("shape", [(7, 5), (2, 5, 33), (2, 5, 40, 41), (0, 5, 3)])
@pytest.mark.parametrize("opset", [7, 15])
def test_batch_norm(rng, shape, opset):
    check_node("BatchNormalization", floats(rng, *shape), *floats(rng, 3, 5), abs(floats(rng, 5)), opset=opset)


def test_batch_norm_of_each_element(rng):
    statistics = [*floats(rng, 3, 4, 5), abs(floats(rng, 4, 5))]
    check_node("BatchNormalization", floats(rng, 3, 4, 5), *statistics, opset=7, spatial=0)


def test_channel_norms(rng):
    x = 3 + floats(rng, 2, 6, 37, 41)
    check_node("InstanceNormalization", x, *floats(rng, 2, 6))
    check_node("GroupNormalization", x, *floats(rng, 2, 6), num_groups=3)
    check_node("LRN", x, size=5, alpha=0.1, beta=0.6, bias=2.0)
    check_node("MeanVarianceNormalization", x, axes=[1, 3], tolerance=1e-4)
    check_node("LpNormalization", x, axis=1, p=1)


@pytest.mark.parametrize("scale", [(5, 33), (33,), (1, 5, 33), (3, 1, 33)])
@pytest.mark.parametrize("axis", [1, 2])
def test_layer_norm_broadcasts_its_scale(rng, scale, axis):
    check_node("LayerNormalization", floats(rng, 3, 5, 33), *floats(rng, 2, *scale), axis=axis, outputs=3)


@pytest.mark.parametrize("skip", [(3, 50, 64), (1, 50, 64), (50, 64)])
def test_skip_norms(rng, skip):
    x, skip = floats(rng, 3, 50, 64), floats(rng, *skip)
    check_node("com.microsoft.SkipLayerNormalization", x, skip, *floats(rng, 3, 64), fed=2)
    check_node("com.microsoft.SkipSimplifiedLayerNormalization", x, skip, *floats(rng, 2, 64), fed=2, epsilon=0.1)
    check_node("SimplifiedLayerNormalization", x, floats(rng, 64))


@pytest.mark.parametrize("positions", [None, (2, 5), (1, 5)])
def test_embed_layer_norm(rng, positions):
    ids, segments = rng.integers(0, 9, (2, 5), np.int32), rng.integers(0, 2, (2, 5), np.int32)
    tables = [floats(rng, rows, 24) for rows in (9, 7, 2)]
    mask = np.int32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]])
    inputs = [ids, segments, *tables, *floats(rng, 2, 24), mask, positions and rng.integers(0, 7, positions, np.int32)]
    check_node("com.microsoft.EmbedLayerNormalization", *inputs, fed=2, outputs=3)
    with pytest.raises(Error, match="out of range for 9 embeddings"):
        run_node("com.microsoft.EmbedLayerNormalization", ids + 9, *inputs[1:])


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("has_segments", [False, True])
def test_quantized_embed_layer_norm(rng, dtype, has_segments):
    ids, segments = rng.integers(0, 9, (2, 5), np.int32), rng.integers(0, 2, (2, 5), np.int32)
    tables = [levels(rng, dtype, *shape) for shape in [(9, 24), (7, 24), (2, 24), (24,), (24,)]]
    mask = np.int32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]])
    inputs = [ids, segments, *tables, mask, *np.float32(rng.uniform(0.01, 0.03, 5)), *levels(rng, dtype, 5)]
    if not has_segments:
        inputs[1] = inputs[4] = inputs[10] = inputs[15] = None
    check_node("com.microsoft.QEmbedLayerNormalization", *inputs, fed=2, outputs=2)
    with pytest.raises(Error, match="out of range for 9 embeddings"):
        run_node("com.microsoft.QEmbedLayerNormalization", ids + 9, *inputs[1:], outputs=2)


def test_contrib_gelus(rng):
    x, bias = 3 * floats(rng, 2, 70, 37), floats(rng, 37)
    for op, inputs in [
        ("Gelu", [x]),
        ("QuickGelu", [x]),
        ("FastGelu", [x]),
        ("FastGelu", [x, bias]),
        ("BiasGelu", [x, bias]),
    ]:
        check_node(f"com.microsoft.{op}", *inputs)


def test_operators_that_onnxruntime_runs_only_on_a_gpu(rng):
    x, bias, skip = floats(rng, 2, 3, 10), floats(rng, 10), floats(rng, 2, 3, 10)
    np.testing.assert_allclose(run_node("com.microsoft.BiasAdd", x, bias, skip), x + bias + skip, atol=1e-6)
    value, gate = np.split(x + bias, 2, axis=-1)
    expected = value * gate / 2 * (1 + np.vectorize(math.erf)(gate / math.sqrt(2)))
    np.testing.assert_allclose(run_node("com.microsoft.BiasSplitGelu", x, bias), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("op", "shapes", "message"),
    [
        ("BatchNormalization", [(1, 4, 2), (4,), (4,), (3,), (4,)], "must hold 4 elements"),
        ("InstanceNormalization", [(1, 4, 2), (4,), (2,)], "must hold 4 elements"),
        ("LayerNormalization", [(2, 4), (3,)], "does not broadcast"),
        ("com.microsoft.BiasGelu", [(2, 4), (2,)], "must hold 4 elements"),
        ("com.microsoft.SkipLayerNormalization", [(1, 2, 4), (1, 3, 4), (4,)], "does not broadcast"),
    ],
)
def test_operands_of_the_wrong_size_are_errors(rng, op, shapes, message):
    with pytest.raises(Error, match=message):
        run_node(op, *(floats(rng, *shape) for shape in shapes))


def test_an_omitted_operand_is_an_error(rng):
    with pytest.raises(Error, match="input 2 is missing"):
        run_node("InstanceNormalization", floats(rng, 1, 4, 2), floats(rng, 4), None)
