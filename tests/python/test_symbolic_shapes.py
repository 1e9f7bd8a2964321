"""Sizes that are computed from shapes come out as formulas, which hold at every size that onnxruntime is given."""

import itertools

import numpy as np
import onnx
import pytest

from onnxscope import cost
from runtime_support import reference

PRELUDE = """
    zero = Constant<value_ints=[0]>()   one = Constant<value_ints=[1]>()   two = Constant<value_ints=[2]>()
    four = Constant<value_ints=[4]>()   minus = Constant<value_ints=[-1]>()
    end = Constant<value_ints=[9223372036854775807]>()
    shape = Shape(x)   h = Gather(shape, zero)   w = Slice(shape, one, two)   fh = Cast<to=1>(h)
"""

# Each makes y, or a vector `s` that becomes its shape. The formulas are given where there is one plain way to put them.
CASES = {
    "sum": ("s = Add(h, w)", ["h + w"]),
    "product": ("s = ReduceProd(shape)", ["4*h*w"]),
    "size": ("n = Size(x) s = Unsqueeze(n, zero)", ["4*h*w"]),
    "reshape": ("t = Concat<axis=0>(zero, minus, two) y = Reshape(x, t)", ["h", "2*w", 2]),
    "reshape by shape": ("t = Concat<axis=0>(w, minus, h) y = Reshape(x, t)", ["w", 4, "h"]),
    "flatten": ("y = Flatten<axis=2>(x)", ["h*w", 4]),
    "slice to the end": ("y = Slice(x, one, end, one)", ["h", "w - 1", 4]),
    "slice the last": ("y = Slice(x, minus, end, zero)", [1, "w", 4]),
    "slice backwards": ("far = Neg(end) y = Slice(x, minus, far, zero, minus)", ["h", "w", 4]),
    "slice the tail": ("c = Concat<axis=0>(x, x) n = Neg(h) y = Slice(c, n, end, zero)", ["h", "w", 4]),
    "slice by steps": ("y = Slice(x, one, minus, zero, two)", None),
    "slice of either sign": ("d = Sub(w, h) y = Slice(x, d, end, zero)", None),
    "expand as PyTorch does": (
        "t = Concat<axis=0>(w, minus, minus, minus) e = Equal(t, minus) u = Where(e, one, t) y = Expand(x, u)",
        ["w", "h", "w", 4],
    ),
    "pad as PyTorch does": (
        "p = Concat<axis=0>(zero, zero, h, one, zero, zero) q = Concat<axis=0>(minus, two) r = Reshape(p, q)"
        " t = Transpose(r) u = Reshape(t, minus) y = Pad(x, u)",
        ["h", "h + w + 1", 4],
    ),
    "pad to a multiple": ("a = Mod(h, four) b = Sub(four, a) c = Mod(b, four) s = Add(h, c)", None),
    "tile": ("y = Tile(x, shape)", ["h**2", "w**2", 16]),
    "range": ("a = Squeeze(h) c = Add(h, w) b = Squeeze(c) d = Squeeze(one) y = Range(a, b, d)", ["w"]),
    "split": ("a, s, c = Split<num_outputs=3>(shape)", ["w"]),
    "scatter": ("i = Unsqueeze(two, zero) s = ScatterND(shape, i, h)", ["h", "w", "h"]),
    "truncation": ("a = Sub(h, w) b = Div(a, two) s = Abs(b)", None),
    "remainder": ("a = Sub(h, w) b = Mod<fmod=1>(a, four) s = Add(b, four)", None),
    "clip": ("a = Squeeze(two) b = Squeeze(four) s = Clip(h, a, b)", None),
    "through floats": ("r = Constant<value_float=1.5>() a = Mul(fh, r) b = Floor(a) s = Cast<to=7>(b)", None),
    "ceiling": ("r = Constant<value_float=3.0>() a = Div(fh, r) b = Ceil(a) s = Cast<to=7>(b)", None),
    "logic": ("a = Greater(h, zero) b = Less(h, w) c = Or(a, b) s = Where(c, w, h)", ["w"]),
    "sequence": ("q = SplitToSequence<axis=1>(x) n = SequenceLength(q) s = Unsqueeze(n, zero)", ["w"]),
    "stack": ("q = SplitToSequence<keepdims=0>(x) y = ConcatFromSequence<axis=2, new_axis=1>(q)", ["w", 4, "h"]),
}


def model_with(body):
    ending = "" if " y = " in f" {body}" else "y = ConstantOfShape(s)"
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["" : 18]> g (float[h, w, 4] x) => (float y) {{ {PRELUDE} {body} {ending} }}'
    )
    model.graph.output[0].ClearField("type")
    return model.SerializeToString()


def output_of(model):
    return cost.analyze(model, dims={"h": 6, "w": 9}, symbolic=True).to_dict()["nodes"][-1]["outputs"][0]


@pytest.mark.parametrize("name", CASES)
def test_formula(name):
    body, expected = CASES[name]
    model = model_with(body)
    formulas = output_of(model)["shape_formula"]
    assert expected is None or formulas == expected
    for h, w in itertools.product([1, 2, 3, 8, 11], [1, 4, 7]):
        actual = reference(model, {"x": np.zeros((h, w, 4), np.float32)})["y"].shape
        assert tuple(eval(str(formula), {"h": h, "w": w}) for formula in formulas) == actual, formulas


def test_a_comparison_that_the_sizes_decide_gives_a_number_and_no_formula():
    output = output_of(model_with("c = Less(h, w) s = Where(c, two, four)"))
    assert output["shape"] == [2]
    assert output["shape_formula"] == ["?"]
