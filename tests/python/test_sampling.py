"""Resize, the other samplers and non-maximum suppression against onnxruntime."""

import numpy as np
import pytest

from contraction_support import check_node, floats, levels, node_model, run_node, sizes
from onnxscope import Error
from runtime_support import reference

COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
MODES = [
    *({"nearest_mode": name} for name in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
    {"mode": "linear"},
    {"mode": "cubic"},
    {"mode": "cubic", "exclude_outside": 1, "cubic_coeff_a": -0.5},
]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("coordinates", COORDINATES)
@pytest.mark.parametrize("options", MODES, ids=lambda options: "-".join(map(str, options.values())))
def test_resize(rng, coordinates, options):
    options = options | {"coordinate_transformation_mode": coordinates, "tolerance": 1e-4}
    for _ in range(4):
        x = floats(rng, 2, 3, *sizes(rng, 2, 4, 12))
        check_node("Resize", x, None, None, np.int64([2, 3, *sizes(rng, 2, 1, 25)]), **options)
        check_node("Resize", x, None, np.float32([1, 1, *rng.choice([0.3, 0.5, 0.7, 1.5, 2, 3], 2)]), **options)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_early_forms_of_resize(rng, mode):
    x = floats(rng, 1, 2, 5, 10)
    check_node("Upsample", x, opset=7, mode=mode, scales=[1.0, 1.0, 2.0, 1.5])
    check_node("Upsample", x, np.float32([1, 1, 3, 2.5]), opset=9, mode=mode)
    check_node("Resize", x, np.float32([1, 1, 0.6, 0.7]), opset=10, mode=mode)
    check_node("Resize", x, np.float32([]), np.float32([]), np.int64([1, 2, 7, 4]), opset=11, mode=mode)


@pytest.mark.parametrize("shape", [(7,), (3, 4), (2, 3, 4, 2, 3)])
def test_nearest_resize_takes_any_rank_and_type(rng, shape):
    for x in (levels(rng, np.uint8, *shape), levels(rng, np.int32, *shape)):
        check_node("Resize", x, None, np.float32([2, 1.5, 1, 3, 0.5][: len(shape)]))


@pytest.mark.parametrize("scale", [0, -1, np.nan, 1e30])
def test_impossible_scales_are_errors(rng, scale):
    with pytest.raises(Error, match=r"scale must be positive|would have the size"):
        run_node("Resize", floats(rng, 2, 2), None, np.float32([1, scale]))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align", [0, 1])
def test_grid_sample(rng, mode, padding, align):
    options = {"mode": mode, "padding_mode": padding, "align_corners": align, "fed": 2, "tolerance": 1e-4}
    check_node("GridSample", floats(rng, 2, 3, 5, 7), floats(rng, 2, 9, 8, 2), **options)
    if mode != "cubic":
        check_node("GridSample", floats(rng, 2, 2, 3, 5, 4), floats(rng, 2, 3, 4, 5, 3), **options)


def test_grid_sample_survives_any_coordinate(rng):
    grid = np.float32([np.nan, np.inf, -np.inf, 3e38]).reshape(1, 1, 2, 2)
    assert not run_node("GridSample", floats(rng, 1, 1, 3, 3), grid).any()


@pytest.mark.parametrize("opset", [10, 16])
@pytest.mark.parametrize("samples", [0, 2])
def test_roi_align(rng, opset, samples):
    corners = np.sort(rng.uniform(-4, 30, (9, 2, 2)), axis=1).reshape(9, 4).astype(np.float32)
    x, images = floats(rng, 2, 3, 12, 14), rng.integers(0, 2, 9)
    options = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5, "sampling_ratio": samples, "opset": opset}
    check_node("RoiAlign", x, corners, images, **options)
    with pytest.raises(Error, match="lies in image"):
        run_node("RoiAlign", x, corners, images + 2, **options)


@pytest.mark.parametrize("centered", [0, 1])
def test_non_max_suppression(rng, centered):
    boxes, scores = rng.random((2, 200, 4), np.float32), rng.random((2, 3, 200), np.float32)
    settings = np.int64([25]), np.float32([0.3]), np.float32([0.4])
    check_node("NonMaxSuppression", boxes, scores, *settings, fed=2, center_point_box=centered)


def test_col2im(rng):
    options = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 1]}
    check_node("Col2Im", floats(rng, 2, 3 * 6, 4 * 6), np.int64([6, 7]), np.int64([3, 2]), **options)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("scales", [[1, 1, 2, 2], [1, 2, 4, 1], [1, 1, 0.5, 2]])
def test_linear_resize_of_bytes_truncates(rng, dtype, scales):
    check_node("Resize", levels(rng, dtype, 1, 6, 8, 4), None, np.float32(scales), mode="linear")


@pytest.mark.parametrize("options", [{"mode": "linear"}, {"mode": "linear", "antialias": 1}, {"mode": "cubic"}])
def test_resizing_bytes_keeps_a_flat_image_and_saturates(rng, options):
    scales = np.float32([1, 1, 0.7, 2.3])
    flat = np.broadcast_to(np.arange(256, dtype=np.uint8).reshape(256, 1, 1), (1, 256, 9, 7))
    assert (run_node("Resize", flat, None, scales, **options) == flat[..., :1, :1]).all()
    harsh = rng.choice(np.uint8([0, 255]), (1, 2, 9, 7))
    exact = reference(*node_model("Resize", [harsh.astype(np.float32), None, scales], **options))["y0"]
    np.testing.assert_allclose(run_node("Resize", harsh, None, scales, **options), exact.clip(0, 255), atol=1)
