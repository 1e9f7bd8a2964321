"""RNN, GRU and LSTM against onnxruntime."""

import numpy as np
import pytest

from contraction_support import check_node, floats, levels, run_node
from onnxscope import Error, UnsupportedError

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer_inputs(rng, op, directions, batch=3, hidden=11):
    width = GATES[op] * hidden
    weights = [floats(rng, directions, width, 5), floats(rng, directions, width, hidden) / 3]
    inputs = [
        floats(rng, 6, batch, 5),
        *weights,
        floats(rng, directions, 2 * width),
        rng.integers(1, 7, batch, np.int32),
    ]
    if op != "LSTM":
        return [*inputs, floats(rng, directions, batch, hidden)]
    return [*inputs, *floats(rng, 2, directions, batch, hidden), floats(rng, directions, 3 * hidden)]


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("RNN", {}),
        ("GRU", {}),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"clip": 0.7}),
        ("LSTM", {}),
        ("LSTM", {"clip": 0.7}),
        ("LSTM", {"input_forget": 1}),
    ],
)
def test_layer(op, options, direction):
    rng = np.random.default_rng(0)
    options = options | {"hidden_size": 11, "direction": direction, "outputs": 3 if op == "LSTM" else 2}
    directions = 2 if direction == "bidirectional" else 1
    check_node(op, *layer_inputs(rng, op, directions), **options)
    check_node(op, *layer_inputs(rng, op, directions, batch=1)[:3], fed=3, opset=7, **options)


def test_activations_take_their_parameters_in_order():
    inputs = layer_inputs(np.random.default_rng(0), "LSTM", 1)
    parameters = {"activation_alpha": [0.3, 0.1], "activation_beta": [0.4]}
    check_node("LSTM", *inputs, hidden_size=11, activations=["HardSigmoid", "LeakyRelu", "Tanh"], **parameters)
    with pytest.raises(UnsupportedError, match="swish"):
        run_node("LSTM", *inputs, hidden_size=11, activations=["Sigmoid", "Swish", "Tanh"])


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize(
    ("name", "alpha", "beta"),
    [
        ("Affine", [0.3], [0.1]),
        ("ThresholdedRelu", [0.4], []),
        ("ScaledTanh", [0.8], [1.3]),
        ("Elu", [0.7], []),
        ("Elu", [], []),
        ("Softsign", [], []),
        ("Softplus", [], []),
    ],
)
def test_every_activation_of_the_specification(op, name, alpha, beta):
    names = {"RNN": [name], "GRU": ["Sigmoid", name], "LSTM": ["Sigmoid", name, name]}[op]
    lists = {"activation_alpha": alpha * names.count(name), "activation_beta": beta * names.count(name)}
    inputs = layer_inputs(np.random.default_rng(0), op, 1)
    check_node(op, *inputs, hidden_size=11, activations=names, **{key: value for key, value in lists.items() if value})


def test_wrong_sizes_are_errors():
    inputs = layer_inputs(np.random.default_rng(0), "GRU", 1)
    with pytest.raises(Error, match="cannot have the length"):
        run_node("GRU", *inputs[:4], inputs[4] + 6)
    with pytest.raises(Error, match=r"must have the shape \[1, 36, 5\]"):
        run_node("GRU", *inputs, hidden_size=12)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(("by_column", "fed"), [(False, 1), (True, 1), (True, 12)])
def test_dynamically_quantized_lstm(direction, dtype, by_column, fed):
    """The weights have seven bits, since onnxruntime's products of uint8 and int8 saturate on AVX2."""
    rng, directions = np.random.default_rng(0), 2 if direction == "bidirectional" else 1
    x, _, _, bias, _, *rest = layer_inputs(rng, "LSTM", directions)
    matrices = [levels(rng, dtype, directions, depth, 44) // 2 for depth in (5, 11)]
    shape = (directions, 44) if by_column else (directions,)
    zero_points = np.full(shape, 60 if dtype == np.uint8 else 0, dtype)
    scales = rng.uniform(0.005, 0.01, (2, *shape)).astype(np.float32)
    inputs = [x, *matrices, bias, None, *rest, scales[0], zero_points, scales[1], zero_points]
    options = {"fed": fed, "outputs": 3, "direction": direction, "hidden_size": 11}
    check_node("com.microsoft.DynamicQuantizeLSTM", *inputs, **options)
    with pytest.raises(Error, match="a scale or zero point has 3 elements"):
        run_node("com.microsoft.DynamicQuantizeLSTM", *inputs[:-1], np.zeros(3, dtype), **options)
