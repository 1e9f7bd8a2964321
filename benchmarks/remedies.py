"""The saving that a finding predicts, beside what its remedy gains. It needs `pip install sympy`."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
from onnxruntime.tools.onnx_model_utils import make_input_shape_fixed

import onnxscope
from harness import print_setting, print_table
from runtime_models import DATA, WORKLOADS

ROUNDS = 7

# Edits the model in place, and returns further arguments for `profile`.
Remedy = Callable[[onnx.ModelProto, onnxscope.Report], dict[str, Any]]


def fix_dimensions(model: onnx.ModelProto, report: onnxscope.Report) -> dict[str, Any]:
    for value in report.model.inputs:
        make_input_shape_fixed(model.graph, value.name, value.shape)
    return {}


def unsign_activations(model: onnx.ModelProto, _: onnxscope.Report) -> dict[str, Any]:
    unsigned = onnxscope.rewrite(model.SerializeToString(), passes=["unsign-activations"])
    model.ParseFromString(unsigned.SerializeToString())
    return {}


def use_the_other_engine(*_: object) -> dict[str, Any]:
    return {"engine": "builtin"}


def keep_one_layout(*_: object) -> dict[str, Any]:
    return {"opt_level": "extended"}


def fuse_attention(model: onnx.ModelProto, _: onnxscope.Report) -> dict[str, Any]:
    from onnxruntime.transformers import optimizer

    model.CopyFrom(optimizer.optimize_model(model, opt_level=0).model)
    return {}


CASES: list[tuple[str, dict[str, Any], str, Remedy]] = [
    ("cnn_qdq", {}, "quantized-in-float", unsign_activations),
    ("llama_dynamic", {}, "shape-arithmetic", fix_dimensions),
    ("gtcrn_stream", {}, "below-roof", use_the_other_engine),
    ("minilm", {"dims": {"sequence_length": 256}}, "unfused-attention", fuse_attention),
    ("ppocr_cls", {}, "layout-overhead", keep_one_layout),
]


def measure(name: str, inputs: dict[str, Any], kind: str, remedy: Remedy) -> list[str]:
    """Profiles the two in turns, and takes the best round of each: a busy machine only ever adds time."""
    original = WORKLOADS[name]()[0] if name in WORKLOADS else DATA / "models" / f"{name}.onnx"
    options = {"engine": "onnxruntime", "threads": 1, "runs": 10}
    predicted, before, after = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(ROUNDS):
            report = onnxscope.profile(original, **options, **inputs)
            savings = [finding.saving_us for finding in report.findings if finding.kind == kind]
            predicted += [sum(savings)] if savings and None not in savings else []  # a disturbed run predicts nothing
            before.append(report.latency.median_us)
            model = onnx.load(original)
            changes = remedy(model, report)
            onnx.save(model, mended := Path(folder) / original.name)
            shapes = {value.name: value.shape for value in report.model.inputs}
            after.append(onnxscope.profile(mended, **options | changes, shapes=shapes).latency.median_us)
    saving, old, new = map(min, (predicted, before, after))
    times = [f"{us / 1000:.3f} ms" for us in (old, new, saving, old - new)]
    return [name, f"`{kind}`", remedy.__name__.replace("_", " "), *times]


if __name__ == "__main__":
    print_setting("onnxruntime")
    header = ["Model", "Finding", "Remedy", "Before", "After", "Predicted saving", "Measured saving"]
    print_table(header, [measure(*case) for case in CASES])
