"""The costs of attention, recurrent layers, Einsum and their kin, calculated by hand."""

import numpy as np
import pytest

from contraction_support import node_model
from onnxscope import cost
from runtime_support import model_of


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def analyzed(op, *inputs, **options):
    return cost.analyze(node_model(op, inputs, **options)[0]).to_dict()


def shapes(report):
    return [output["shape"] for output in report["nodes"][-1]["outputs"]]


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_a_recurrent_layer_costs_each_step_and_may_lack_its_bias(op, gates):
    x, weights = ones(7, 3, 10), [ones(2, gates * 20, 10), ones(2, gates * 20, 20)]
    for rest in ([], [ones(2, 2 * gates * 20), np.int32([1, 1, 1])]):
        report = analyzed(op, x, *weights, *rest, direction="bidirectional", outputs=2)
        assert report["totals"]["macs"] == 7 * 3 * 2 * gates * 20 * (10 + 20)
        assert report["totals"]["params"] == 2 * gates * 20 * (10 + 20 + len(rest))
        assert shapes(report) == [[7, 2, 3, 20], [2, 3, 20]]


def test_a_quantized_lstm_stores_its_matrices_transposed():
    matrices = ones(1, 10, 80, dtype=np.int8), ones(1, 20, 80, dtype=np.int8)
    parameters = [ones(1), ones(1, dtype=np.int8)] * 2
    report = analyzed("com.microsoft.DynamicQuantizeLSTM", ones(7, 3, 10), *matrices, *[None] * 5, *parameters)
    assert (report["totals"]["macs"], shapes(report)) == (7 * 3 * 80 * 30, [[7, 1, 3, 20]])


def test_resize_may_lack_its_mode():
    nearest = analyzed("Resize", ones(1, 3, 10, 10), None, np.float32([1, 1, 2, 0.7]))
    assert shapes(nearest) == [[1, 3, 20, 7]]
    assert [nearest["totals"][key] for key in ("macs", "flops", "params")] == [0, 0, 0]
    linear = analyzed("Resize", ones(1, 3, 10, 10), None, np.float32([1, 1, 2, 0.7]), mode="linear")
    assert (linear["totals"]["macs"], linear["totals"]["flops"]) == (0, 3 * 20 * 7 * (4 + 3))


def test_a_resized_size_stays_a_formula():
    text = '(float[1,1,h,4] x) => (float y) { r = Resize(x, "", scales)  y = MatMul(r, w) }'
    model = model_of(text, scales=np.float32([1, 1, 1.5, 1]), w=ones(4, 1))
    formula = cost.analyze(model, dims={"h": 5}).to_dict()["totals"]["macs_formula"]
    assert [eval(formula, {"h": h}) for h in (5, 8, 101)] == [4 * 7, 4 * 12, 4 * 151]


@pytest.mark.parametrize("causal", [0, 1])
def test_attention_counts_the_past_and_gets_no_discount_for_a_mask(causal):
    inputs = ones(2, 8, 5, 16), ones(2, 2, 5, 16), ones(2, 2, 5, 24), None, ones(2, 2, 7, 16), ones(2, 2, 7, 24)
    report = analyzed("Attention", *inputs, fed=6, outputs=3, opset=23, is_causal=causal)
    assert report["totals"]["macs"] == 2 * 8 * 5 * 12 * (16 + 24)
    assert shapes(report) == [[2, 8, 5, 24], [2, 2, 12, 16], [2, 2, 12, 24]]


def test_contrib_attention_counts_its_projection():
    inputs = ones(2, 5, 10), ones(10, 96), ones(96), None, ones(2, 2, 4, 7, 8)
    report = analyzed("com.microsoft.Attention", *inputs, outputs=2, num_heads=4)
    assert report["totals"]["macs"] == 2 * 5 * 10 * 96 + 2 * 4 * 5 * 12 * (8 + 8)
    assert shapes(report) == [[2, 5, 32], [2, 2, 4, 12, 8]]


@pytest.mark.parametrize(
    "inputs",
    [
        [ones(2, 5, 32), ones(2, 5, 32), ones(2, 5, 32)],
        [ones(2, 5, 32), ones(2, 4, 5, 8), ones(2, 4, 5, 8)],
        [ones(2, 5, 32), ones(2, 5, 4, 2, 8)],
        [ones(2, 5, 4, 3, 8)],
    ],
)
def test_every_layout_of_multi_head_attention_costs_the_same(inputs):
    report = analyzed("com.microsoft.MultiHeadAttention", *inputs, fed=3, num_heads=4)
    assert (report["totals"]["macs"], shapes(report)) == (2 * 4 * 5 * 5 * 16, [[2, 5, 32]])


@pytest.mark.parametrize(("stored", "present"), [(9, 12), (100, 100)])
def test_group_query_attention_counts_the_keys_in_use(stored, present):
    inputs = ones(1, 3, 128), None, None, ones(1, 2, stored, 16), ones(1, 2, stored, 16), np.int32([11]), np.int32(12)
    report = analyzed("com.microsoft.GroupQueryAttention", *inputs, fed=5, outputs=3, num_heads=4, kv_num_heads=2)
    assert (report["totals"]["macs"], report["totals"]["params"]) == (4 * 3 * 12 * 32, 0)
    assert shapes(report) == [[1, 3, 64], [1, 2, present, 16], [1, 2, present, 16]]


@pytest.mark.parametrize(
    ("stored", "padded", "options", "keys"),
    [(100, True, {}, 12), (8, False, {"sliding_window_cache": 1, "local_window_size": 8}, 8)],
)
def test_group_query_attention_counts_no_key_that_is_not_there(stored, padded, options, keys):
    cache = ones(1, 2, stored, 16)
    inputs = [ones(1, 3, 128), None, None, cache, cache, np.int32([11]), np.int32(100 if padded else 12)]
    if padded:
        inputs += [*[None] * 9, np.int32([2])]
    options = options | {"fed": 5, "outputs": 3, "num_heads": 4, "kv_num_heads": 2}
    assert analyzed("com.microsoft.GroupQueryAttention", *inputs, **options)["totals"]["macs"] == 4 * 3 * keys * 32


def test_a_projection_without_weights_costs_no_products():
    inputs = ones(3, 32), ones(0, 2, 8, dtype=np.uint8), ones(0, 2), None, None, ones(5)
    report = analyzed("com.microsoft.MatMulNBits", *inputs, K=32, N=5, block_size=16)
    assert (report["totals"]["macs"], report["totals"]["params"], shapes(report)) == (0, 5, [[3, 5]])


@pytest.mark.parametrize(("rule", "products"), [("linear", 2 + 4), ("delta", 2 + 2 + 4)])
def test_linear_attention_costs_its_state_for_each_token(rule, products):
    inputs = ones(1, 5, 4 * 8), ones(1, 5, 2 * 8), ones(1, 5, 2 * 6), None, None, ones(1, 5, 2)
    report = analyzed("LinearAttention", *inputs, outputs=2, opset=27, q_num_heads=4, kv_num_heads=2, update_rule=rule)
    assert report["totals"]["macs"] == 5 * 8 * 6 * products


def test_only_the_routed_experts_cost():
    tokens = ones(3, 5, 16), ones(15, 8)
    plain = analyzed("com.microsoft.MoE", *tokens, ones(8, 64, 16), None, ones(8, 16, 32), fed=2, k=2)["totals"]
    assert (plain["macs"], plain["params"]) == (15 * 2 * (64 * 16 + 16 * 32), 8 * (64 * 16 + 16 * 32))
    packed = [ones(8, 64, 8, dtype=np.uint8), ones(8, 64), None, ones(8, 16, 16, dtype=np.uint8), ones(8, 16)]
    quantized = analyzed("com.microsoft.QMoE", *tokens, *packed, fed=2, k=2, expert_weight_bits=4)["totals"]
    assert (quantized["macs"], quantized["params"]) == (plain["macs"], plain["params"] + 8 * (64 + 16))


@pytest.mark.parametrize(
    ("equation", "operands", "macs", "others"),
    [
        ("bij,bjk->bik", [(2, 3, 5), (2, 5, 7)], 2 * 3 * 5 * 7, 0),
        ("...ij,jk", [(4, 2, 3, 5), (5, 7)], 4 * 2 * 3 * 5 * 7, 0),
        ("ij,jk,kl->il", [(2, 3), (3, 5), (5, 7)], 2 * 3 * 5 + 2 * 5 * 7, 0),
        ("ijm,jk->ik", [(2, 3, 11), (3, 5)], 2 * 3 * 5, 2 * 3 * 11),
        ("i,j->ij", [(3,), (5,)], 0, 15),
        ("ij->ji", [(3, 5)], 0, 0),
    ],
)
def test_einsum(equation, operands, macs, others):
    totals = analyzed("Einsum", *(ones(*shape) for shape in operands), equation=equation)["totals"]
    assert (totals["macs"], totals["flops"]) == (macs, 2 * macs + others)


def test_an_embedding_reads_only_its_rows():
    tables = ones(1000, 8), ones(50, 8), None, ones(8), ones(8)
    report = analyzed("com.microsoft.EmbedLayerNormalization", ones(1, 3, dtype=np.int32), None, *tables)
    assert report["nodes"][0]["bytes"] == 4 * (3 + 2 * 3 * 8 + 2 * 8 + 3 * 8)
