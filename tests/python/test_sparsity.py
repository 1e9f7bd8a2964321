"""The patterns that `inspect --weights` finds in pruned weights."""

import json

import numpy as np
import onnx
import pytest

import onnxscope
from counting_support import proto_of
from onnxscope import cost
from support import run

FIELDS = ("two_of_four_axes", "zero_block", "zero_block_share")


def model_with(weight):
    return proto_of("(float[1] x) => (y) { v = Cast<to = 1>(w) y = Mul(x, v) }", w=weight)


def sparsity_of(weight):
    (row,) = json.loads(cost.inspect(model_with(weight), weights=True).to_json())["weights"]
    return {field: row[field] for field in FIELDS if field in row}


def two_of_four(shape, axis):
    scores = np.moveaxis(np.random.default_rng(0).random(shape), axis, -1)
    kept = scores.reshape(-1, 4).argsort(axis=1) < 2
    return np.moveaxis(kept.reshape(scores.shape), -1, axis)


def in_blocks(shape, block):
    grid = (shape[0] // block[0], shape[1] // block[1], *shape[2:])
    kept = np.random.default_rng(1).random(grid) < 0.4
    return kept.repeat(block[0], axis=0).repeat(block[1], axis=1)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
@pytest.mark.parametrize(("shape", "axis"), [((64, 30), 0), ((32, 64), 1), ((16, 16, 3, 3), 1), ((1100, 1000), 1)])
def test_two_of_four(shape, axis, dtype):
    weight = two_of_four(shape, axis).astype(dtype)
    assert sparsity_of(weight) == {"two_of_four_axes": [axis]}
    weight[(slice(-4, None),) * weight.ndim] = 1
    weight[:8] = 0  # so that half are still zeros
    assert "two_of_four_axes" not in sparsity_of(weight)


@pytest.mark.parametrize(
    ("shape", "block"), [((64, 64), (4, 4)), ((64, 63), (8, 1)), ((30, 64), (1, 16)), ((32, 32, 3, 3), (2, 8))]
)
def test_blocks(shape, block):
    kept = in_blocks(shape, block)
    assert sparsity_of(kept.astype(np.float32)) == {
        "zero_block": list(block),
        "zero_block_share": pytest.approx(1 - kept.mean()),
    }


def test_stray_zeros_do_not_hide_the_blocks():
    kept = in_blocks((64, 64), (4, 4))
    found = sparsity_of((kept & (np.random.default_rng(2).random(kept.shape) > 0.05)).astype(np.float32))
    assert found == {"zero_block": [4, 4], "zero_block_share": pytest.approx(1 - kept.mean())}


@pytest.mark.parametrize(
    "weight",
    [
        np.ones((8, 8)),
        np.zeros((8, 8)),
        np.zeros((0, 8)),
        np.arange(8) // 6,
        np.random.default_rng(3).random((64, 64)) < 0.5,
        np.random.default_rng(3).random((63, 126)) < 0.02,
    ],
    ids=["dense", "zeros", "empty", "vector", "unstructured", "unstructured and nearly empty"],
)
def test_no_pattern(weight):
    assert sparsity_of(weight.astype(np.float32)) == {}


def test_patterns_are_shown_and_saved(tmp_path):
    blocks = np.kron(np.eye(2), np.ones((4, 4))).astype(np.float32)
    pruned = two_of_four((8, 8), 1).astype(np.float32)
    model = proto_of("(float[1, 8] x) => (y) { h = MatMul(x, a) y = MatMul(h, b) }", a=blocks, b=pruned)
    onnx.save(model, tmp_path / "m.onnx")
    table = run("inspect", tmp_path / "m.onnx", "--weights", "-o", tmp_path / "r.json").stdout
    for shown in table, str(onnxscope.Report.load(tmp_path / "r.json")):
        assert "50.0% of 4×4 blocks are zero" in shown and "2:4 along axis 1" in shown
