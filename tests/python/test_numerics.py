"""Values at the edges of floating point: long sums, the two zeros, the end of a range."""

import numpy as np
import onnx
import pytest

from contraction_support import check_node, run_node
from runtime_support import session_of

LONG = 300_000
TENTH = float(np.float32(0.1))


def tenths(*shape):
    return np.full(shape, TENTH, np.float32)


@pytest.mark.parametrize(("shape", "axis"), [((LONG, 3), 0), ((2, LONG, 2), 1), ((2, LONG), 1)])
@pytest.mark.parametrize(
    ("op", "exact"),
    [
        ("ReduceMean", TENTH),
        ("ReduceSum", LONG * TENTH),
        ("ReduceL1", LONG * TENTH),
        ("ReduceSumSquare", LONG * TENTH**2),
        ("ReduceL2", LONG**0.5 * TENTH),
        ("ReduceLogSum", np.log(LONG * TENTH)),
        ("ReduceLogSumExp", np.log(LONG) + TENTH),
    ],
)
def test_a_long_reduction_does_not_drift(op, exact, shape, axis):
    np.testing.assert_allclose(run_node(op, tenths(*shape), np.int64([axis])), exact, rtol=2e-5)


@pytest.mark.parametrize("columns", [1, 19])
@pytest.mark.parametrize("exclusive", [0, 1])
def test_a_long_cumulative_sum_does_not_drift(columns, exclusive):
    y = run_node("CumSum", tenths(LONG, columns), np.int64(0), exclusive=exclusive)
    np.testing.assert_allclose(y[:, -1], (np.arange(LONG) + 1 - exclusive) * TENTH, rtol=1e-6)


@pytest.mark.parametrize(
    ("op", "shapes", "options", "exact"),
    [
        ("GlobalAveragePool", [(1, 2, LONG)], {}, TENTH),
        ("AveragePool", [(1, 2, LONG + 2)], {"kernel_shape": [LONG]}, TENTH),
        ("LpPool", [(1, 1, LONG + 2)], {"kernel_shape": [LONG]}, LONG**0.5 * TENTH),
        ("Softmax", [(LONG, 2)], {"axis": 0}, 1 / LONG),
        ("LpNormalization", [(LONG, 2)], {"axis": 0}, LONG**-0.5),
        ("RMSNormalization", [(2, LONG), (LONG,)], {"opset": 23, "epsilon": 0.0}, TENTH),
        ("Einsum", [(LONG, 2)], {"equation": "ij->j"}, LONG * TENTH),
        ("MatMul", [(1, LONG), (LONG, 3)], {}, LONG * TENTH**2),
        ("MatMul", [(3, LONG), (LONG, 1)], {}, LONG * TENTH**2),
        ("MatMul", [(3, LONG), (LONG, 3)], {}, LONG * TENTH**2),
    ],
)
def test_other_long_sums_do_not_drift(op, shapes, options, exact):
    np.testing.assert_allclose(run_node(op, *(tenths(*shape) for shape in shapes), **options), exact, rtol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("bounds", [(0.1, 0.4, 0.1), (0, 0.3, 0.1), (0.4, 0.1, -0.1), (0.2, 1.4, 0.3), (1, 1.3, 0.1)])
@pytest.mark.parametrize("fed", [0, 3])
def test_a_real_range_ends_where_onnxruntimes_does(dtype, bounds, fed):
    check_node("Range", *map(dtype, bounds), fed=fed)


@pytest.mark.parametrize("keys", ["keys_floats = [{}, 1.0]", "keys_tensor = float[2] {{{}, 1.0}}"])
@pytest.mark.parametrize("zero", ["0.0", "-0.0"])
def test_a_label_encoder_takes_both_zeros_for_one_key(keys, zero):
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["ai.onnx.ml" : 4]>
        g (float[4] x) => (int64[4] y) {{
        y = ai.onnx.ml.LabelEncoder<{keys.format(zero)}, values_int64s = [5, 6]>(x) }}""")
    y = session_of(model.SerializeToString()).run({"x": np.float32([0, -0.0, 1, -1])})["y"]
    assert y.tolist() == [5, 5, 6, -1]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_quantized_gather_gives_zeros_out_of_range(dtype):
    rng = np.random.default_rng(0)
    data, scales = rng.integers(0, 256, (5, 16), np.uint8), rng.uniform(1, 2, (5, 2)).astype(dtype)
    indices = np.int64([[4, 5, -5], [-6, 2**40, 1]])
    check_node("com.microsoft.GatherBlockQuantized", data, indices, scales, fed=0, block_size=16, tolerance=1e-3)
