"""What no engine can spare a kernel or a model, and the type that it is done in. Worked out by hand, or by NumPy."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import onnxscope
from advice_support import MACHINE, kernels_of, traced, write_json, write_model
from support import data


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def only_kernel(folder, text, opset=18, **weights):
    model = write_model(folder / "m.onnx", text, opset, **weights)
    [kernel] = traced(folder, kernels_of(model), model)["kernels"]
    return kernel


@pytest.mark.parametrize("seed", range(12))
def test_products_with_padding_are_not_needed(tmp_path, seed):
    """Of ones, a convolution's outputs add up to the number of products that were not with padding."""
    random = np.random.default_rng(seed)
    operator = "ConvTranspose" if seed % 3 == 0 else "Conv"
    taps, strides, dilations = random.integers(1, 4, (3, 2)).tolist()
    attributes = f"strides = {strides}, dilations = {dilations}, pads = {random.integers(0, 4, 4).tolist()}"
    text = f"(float[1,2,7,9] x) => (y) {{ y = {operator}<{attributes}>(x, w) }}"
    kernel = only_kernel(tmp_path, text, w=ones(2, 2, *taps))
    [y] = ReferenceEvaluator(onnx.load(tmp_path / "m.onnx")).run(None, {"x": ones(1, 2, 7, 9)})
    assert kernel["needed_flops"] == 2 * y.sum() <= kernel["flops"]


@pytest.mark.parametrize(
    ("node", "read", "written"),
    [
        ("Gather(x, rows)", 2 * 400 + 16, 2 * 400),
        ("Slice(x, zero, two, zero)", 2 * 400 + 16, 2 * 400),
        ("Relu(x)", 40_000, 0),
        ("Transpose(x)", 40_000, 40_000),
        ("Flatten(x)", 0, 0),
        ("ScatterND(x, row, line)", 8 + 400, 0),
    ],
)
def test_only_the_bytes_that_must_move(tmp_path, node, read, written):
    integers = {"rows": [3, 5], "zero": [0], "two": [2], "row": [[1]]}
    weights = {name: np.array(value) for name, value in integers.items()} | {"line": ones(1, 100)}
    kernel = only_kernel(tmp_path, f"(float[100,100] x) => (y) {{ y = {node} }}", **weights)
    assert (kernel["read_bytes"], kernel["written_bytes"]) == (read, written)


def test_a_stride_skips_inputs_and_a_causal_mask_scores(tmp_path):
    strided = only_kernel(
        tmp_path, "(float[1,1,8,8] x) => (y) { y = Conv<strides = [2, 2]>(x, w) }", w=ones(1, 1, 1, 1)
    )
    assert strided["read_bytes"] == 4 * 4 * 4 + 4
    causal = only_kernel(tmp_path, "(float[1,1,10,4] x) => (y) { y = Attention<is_causal = 1>(x, x, x) }", 23)
    assert causal["needed_flops"] == 2 * np.tri(10).sum() * (4 + 4)


def test_a_view_is_not_charged_for_the_nodes_that_the_engine_folded_into_it(tmp_path):
    model = data("models/llama_attn_functions.onnx")
    report = onnxscope.profile(model, runs=1, warmup=0, machine=write_json(tmp_path / "machine.json", MACHINE))
    views = [kernel for kernel in report.kernels if kernel.op_type == "Reshape"]
    assert any(len(kernel.nodes) > 1 for kernel in views) and {kernel.bytes for kernel in views} == {0}


QUANTIZED = "q = QuantizeLinear(x, scale, zero) a = DequantizeLinear(q, scale, zero) b = DequantizeLinear(codes, scale)"


@pytest.mark.parametrize(
    ("nodes", "bound_us"),
    [
        ("y = MatMul(x, w)", 10),  # 2 MFLOP at 200 GFLOP/s
        (f"{QUANTIZED} y = MatMul(a, b)", 2.5),  # at the peak of int8
        ("a = MatMul(x, w) b = MatMul(x, w) y = Add(a, b)", 10),  # twins
        ("a = MatMul(w, w) y = MatMul(x, a)", 10),  # a constant
        ("a = MatMul(x, w) unused = MatMul(a, w) y = Relu(a)", 10),
        (
            "a = MatMul(x, w) s = ReduceMax<keepdims = 0>(a) c = Greater(s, scale) "
            "y = If(c) <then_branch = t () => (p) { p = MatMul(a, w) }, else_branch = e () => (r) { r = Relu(a) }>",
            10,
        ),
    ],
)
def test_the_bound_counts_what_every_engine_must_compute(tmp_path, nodes, bound_us):
    weights = {"w": ones(100, 100), "codes": ones(100, 100, dtype=np.int8), "scale": ones(), "zero": ones(dtype="u1")}
    model = write_model(tmp_path / "m.onnx", f"(float[100,100] x) => (y) {{ {nodes} }}", **weights)
    report = onnxscope.cost.analyze(model, machine=write_json(tmp_path / "machine.json", MACHINE))
    assert report.totals.latency_bound_us == pytest.approx(bound_us)


def test_the_bound_allows_for_winograd(tmp_path):
    model = write_model(tmp_path / "m.onnx", "(float[1,10,62,62] x) => (y) { y = Conv(x, w) }", w=ones(10, 10, 3, 3))
    report = onnxscope.cost.analyze(model, machine=write_json(tmp_path / "machine.json", MACHINE))
    assert report.totals.latency_bound_us == pytest.approx(2 * 100 * 64 * 10 * 10 / 200e3)  # 100 tiles of 64 products


def types_of_products(model, folder, engine="onnxruntime", **options):
    machine = write_json(folder / "machine.json", MACHINE)
    report = onnxscope.profile(model, engine=engine, runs=1, warmup=0, threads=1, machine=machine, **options)
    return {(kernel.op_type, kernel.dtype) for kernel in report.kernels if kernel.macs}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ("QLinearMatMul", "uint8")),
        ({"opt_level": "disable"}, ("MatMul", "float32")),
        ({"engine": "builtin"}, ("QLinearMatMul", "int8")),
    ],
)
def test_a_quantised_group_has_the_type_that_the_engine_chose(tmp_path, options, expected):
    text = f"(float[8,8] x) => (y) {{ {QUANTIZED} p = MatMul(a, b) y = QuantizeLinear(p, scale, zero) }}"
    text = text.replace("(codes, scale)", "(codes, scale, zero)")
    model = write_model(tmp_path / "m.onnx", text, codes=ones(8, 8, dtype="u1"), scale=ones(), zero=ones(dtype="u1"))
    assert types_of_products(model, tmp_path, **options) == {expected}


@pytest.mark.parametrize(("level", "dtype"), [(0, "float32"), (4, "int8")])
def test_block_quantised_products_by_their_accuracy_level(tmp_path, level, dtype):
    attributes = f"K = 32, N = 8, bits = 4, block_size = 32, accuracy_level = {level}"
    text = f"(float[1,32] x) => (float[1,8] y) {{ y = com.microsoft.MatMulNBits<{attributes}>(x, w, scales) }}"
    model = write_model(tmp_path / "m.onnx", text, w=ones(8, 1, 16, dtype="u1"), scales=ones(8))
    assert types_of_products(model, tmp_path) == {("MatMulNBits", dtype)}
    assert types_of_products(model, tmp_path, "builtin") == {("MatMulNBits", dtype)}


def test_float16_that_is_computed_in_float32(tmp_path):
    found = types_of_products(data("models/squeezenet_fp16_op7.onnx"), tmp_path, "builtin")
    assert {dtype for _, dtype in found} == {"float32"}
