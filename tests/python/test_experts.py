"""Mixtures of experts, against onnxruntime, and against NumPy where onnxruntime computes them only on a GPU."""

import numpy as np
import pytest

from contraction_support import check_node, levels, run_node
from onnxscope import InputError, UnsupportedError
from runtime_support import assert_agree, normal

MOE, QMOE = "com.microsoft.MoE", "com.microsoft.QMoE"
EXPERTS, HIDDEN, INNER = 5, 64, 96
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}
CLAMPED = {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.7}


def tokens(*shape):
    return normal(*shape, HIDDEN), normal(int(np.prod(shape)), EXPERTS)


def layer(outputs, inputs, seed=0):
    return normal(EXPERTS, outputs, inputs, seed=seed) / 8, normal(EXPERTS, outputs, seed=seed)


@pytest.mark.parametrize("activation", ["relu", "gelu", "silu", "identity"])
@pytest.mark.parametrize(("k", "normalizes"), [(1, 0), (2, 0), (3, 1)])
def test_routing_and_activations(activation, k, normalizes):
    options = {"k": k, "normalize_routing_weights": normalizes, "activation_type": activation}
    check_node(MOE, *tokens(2, 9), *layer(INNER, HIDDEN), *layer(HIDDEN, INNER), fed=2, **options)


@pytest.mark.parametrize("options", [{}, CLAMPED])
@pytest.mark.parametrize(("count", "fed"), [(1, 2), (40, 5)])
def test_swiglu_without_biases(options, count, fed):
    weights = layer(2 * INNER, HIDDEN)[0], None, layer(HIDDEN, INNER)[0]
    check_node(MOE, *tokens(count), *weights, fed=fed, k=2, **SWIGLU, **options)


def test_weights_with_their_axes_declared_the_other_way_round():
    (up, up_bias), (down, down_bias) = layer(INNER, HIDDEN), layer(HIDDEN, INNER)
    check_node(MOE, *tokens(7), up.reshape(down.shape), up_bias, down.reshape(up.shape), down_bias, fed=2, k=2)


def swish(x, alpha=1):
    return x / (1 + np.exp(-alpha * x))


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


@pytest.mark.parametrize(
    ("options", "function"),
    [
        ({"activation_type": "silu"}, lambda gate, value: swish(gate) * value),
        ({"activation_type": "relu2"}, lambda gate, value: np.maximum(gate, 0) ** 2 * value),
        ({"activation_type": "geglu", "swiglu_fusion": 2}, lambda gate, value: gelu(gate) * value),
        ({"activation_type": "swiglu", "swiglu_fusion": 2}, lambda gate, value: swish(gate) * value),
        (
            {"activation_type": "swiglu", "swiglu_limit_after_activation": 1, **CLAMPED},
            lambda gate, value: np.minimum(swish(gate, 1.702), 0.7) * (np.clip(value, -0.7, 0.7) + 1),
        ),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_gates_and_values_that_lie_apart(options, function, dtype):
    x, scores = tokens(6)
    gates, values, down = layer(INNER, HIDDEN), layer(INNER, HIDDEN, seed=1), layer(HIDDEN, INNER)

    def through(weights, inputs):
        return np.einsum("eoi,tei->teo", weights[0], inputs) + weights[1]

    each = through(down, function(through(gates, x[:, None]), through(values, x[:, None])))
    expected = each[range(6), scores.argmax(1)].astype(dtype)
    fused = [np.concatenate(pair, 1) for pair in zip(gates, values, strict=True)]
    weights = [*fused, *down] if "swiglu_fusion" in options else [*gates, *down, *values]
    inputs = [array.astype(dtype) for array in (x, scores, *weights)]
    actual = run_node(MOE, *inputs, fed=2, normalize_routing_weights=1, **options)
    assert_agree({"y": actual}, {"y": expected}, 1e-5 if dtype == np.float32 else 3e-3)


def quantized(bits, block, has_zero_points, fan=2):
    """QMoE's inputs from the third on."""
    rng = np.random.default_rng(bits)
    layers, zero_points = [], []
    for outputs, inputs in (fan * INNER, HIDDEN), (HIDDEN, INNER):
        shape = (EXPERTS, outputs, inputs // block) if block else (EXPERTS, outputs)
        scales = rng.uniform(0.1, 0.4, shape).astype(np.float32) / 2**bits
        layers += [levels(rng, np.uint8, EXPERTS, outputs, inputs * bits // 8), scales, normal(EXPERTS, outputs)]
        zero_points.append(levels(rng, np.uint8, *shape[:-1], -(-shape[-1] * bits // 8)))
    return [*layers, None, None, None, *zero_points] if has_zero_points else layers


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("block", [None, 32])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_quantized_experts(bits, block, has_zero_points):
    options = {"k": 2, "expert_weight_bits": bits, "block_size": block, **SWIGLU, **CLAMPED}
    tolerance = 2e-2 if bits == 8 and block else 1e-4  # there onnxruntime rounds the activations to bytes
    for count in 1, 30:
        check_node(
            QMOE, *tokens(count), *quantized(bits, block, has_zero_points), fed=2, tolerance=tolerance, **options
        )


@pytest.mark.parametrize(("bits", "block"), [(3, 32), (4, 8), (8, 32)])
def test_quantized_experts_equal_their_weights_in_floats(bits, block):
    inputs = quantized(bits, block, has_zero_points=False, fan=1)
    plain = []
    for codes, scales, bias in inputs[:3], inputs[3:]:
        numbers = np.unpackbits(codes, -1, bitorder="little").reshape(*scales.shape, block, bits) @ 2 ** np.arange(bits)
        plain += [np.float32((numbers - 2 ** (bits - 1)) * scales[..., None]).reshape(*bias.shape, -1), bias]
    actual = run_node(QMOE, *tokens(9), *inputs, fed=2, k=2, expert_weight_bits=bits, block_size=block)
    assert_agree({"y": actual}, {"y": run_node(MOE, *tokens(9), *plain, fed=2, k=2, normalize_routing_weights=1)})


@pytest.mark.parametrize("normalizes", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_shares_that_are_given_apart_from_the_scores(normalizes, dtype):
    inputs = [*tokens(8), *quantized(4, 32, False), *[None] * 6, np.abs(normal(8, EXPERTS, seed=1))]
    inputs = [x.astype(dtype) if x is not None and x.dtype == np.float32 else x for x in inputs]
    options = {"k": 2, "block_size": 32, "normalize_routing_weights": normalizes, **SWIGLU}
    check_node(QMOE, *inputs, fed=2, tolerance=1e-4 if dtype == np.float32 else 3e-3, **options)


@pytest.mark.parametrize(
    ("index", "options", "error", "message"),
    [
        (None, {"k": 6}, InputError, "k is 6, and there are 5 experts"),
        (None, {"use_sparse_mixer": 1}, UnsupportedError, "sparse mixer"),
        (None, {"quant_type": "fp4"}, UnsupportedError, "quantised as fp4"),
        (None, {"expert_weight_bits": 5}, UnsupportedError, "5 bits"),
        (1, {}, InputError, "input 1 must have a row of 5 experts for each of 3 tokens"),
        *((index, {}, InputError, f"input {index} has") for index in (2, 3, 4, 6, 7, 11, 12)),
    ],
)
def test_refusals(index, options, error, message):
    inputs = [*tokens(3), *quantized(4, 32, True)]
    if index is not None:
        inputs[index] = inputs[index][1:]
    with pytest.raises(error, match=message):
        run_node(QMOE, *inputs, fed=2, **SWIGLU, **options)
