"""Findings on published models: the saving that each predicts, beside what its remedy gains."""

import os
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime.tools.onnx_model_utils import make_input_shape_fixed

import onnxscope
from harness import print_setting, print_table

MODELS = Path(os.environ.get("ONNXSCOPE_TEST_DATA", Path(__file__).resolve().parents[2] / "shared")) / "models"
ROUNDS = 3

# Edits the model in place, and returns further arguments for `profile`.
Remedy = Callable[[onnx.ModelProto, onnxscope.Report], dict[str, Any]]


def use_float32(model: onnx.ModelProto, _: onnxscope.Report) -> dict[str, Any]:
    graph = model.graph
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT16:
            widened = onnx.numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(onnx.numpy_helper.from_array(widened, tensor.name))
    for info in [*graph.input, *graph.output, *graph.value_info]:
        if info.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16:
            info.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return {}


def fix_dimensions(model: onnx.ModelProto, report: onnxscope.Report) -> dict[str, Any]:
    for value in report.model.inputs:
        make_input_shape_fixed(model.graph, value.name, value.shape)
    return {}


def dequantize_once(*_: object) -> dict[str, Any]:
    return {"session_options": {"session.disable_quant_qdq": 1}}


def keep_one_layout(*_: object) -> dict[str, Any]:
    return {"opt_level": "extended"}


CASES: list[tuple[str, dict[str, Any], str, Remedy]] = [
    ("cnn_qdq", {}, "weights-dequantized", dequantize_once),
    ("llama_dynamic", {}, "shape-arithmetic", fix_dimensions),
    ("ppocr_cls", {}, "layout-overhead", keep_one_layout),
    ("qwen35_gqa", {}, "float16-emulated", use_float32),
]


def measure(name: str, inputs: dict[str, Any], kind: str, remedy: Remedy) -> list[str]:
    """Profiles the two in turns, and takes the median of the rounds."""
    original = MODELS / f"{name}.onnx"
    options = {"engine": "onnxruntime", "threads": 1, "runs": 60}
    predicted, before, after = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(ROUNDS):
            report = onnxscope.profile(original, **options, **inputs)
            predicted += [finding.saving_us for finding in report.findings if finding.kind == kind]
            before.append(report.latency.median_us)
            model = onnx.load(original)
            changes = remedy(model, report)
            onnx.save(model, mended := Path(folder) / original.name)
            shapes = {value.name: value.shape for value in report.model.inputs}
            after.append(onnxscope.profile(mended, **options, **changes, shapes=shapes).latency.median_us)
    saving, old, new = map(statistics.median, (predicted, before, after))
    times = [f"{us / 1000:.3f} ms" for us in (old, new, saving, old - new)]
    return [name, f"`{kind}`", remedy.__name__.replace("_", " "), *times]


if __name__ == "__main__":
    print_setting("onnxruntime")
    header = ["Model", "Finding", "Remedy", "Before", "After", "Predicted saving", "Measured saving"]
    print_table(header, [measure(*case) for case in CASES])
