"""The costs of convolutions, pools and matrix products, calculated by hand."""

import numpy as np
import pytest

from onnxscope import cost
from runtime_support import model_of, reference
from test_layer_costs import analyzed, ones, shapes

BYTE, SCALE = np.uint8(0), np.float32(1)


def levels(*shape):
    return ones(*shape, dtype=np.uint8)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "shape", "macs", "other_flops"),
    [
        ("ConvTranspose", [ones(1, 8, 5, 5), ones(8, 4, 2, 2)], {"strides": [2, 2]}, [1, 4, 10, 10], 3200, 0),
        ("ConvTranspose", [ones(1, 8, 5), ones(8, 3, 4), ones(6)], {"group": 2, "pads": [1, 1]}, [1, 6, 6], 480, 36),
        ("MatMul", [ones(3, 1, 5, 6), ones(1, 4, 6, 7)], {}, [3, 4, 5, 7], 2520, 0),
        ("MatMul", [ones(6), ones(4, 6, 7)], {}, [4, 7], 168, 0),
        ("MatMul", [ones(5, 6), ones(6)], {}, [5], 30, 0),
        ("MatMul", [ones(6), ones(6)], {}, [], 6, 0),
        ("Gemm", [ones(6, 5), ones(7, 6), ones(7)], {"transA": 1, "transB": 1, "alpha": 2.0}, [5, 7], 210, 70),
        ("Conv", [ones(2, 6, 5, 5), ones(4, 3, 3, 3), ones(4)], {"group": 2, "pads": [1] * 4}, [2, 4, 5, 5], 5400, 200),
        ("com.microsoft.NhwcConv", [ones(1, 5, 5, 3), ones(4, 2, 2, 3)], {}, [1, 4, 4, 4], 768, 0),
        ("QLinearConv", [levels(1, 3, 5), SCALE, BYTE, levels(4, 3, 2), *[SCALE, BYTE] * 2], {}, [1, 4, 4], 96, 32),
        ("DeformConv", [ones(1, 3, 3, 3), ones(5, 3, 2, 2), ones(1, 8, 2, 2)], {}, [1, 5, 2, 2], 240, 48 * 7),
        ("MaxPool", [ones(1, 3, 6)], {"kernel_shape": [3], "strides": [2], "ceil_mode": 1}, [1, 3, 3], 0, 27),
        ("GlobalAveragePool", [ones(2, 3, 4, 5)], {}, [2, 3, 1, 1], 0, 120),
    ],
)
def test_costs(op, inputs, attributes, shape, macs, other_flops):
    report = analyzed(op, *inputs, **attributes)
    assert shapes(report) == [shape]
    assert (report["totals"]["macs"], report["totals"]["flops"]) == (macs, 2 * macs + other_flops)


def test_packed_weights_count_their_logical_elements():
    report = analyzed(
        "com.microsoft.MatMulNBits", ones(3, 64), levels(10, 2, 16), ones(10, 2), K=64, N=10, block_size=32
    )
    assert (report["totals"]["macs"], report["totals"]["params"]) == (3 * 10 * 64, 10 * 64 + 10 * 2)


def test_a_formula_through_windows_holds_at_other_sizes():
    text = """(float[1,1,h] x) => (float[1,1,n] y) {
        a = Conv<auto_pad = "SAME_LOWER", strides = [2]>(x, w)
        b = MaxPool<kernel_shape = [3], strides = [3], pads = [1, 1], ceil_mode = 1>(a)
        c = ConvTranspose<strides = [2], pads = [0, 1]>(b, w)
        y = Conv<dilations = [2]>(c, w)
    }"""
    model = model_of(text, opset=22, w=ones(1, 1, 3))
    formula = cost.analyze(model, dims={"h": 40}).to_dict()["totals"]["macs_formula"]
    for h in range(30, 43):
        last = reference(model, {"x": ones(1, 1, h)})["y"].size
        assert eval(formula, {"h": h}) == 3 * ((h + 1) // 2 + (last + 4) // 2 + last)
