"""Matrix products, against onnxruntime and NumPy on seeded random shapes."""

import numpy as np
import pytest

import onnxscope
from contraction_support import check_node, floats, levels, node_model, run_node, sizes
from runtime_support import assert_agree, reference

SHAPES = [
    ((3, 1, 5, 6), (1, 4, 6, 7)),
    ((6,), (2, 6, 7)),
    ((2, 5, 6), (6,)),
    ((6,), (6,)),
    ((2, 9, 401), (401, 51)),
    ((1, 1, 300), (300, 700)),
    ((40, 33), (3, 33, 18)),
    ((4, 0), (0, 3)),
    ((0, 4), (4, 3)),
]


@pytest.mark.parametrize(("a", "b"), SHAPES)
@pytest.mark.parametrize("fed", [1, 2])
def test_matmul(a, b, fed):
    rng = np.random.default_rng(0)
    check_node("MatMul", floats(rng, *a), floats(rng, *b), fed=fed)


@pytest.mark.parametrize(("a", "b"), SHAPES)
@pytest.mark.parametrize("dtype", [np.float64, np.float16, np.int32, np.uint64])
def test_matmul_of_other_types(a, b, dtype):
    rng = np.random.default_rng(0)
    left, right = rng.integers(0, 3, a).astype(dtype), rng.integers(0, 3, b).astype(dtype)
    np.testing.assert_array_equal(run_node("MatMul", left, right), left @ right, strict=True)


@pytest.mark.parametrize("seed", range(32))
def test_gemm(seed):
    rng = np.random.default_rng(seed)
    m, n, k = rng.choice([1, 5, 49, 130], 3).tolist()
    a, b = floats(rng, m, k), floats(rng, k, n)
    c = [None, floats(rng, n), floats(rng, m, 1), floats(rng, m, n), floats(rng)][seed % 5]
    options = {"transA": seed % 2, "transB": seed // 2 % 2, "alpha": 0.5, "beta": [1.0, -2.0, 0.0][seed % 3]}
    a, b = a.T if options["transA"] else a, b.T if options["transB"] else b
    check_node("Gemm", a, b, c, **options)
    check_node("Gemm", *(x if x is None else x.astype(np.float64) for x in (a, b, c)), **options)
    check_node("com.microsoft.FusedGemm", a, b, c, activation="LeakyRelu", activation_alpha=0.1, **options)


@pytest.mark.parametrize("flags", range(16))
def test_fused_matmul_transposes(flags):
    rng = np.random.default_rng(0)
    options = {name: flags >> i & 1 for i, name in enumerate(["transA", "transB", "transBatchA", "transBatchB"])}

    def stored(array, side):
        array = array.swapaxes(-1, -2) if options[f"trans{side}"] else array
        return np.moveaxis(array, -2, 0) if options[f"transBatch{side}"] else array

    a, b = stored(floats(rng, 2, 3, 7, 5), "A"), stored(floats(rng, 2, 3, 5, 9), "B")
    check_node("com.microsoft.FusedMatMul", a, b, fed=2, alpha=0.25, **options)


@pytest.mark.parametrize(("a", "b"), SHAPES)
@pytest.mark.parametrize("types", [(np.uint8, np.int8), (np.int8, np.uint8)])
def test_integer_products_are_exact_over_the_whole_range(a, b, types):
    rng = np.random.default_rng(0)
    left, right = levels(rng, types[0], *a), levels(rng, types[1], *b)
    row_zeros, column_zeros = levels(rng, types[0], *a[-2:-1]), levels(rng, types[1], *b[1:][-1:])
    exact = (left.astype(np.int32) - row_zeros[..., None]) @ (right.astype(np.int32) - column_zeros)
    np.testing.assert_array_equal(run_node("MatMulInteger", left, right, row_zeros, column_zeros), exact, strict=True)


@pytest.mark.parametrize("seed", range(12))
def test_quantized_products(seed):
    rng = np.random.default_rng(seed)
    m, n, k = sizes(rng, 3, 1, 90)
    a, b = levels(rng, np.uint8, m, k), levels(rng, np.uint8, k, n)
    a_zero, b_zeros, bias = levels(rng, np.uint8), levels(rng, np.uint8, n), floats(rng, n)
    a_scale, b_scales = np.float32(0.25), np.exp2(rng.integers(-10, -7, n)).astype(np.float32)
    y = np.float32(2), np.uint8(128)
    check_node("QLinearMatMul", a, a_scale, a_zero, b, b_scales, b_zeros, *y)
    check_node("com.microsoft.MatMulIntegerToFloat", a, b, a_scale, b_scales, a_zero, b_zeros, bias)
    check_node("com.microsoft.DynamicQuantizeMatMul", floats(rng, 2, m, k), b, b_scales, b_zeros, bias)
    c = levels(rng, np.int16, *[(n,), (m, 1), (m, n)][seed % 3]).astype(np.int32)
    operands = a.T, a_scale, a_zero, b.T, b_scales, b_zeros, c, *y[: seed % 2 * 2]
    check_node("com.microsoft.QGemm", *operands, transA=1, transB=1, alpha=0.5)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(("m", "n", "k", "block"), [(1, 37, 96, 32), (9, 130, 200, 16), (3, 5, 128, 128)])
@pytest.mark.parametrize("with_zeros", [False, True])
def test_matmul_nbits(bits, m, n, k, block, with_zeros):
    rng = np.random.default_rng(0)
    blocks = -(-k // block)
    weights, scales = levels(rng, np.uint8, n, blocks, block * bits // 8), floats(rng, n, blocks)
    zeros = levels(rng, np.uint8, n, -(-blocks * bits // 8)) if with_zeros else None
    operands = floats(rng, m, k), weights, scales, zeros, None, floats(rng, n)
    check_node("com.microsoft.MatMulNBits", *operands, K=k, N=n, bits=bits, block_size=block)


@pytest.mark.parametrize(("m", "n", "k", "block"), [(1, 70, 96, 32), (7, 130, 200, 16), (140, 9, 300, 128)])
@pytest.mark.parametrize("with_zeros", [False, True])
def test_matmul_nbits_rounds_its_input_to_8_bits_only_at_accuracy_level_4(m, n, k, block, with_zeros):
    rng = np.random.default_rng(0)
    blocks = -(-k // block)
    zeros = levels(rng, np.uint8, n, -(-blocks // 2)) if with_zeros else None
    a, rest = floats(rng, m, k), (levels(rng, np.uint8, n, blocks, block // 2), floats(rng, n, blocks), zeros)
    in_blocks = np.pad(a, [(0, 0), (0, blocks * block - k)]).reshape(m, blocks, block)
    steps = abs(in_blocks).max(-1, keepdims=True) / 127
    rounded = (np.rint(in_blocks / steps) * steps).reshape(m, -1)[:, :k]
    for level, seen in (1, a), (4, rounded):
        expected = reference(*node_model("com.microsoft.MatMulNBits", (seen, *rest), K=k, N=n, block_size=block))
        found = run_node("com.microsoft.MatMulNBits", a, *rest, K=k, N=n, block_size=block, accuracy_level=level)
        assert_agree({"y0": found}, expected)


@pytest.mark.parametrize("shape", [(0, 2, 8), (5, 0, 8), (0, 0, 0)])
@pytest.mark.parametrize("bias", [None, np.arange(5, dtype=np.float32)])
def test_matmul_nbits_may_omit_its_weights(shape, bias):
    inputs = np.full((2, 3, 32), np.nan, np.float32), np.zeros(shape, np.uint8), np.zeros(shape[:2], np.float32)
    check_node("com.microsoft.MatMulNBits", *inputs, None, None, bias, K=32, N=5, block_size=16)


def test_contradictions_are_named():
    a, b = np.ones((2, 3), np.uint8), np.ones((3, 4), np.uint8)
    with pytest.raises(onnxscope.Error, match=r"the shapes \[3, 4\] and \[2, 3\] cannot be multiplied"):
        run_node("MatMulInteger", b, a)
    with pytest.raises(onnxscope.Error, match=r"of shape \[3\] does not suit 4"):
        run_node("MatMulInteger", a, b, None, np.ones(3, np.uint8))
