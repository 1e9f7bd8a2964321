"""Fusion changes no shape, refuses nothing that the plain nodes run, and keeps the rounding that a model asks for."""

import itertools

import numpy as np
import pytest

from onnxscope import InputError
from runtime_support import assert_agree, model_of, normal, reference, session_of


class Sketch:
    """Draws the operands of a pattern, in shapes that broadcast in odd ways."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.names = (f"t{i}" for i in itertools.count())
        self.weights, self.feeds = {}, {}

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def sizes(self, rank):
        return [self.pick(0, *[1, 2, 3, 5] * 8) for _ in range(rank)]

    def like(self, shape):
        """It broadcasts with `shape`, and now and then makes it grow."""
        if self.rng.random() < 0.15:
            return [self.pick(1, 1, 2)] * self.pick(0, 1) + [size if size != 1 else self.pick(1, 4) for size in shape]
        return [self.pick(size, size, 1) for size in shape][self.pick(0, self.rng.integers(len(shape) + 1)) :]

    def stored(self, array):
        self.weights[name := next(self.names)] = array
        return name

    def fed(self, shape, dtype=np.float32):
        self.feeds[name := next(self.names)] = (self.rng.integers(0, 3, shape) * self.rng.uniform(-2, 2)).astype(dtype)
        return name

    def weight(self, shape):
        return self.stored(self.rng.uniform(0.5, 2, shape).astype(np.float32))

    def operand(self, shape):
        return self.pick(self.weight, self.fed)(self.like(shape))

    def number(self, value):
        return self.stored(np.full([1] * self.pick(*[0] * 8, 1, 2, 4, 5), value, np.float32))

    def model(self, body):
        def declare(name, array):
            dims = ", ".join(self.pick(*[str(size)] * 4, f"{name}_{axis}") for axis, size in enumerate(array.shape))
            kind = {"f": "float", "b": "bool", "u": "uint8"}[array.dtype.kind]
            return f"{kind}[{dims}] {name}" if dims else f"{kind} {name}"

        inputs = ", ".join(itertools.starmap(declare, self.feeds.items()))
        return model_of(f"({inputs}) => (y) {{ {body} }}", **self.weights)


def epilogue(s, shape, channel_axis):
    """From c0 to y."""
    channels = [size if axis == channel_axis % len(shape) else 1 for axis, size in enumerate(shape)]
    steps = []
    for i in range(s.pick(1, 2, 3)):
        term = s.weight(s.like(s.pick(channels, channels, shape)))
        norm = ", ".join(s.weight(shape[1:2]) for _ in range(4))
        choices = [f"{op}(c{i}, {term})" for op in ("Add", "Sub", "Mul", "Div")] + [f"Mul({term}, c{i})"]
        steps.append(s.pick(*choices, f"BatchNormalization(c{i}, {norm})"))
    if s.pick(True, False):
        steps.append(f"Add(c{len(steps)}, {s.fed(s.pick(shape, s.like(shape)))})")
    steps.append(s.pick("Relu({})", "Tanh({})", f'Clip({{}}, "", {s.number(2)})').format(f"c{len(steps)}"))
    return " ".join(f"c{i + 1} = {step}" for i, step in enumerate(steps)) + f" y = Identity(c{len(steps)})"


def matmul(s):
    *rows, k, n = s.sizes(s.pick(2, 3, 4, 5))
    right = s.pick(s.weight, s.fed)([*s.pick([], s.like(rows[:-1])), k, n])
    return f"c0 = MatMul({s.fed([*rows, k])}, {right}) {epilogue(s, [*rows, n], -1)}"


def gemm(s):
    m, k, n = s.sizes(3)
    operands = f"{s.fed([m, k])}, {s.weight([k, n])}, {s.operand([m, n])}"
    return f"c0 = Gemm<beta = {s.pick(1.0, 0.5)}>({operands}) {epilogue(s, [m, n], 1)}"


def integer_matmul(s):
    *rows, k, n = s.sizes(s.pick(2, 3, 4))
    codes = s.stored(s.rng.integers(0, 4, (k, n), np.uint8))
    return f"""i = MatMulInteger({s.fed([*rows, k], np.uint8)}, {codes}) f = Cast<to = 1>(i)
        c0 = Mul(f, {s.operand([1, n])}) {epilogue(s, [*rows, n], -1)}"""


def convolution(s):
    batch, depth, filters, *image = s.sizes(s.pick(4, 5))
    before = [0, 0] + [s.pick(0, 1, 2) for _ in image]
    margins = s.stored(np.int64(before + [0] * len(before)))
    result = [batch, filters, *np.add(image, before[2:]).tolist()]
    op, pair = s.pick(("Conv", [filters, depth]), ("ConvTranspose", [depth, filters]))
    return f"""p = Pad({s.fed([batch, depth, *image])}, {margins}, {s.number(0)})
        c0 = {op}(p, {s.weight(pair + [1] * len(image))}, {s.weight([filters])}) {epilogue(s, result, 1)}"""


def channel_affine(s):
    shape = s.sizes(s.pick(4, 5))
    return f"c0 = Identity({s.fed(shape)}) {epilogue(s, shape, 1)}"


def activation(s):
    x, n = s.fed(s.sizes(s.pick(0, 1, 2, 4))), s.number
    return s.pick(
        f"a = Mul({x}, {n(1.7)}) g = Sigmoid(a) y = Mul({x}, g)",
        f"a = Add({x}, {n(3)}) g = Clip(a, {n(0)}, {n(6)}) p = Mul({x}, g) y = Div(p, {n(6)})",
        f"a = Div({x}, {n(2**0.5)}) e = Erf(a) g = Add({n(1)}, e) h = Mul(g, {n(0.5)}) y = Mul(h, {x})",
    )


def softmax(s):
    x = s.fed(s.sizes(rank := s.pick(1, 2, 3)))
    axis = s.rng.integers(rank)
    first, second = (s.stored(np.int64([axis - s.pick(0, rank)])) for _ in range(2))
    ending = s.pick("y = Div(e, t)", "l = Log(t) y = Sub(d, l)")
    return f"m = ReduceMax({x}, {first}) d = Sub({x}, m) e = Exp(d) t = ReduceSum(e, {second}) {ending}"


def normalization(s):
    x, last = s.fed(shape := s.sizes(s.pick(1, 2, 3))), s.stored(np.int64([-1]))
    centring = s.pick(f"m = ReduceMean({x}, {last}) d = Sub({x}, m)", f"d = Neg({x})")
    division = s.pick("n = Div(d, r)", f"i = Div({s.number(1)}, r) n = Mul(d, i)")
    return f"""{centring} p = Pow(d, {s.number(2)}) v = ReduceMean(p, {last}) e = Add(v, {s.number(0.5)}) r = Sqrt(e)
        {division} g = Mul(n, {s.weight(s.like(shape[-1:]))}) y = Add(g, {s.weight(s.like(shape[-1:]))})"""


def attention(s):
    batch, heads, queries, keys, depth, width = s.sizes(6)
    scores = [batch, heads, queries, keys]
    q, k, v = (
        s.fed([s.pick(batch, 1), s.pick(heads, 1), *matrix])
        for matrix in ([s.pick(queries, 1), depth], [s.pick(keys, 1), depth], [keys, width])
    )
    choice = s.pick("Identity(b)", f"Where({s.fed(s.like(scores), bool)}, b, {s.number(-9)})")
    ending = s.pick("Identity(o)", "Transpose<perm = [0, 2, 1, 3]>(o)")
    return f"""t = Transpose<perm = [0, 1, 3, 2]>({k}) a = MatMul({q}, t) b = Div(a, {s.number(2)}) c = {choice}
        d = Add({s.operand(scores)}, c) p = Softmax(d) o = MatMul(p, {v}) y = {ending}"""


@pytest.mark.parametrize(
    "pattern",
    [matmul, gemm, integer_matmul, convolution, channel_affine, activation, softmax, normalization, attention],
)
def test_fused_nodes_give_what_the_plain_ones_do(pattern):
    fusions = 0
    for seed in range(200):
        sketch = Sketch(seed)
        model = sketch.model(pattern(sketch))
        try:
            plain = session_of(model, fuse=False)
            expected = plain.run(sketch.feeds)
        except InputError:
            continue
        fused = session_of(model)
        fusions += len(fused.kernels) < len(plain.kernels)
        assert_agree(fused.run(sketch.feeds), expected, 1e-4)
    assert fusions >= 20


ROUNDERS = {
    "magic": np.float32(3 << 22),
    "half_magic": np.float32(3 << 21),
    "magics": np.full(4, 3 << 22, np.float32),
    "unit": np.eye(4, dtype=np.float32),
    "pixel": np.eye(4, dtype=np.float32).reshape(4, 4, 1, 1),
    "quarters": np.full(4, 0.25, np.float32),
    "flat": np.int64([-1, 4]),
    "one": np.float32(1),
    "tiny": np.float32(2**-26),
    "vast": np.float32(2**126),
    "scant": np.float32(2**-149),
}


@pytest.mark.parametrize(
    "body",
    [
        "a = Add(x, magic) y = Sub(a, magic)",
        "a = Add(x, magic) b = Sub(a, half_magic) y = Sub(b, half_magic)",
        "s = Mul(x, tiny) a = Add(s, one) y = Sub(a, one)",
        "s = Mul(x, scant) y = Mul(s, vast)",
        "p = MatMul(x, unit) a = Add(p, magic) y = Sub(a, magic)",
        "p = Conv(x, pixel, quarters) a = Add(p, magic) y = Sub(a, magic)",
        "p = Conv(x, pixel, magics) y = Sub(p, magic)",
        "f = Reshape(x, flat) p = Gemm(f, unit, magics) y = Sub(p, magic)",
        "a = Add(x, magic) m = Neg(magic) c = Add(a, m) g = Sigmoid(c) y = Mul(x, g)",
    ],
)
def test_rounding_that_a_model_asks_for_is_kept(body):
    model, feeds = model_of(f"(float[2, 4, 3, 4] x) => (y) {{ {body} }}", **ROUNDERS), {"x": 3 * normal(2, 4, 3, 4)}
    assert_agree(session_of(model).run(feeds), reference(model, feeds))


def test_padding_that_a_convolution_would_refuse_is_not_fused():
    model = model_of(
        "(float[1, 1, 1, 1] x) => (y) { p = Pad(x, margins) y = Conv<strides = [2100, 2100]>(p, w) }",
        margins=np.int64([0, 0, 0, 0, 0, 0, 2200, 2200]),
        w=normal(1, 1, 2, 2),
    )
    feeds = {"x": normal(1, 1, 1, 1)}
    assert_agree(session_of(model).run(feeds), reference(model, feeds))
