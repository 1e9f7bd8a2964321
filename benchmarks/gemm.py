"""Float32 matrix products on one thread, as a share of this machine's measured peak, beside onnxruntime's."""

import json
import subprocess
from functools import partial
from pathlib import Path

import numpy as np

from harness import COMMAND, cached, print_setting, print_table
from runtime import in_turns, ours, relative_error, theirs

SIZES = [(1024, 1024, 1024), (128, 3072, 768), (128, 384, 384), (16, 3072, 768)]


def peak_gflops() -> float:
    report = json.loads(subprocess.check_output([str(COMMAND), "machine", "--format", "json"]))
    return next(peak["gflops_one_thread"] for peak in report["machine"]["peaks"] if peak["dtype"] == "float32")


def write_product(m: int, n: int, k: int, path: Path) -> None:
    import onnx

    header = '<ir_version: 9, opset_import: ["" : 18]>'
    model = onnx.parser.parse_model(f"{header} g (float[{m},{k}] a) => (float[{m},{n}] c) {{ c = MatMul(a, b) }}")
    weights = np.random.default_rng(0).standard_normal((k, n), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "b"))
    onnx.save(model, path)


def main() -> None:
    print_setting("onnxruntime")
    peak, rows = peak_gflops(), []
    for m, n, k in SIZES:
        path = cached(f"product_{m}x{n}x{k}.onnx", partial(write_product, m, n, k))
        feeds = {"a": np.random.default_rng(1).standard_normal((m, k), np.float32)}
        results = in_turns([ours, theirs], path, feeds, 1, 0.7)
        assert relative_error(*results) < 1e-5
        rates = [2e-9 * m * n * k / result.steady for result in results]
        rows.append([f"{m}, {n}, {k}", *(f"{rate:.1f} ({rate / peak:.0%})" for rate in rates)])
    print_table([f"M, N, K; the peak is {peak:.1f} GFLOP/s", "onnxscope, GFLOP/s", "onnxruntime, GFLOP/s"], rows)


if __name__ == "__main__":
    main()
