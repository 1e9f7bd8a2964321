"""Convolutions and pools, against onnxruntime on seeded random attributes and shapes."""

import numpy as np
import pytest

import onnxscope
from contraction_support import check_node, floats, levels, node_model, run_node, sizes
from runtime_support import assert_agree, reference, session_of


def random_window(rng, dilates=True):
    """Returns the input's spatial sizes and the attributes."""
    rank = int(rng.choice([1, 2, 2, 2, 3]))
    taps = sizes(rng, rank, 1, 4)
    window = {"kernel_shape": taps, "strides": sizes(rng, rank, 1, 3)}
    dilations = [1] * rank
    if rng.random() < 0.25:
        window["auto_pad"] = str(rng.choice(["VALID", "SAME_UPPER", "SAME_LOWER"]))
        window["strides"] = np.minimum(window["strides"], taps).tolist()
    else:
        window["pads"] = [int(rng.integers(size)) for size in taps * 2]
        if dilates:
            dilations = window["dilations"] = sizes(rng, rank, 1, 2)
    extra = sizes(rng, rank, 0, [70, 22, 5][rank - 1])
    return [t * d + e for t, d, e in zip(taps, dilations, extra, strict=True)], window


def random_channels(rng):
    """Returns the groups, and the inputs and outputs of each."""
    return int(rng.choice([1, 1, 2, 5])), int(rng.choice([1, 1, 3, 20])), int(rng.choice([1, 2, 7, 19]))


@pytest.mark.parametrize("seed", range(80))
def test_conv(seed):
    rng = np.random.default_rng(seed)
    (spatial, window), (groups, inputs, outputs) = random_window(rng), random_channels(rng)
    x, w = (
        floats(rng, 1 + seed % 2, groups * inputs, *spatial),
        floats(rng, groups * outputs, inputs, *window["kernel_shape"]),
    )
    bias = floats(rng, len(w)) if seed % 3 else None
    check_node("Conv", x, w, bias, fed=1 + seed // 70, group=groups, **window)


@pytest.mark.parametrize(("taps", "stride"), [(3, 1), (3, 2), (5, 1), (5, 2)])
@pytest.mark.parametrize("spatial", [(7, 7), (14, 3), (33, 8), (19, 41)])
def test_the_common_windows_over_single_planes(taps, stride, spatial):
    rng = np.random.default_rng(0)
    x = floats(rng, 2, 40, *spatial)
    window = {"kernel_shape": [taps] * 2, "strides": [stride] * 2, "pads": [taps // 2] * 4}
    check_node("Conv", x, floats(rng, 80, 1, taps, taps), floats(rng, 80), group=40, **window)
    check_node("MaxPool", x, **window)
    check_node("AveragePool", x, **window)


@pytest.mark.parametrize("seed", range(40))
def test_conv_transpose(seed):
    rng = np.random.default_rng(seed)
    (spatial, window), (groups, inputs, outputs) = random_window(rng), random_channels(rng)
    if "pads" in window:
        window["output_padding"] = [int(rng.integers(stride)) for stride in window["strides"]]
    x, w = floats(rng, 2, groups * inputs, *spatial), floats(rng, groups * inputs, outputs, *window["kernel_shape"])
    check_node("ConvTranspose", x, w, floats(rng, groups * outputs), group=groups, **window)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-5), (np.float16, 1e-3)])
def test_other_types_agree_with_float32(op, dtype, tolerance):
    rng = np.random.default_rng(0)
    inputs = [floats(rng, *shape).astype(dtype) for shape in [(2, 4, 9, 7), (4, 2, 3, 2), (4,)]]
    window = {"group": 2, "strides": [1, 2], "pads": [1, 0, 2, 1]}
    expected = reference(*node_model(op, [array.astype(np.float32) for array in inputs], **window))["y0"]
    assert_agree({"y": run_node(op, *inputs, **window)}, {"y": expected.astype(dtype)}, tolerance)


@pytest.mark.parametrize(
    ("batch", "inputs", "outputs", "height", "width", "pads"),
    [
        (1, 64, 64, 28, 28, [1, 1, 1, 1]),
        (2, 37, 45, 13, 75, [0, 2, 1, 0]),
        (1, 48, 40, 20, 9, [7, 9, 8, 7]),
        (3, 130, 24, 6, 5, [1, 1, 1, 1]),
        (1, 256, 200, 7, 7, [1, 1, 1, 1]),
    ],
)
def test_winograd_error_is_bounded_by_the_operands_norms(batch, inputs, outputs, height, width, pads):
    rng = np.random.default_rng(inputs)
    x, w = floats(rng, batch, inputs, height, width) + 1, floats(rng, outputs, inputs, 3, 3)
    exact = run_node("Conv", x.astype(np.float64), w.astype(np.float64), pads=pads)
    model, feeds = node_model("Conv", [x, w], pads=pads)
    norms = np.sqrt(np.mean(x**2) * np.mean(w**2)) * 9 * inputs  # of a patch, times a filter's
    for threads in (1, 3):
        assert np.abs(session_of(model, threads).run(feeds)["y0"] - exact).max() < 5e-6 * norms


@pytest.mark.parametrize(
    ("activation", "parameters"), [("Relu", {}), ("HardSigmoid", {"activation_params": [0.2, 0.4]})]
)
@pytest.mark.parametrize(("inputs", "taps"), [(1, 3), (48, 1), (48, 2), (48, 3)])
def test_fused_conv_adds_its_residual_before_the_activation(activation, parameters, inputs, taps):
    rng = np.random.default_rng(0)
    x, w = floats(rng, 2, 48, 15, 21), floats(rng, 48, inputs, taps, taps) / inputs
    operands = x, w, floats(rng, 48), floats(rng, *x.shape)
    options = {"activation": activation, "group": 48 // inputs, "auto_pad": "SAME_UPPER", **parameters}
    check_node("com.microsoft.FusedConv", *operands, tolerance=3e-5, **options)


@pytest.mark.parametrize("seed", range(30))
def test_integer_convolutions(seed):
    rng = np.random.default_rng(seed)
    (spatial, window), (groups, inputs, outputs) = random_window(rng), random_channels(rng)
    x = levels(rng, np.uint8, 2, groups * inputs, *spatial)
    w = levels(rng, np.uint8, groups * outputs, inputs, *window["kernel_shape"])
    zero = levels(rng, np.uint8)
    check_node("ConvInteger", x, w, zero, levels(rng, np.uint8), group=groups, **window)

    # Halved, or onnxruntime's own sums would saturate. Powers of two leave no rounding to differ in.
    w, scales = w.view(np.int8) // 2, np.exp2(rng.integers(-9, -6, len(w))).astype(np.float32)
    quantized = x, np.float32(0.5), zero, w, scales, np.zeros(len(w), np.int8), np.float32(2), np.uint8(120)
    check_node("QLinearConv", *quantized, levels(rng, np.int16, len(w)).astype(np.int32), group=groups, **window)


@pytest.mark.parametrize("seed", range(40))
def test_pools(seed):
    rng = np.random.default_rng(seed)
    spatial, window = random_window(rng)
    if "pads" in window:
        window["ceil_mode"] = seed % 2
    x = floats(rng, 2, 3, *spatial)
    check_node("MaxPool", x, opset=22, **window)
    check_node("MaxPool", levels(rng, np.int8, *x.shape), opset=22, **window)
    check_node("MaxPool", x.astype(np.float64), opset=22, outputs=2, storage_order=seed // 2 % 2, **window)
    check_node("AveragePool", x, opset=22, count_include_pad=seed // 2 % 2, **window)
    check_node("LpPool", x, opset=22, p=1 + seed % 3, **window)
    for op in ("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"):
        check_node(op, x)


@pytest.mark.parametrize("seed", range(40))
def test_many_small_planes(seed):
    rng = np.random.default_rng(seed)
    channels, taps = int(rng.choice([8, 16, 21, 50])), sizes(rng, 2, 1, 5)
    x = floats(rng, 2, channels, *sizes(rng, 2, 1, 9))
    window = {"pads": [size // 2 for size in taps] * 2, "strides": sizes(rng, 2, 1, 2)}
    check_node("Conv", x, floats(rng, channels, 1, *taps), floats(rng, channels), group=channels, **window)
    for op in "MaxPool", "AveragePool":
        check_node(op, x, kernel_shape=taps, **window)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize(("taps", "stride", "pad"), [(4, 4, 0), (3, 2, 1), (13, 1, 6), (5, 4, 2), (2, 3, 1)])
def test_pools_of_wide_planes(op, taps, stride, pad):
    x = floats(np.random.default_rng(0), 2, 3, 23, 71)
    check_node(op, x, kernel_shape=[taps] * 2, strides=[stride] * 2, pads=[pad] * 4)


@pytest.mark.parametrize(("op", "taps"), [("Conv", 1), ("Conv", 3), ("ConvTranspose", 2)])
def test_half_precision_weights(op, taps):
    rng = np.random.default_rng(0)
    x, weights = floats(rng, 1, 32, 20, 20).astype(np.float16), floats(rng, 32, 32, taps, taps).astype(np.float16)
    expected = reference(*node_model(op, (x.astype(np.float32), weights.astype(np.float32))))["y0"]
    assert_agree({"y": run_node(op, x, weights)}, {"y": expected.astype(np.float16)}, 1e-3)


def test_region_pool():
    rng = np.random.default_rng(0)
    regions = np.column_stack([rng.integers(0, 2, 30), rng.uniform(-5, 45, (30, 4))]).astype(np.float32)
    check_node("MaxRoiPool", floats(rng, 2, 3, 17, 19), regions, pooled_shape=[2, 4], spatial_scale=0.5)


def test_deformable_convolution():
    rng = np.random.default_rng(0)
    operands = [floats(rng, *shape) for shape in [(2, 6, 13, 21), (4, 3, 3, 2), (2, 36, 13, 10), (4,), (2, 18, 13, 10)]]
    check_node("DeformConv", *operands, opset=22, group=2, offset_group=3, pads=[1, 0, 1, 0], strides=[1, 2])


def test_quantized_pools():
    x = levels(np.random.default_rng(0), np.uint8, 2, 3, 8, 8)
    operands = x, np.float32(0.5), np.uint8(100), np.float32(0.25), np.uint8(90)
    check_node("com.microsoft.QLinearGlobalAveragePool", *operands, channels_last=0)
    check_node("com.microsoft.QLinearAveragePool", *operands, kernel_shape=[3, 3], strides=[2, 1])


def test_a_window_far_larger_than_its_input_is_not_padded_out():
    x, reach = floats(np.random.default_rng(0), 1, 2, 3, 3), 2**30
    window = {"kernel_shape": [2 * reach - 1] * 2, "pads": [reach - 1] * 4}
    np.testing.assert_array_equal(
        run_node("MaxPool", x, **window), np.broadcast_to(x.max((2, 3), keepdims=True), x.shape)
    )


def test_the_taps_between_far_strides_are_skipped():
    x, reach = np.float32([[[1, 3, 2]]]), 2**30
    assert run_node("MaxPool", x, kernel_shape=[2 * reach - 1], pads=[2 * reach - 2] * 2, strides=[reach]).tolist() == [
        [[1, 3, 2]]
    ]


def test_a_vast_dilation_is_an_error_rather_than_an_allocation():
    with pytest.raises(onnxscope.Error, match="would spread"):
        run_node(
            "Conv", np.ones((1, 1, 3), np.float32), np.ones((1, 1, 3), np.float32), dilations=[2**28], pads=[2**28] * 2
        )


def test_a_convolution_over_no_channels_gives_its_bias():
    y = run_node("Conv", np.ones((1, 0, 3), np.float32), np.ones((2, 0, 2), np.float32), np.float32([5, 7]))
    assert y.tolist() == [[[5, 5], [7, 7]]]


@pytest.mark.parametrize(
    ("weights", "attributes", "message"),
    [
        ((4, 2, 3, 3), {}, r"channels of the input \[1, 3, 5, 5\] do not match the weights \[4, 2, 3, 3\]"),
        ((4, 1, 3, 3), {"group": 3}, "in 3 group"),
        ((4, 3, 3), {}, "the window has 1 axes"),
        ((4, 3, 9, 9), {}, "a window of 9 does not fit in a padded input of 5"),
        ((4, 3, 3, 3), {"strides": [0, 1]}, "'strides' holds 0"),
        ((4, 3, 3, 3), {"pads": [1, 1]}, "'pads' has 2 values"),
        ((4, 3, 3, 3), {"kernel_shape": [2, 2]}, "'kernel_shape' differ"),
    ],
)
def test_contradictions_are_named(weights, attributes, message):
    with pytest.raises(onnxscope.Error, match=message):
        run_node("Conv", np.ones((1, 3, 5, 5), np.float32), np.ones(weights, np.float32), **attributes)


def test_unpooling_checks_its_indices():
    with pytest.raises(onnxscope.Error, match="the index 4 lies outside"):
        run_node("MaxUnpool", np.ones((1, 1, 2), np.float32), np.int64([[[0, 4]]]), kernel_shape=[2], strides=[2])
