"""Operators on the small planes and short rows that real models have, each alone, beside onnxruntime on one thread."""

import tempfile
from pathlib import Path

import numpy as np
import onnx

from harness import print_setting, print_table
from runtime import ours, seconds_of, theirs
from runtime_models import normal

ROUNDS, RUNS = 15, 20

# What is measured, the shapes of x and of the weights w, and the node that makes y.
CASES = [
    ("Depthwise 5×5 on 1×1 planes", (8, 576, 1, 1), (576, 1, 5, 5), "Conv<group=576, pads=[2, 2, 2, 2]>(x, w)"),
    ("Depthwise 3×3 on 7×7 planes", (1, 960, 7, 7), (960, 1, 3, 3), "Conv<group=960, pads=[1, 1, 1, 1]>(x, w)"),
    ("Sign", (1, 64, 56, 56), (1,), "Sign(x)"),
    (
        "ConvTranspose 5×5, stride 2",
        (1, 64, 32, 32),
        (64, 32, 5, 5),
        "ConvTranspose<strides=[2, 2], pads=[2, 2, 1, 1]>(x, w)",
    ),
    ("Conv 1×11 on lines of 21", (1, 64, 16, 21), (64, 64, 1, 11), "Conv<pads=[0, 5, 0, 5]>(x, w)"),
    ("Conv 5×5 on 22×22", (1, 32, 22, 22), (32, 32, 5, 5), "Conv<pads=[2, 2, 2, 2]>(x, w)"),
    ("AveragePool 4×4, stride 4", (1, 64, 56, 56), (1,), "AveragePool<kernel_shape=[4, 4], strides=[4, 4]>(x)"),
    ("Conv 7×7, stride 2, the stem", (1, 3, 224, 224), (64, 3, 7, 7), "Conv<strides=[2, 2], pads=[3, 3, 3, 3]>(x, w)"),
    ("Conv 3×3, dilated", (1, 64, 28, 28), (64, 64, 3, 3), "Conv<dilations=[2, 2], pads=[2, 2, 2, 2]>(x, w)"),
    ("Conv 1×1 on 7×7", (1, 512, 7, 7), (2048, 512, 1, 1), "Conv(x, w)"),
    ("Softmax on rows of 2", (1, 4420, 2), (1,), "Softmax(x)"),
    ("Softmax on rows of 17", (1, 8400, 17), (1,), "Softmax(x)"),
]


def write_model(path: Path, shape: tuple[int, ...], weights: tuple[int, ...], node: str) -> None:
    header = f'<ir_version: 9, opset_import: ["" : 18]> g (float{list(shape)} x) => (float[] y)'
    model = onnx.parser.parse_model(f"{header} {{ y = {node} }}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(normal(*weights), "w"))
    onnx.save(model, path)


def measure(path: Path, shape: tuple[int, ...]) -> list[str]:
    feeds, runners = {"x": normal(*shape, seed=1)}, [engine()(path, 1) for engine in (ours, theirs)]
    found, expected = (run(feeds)[0] for run in runners)
    assert np.linalg.norm(found - expected) < 1e-5 * np.linalg.norm(expected)
    times = [[np.median([seconds_of(run, feeds) for _ in range(RUNS)]) for run in runners] for _ in range(ROUNDS)]
    our, their = sorted(times, key=lambda pair: pair[0] / pair[1])[ROUNDS // 2]
    return [f"{our * 1e6:,.0f} µs", f"{their * 1e6:,.0f} µs", f"{our / their:.2f}"]


if __name__ == "__main__":
    print_setting("onnxruntime")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for title, x, w, text in CASES:
            write_model(file := Path(folder, f"{len(rows)}.onnx"), x, w, text)
            rows.append([title, "×".join(map(str, x)), *measure(file, x)])
    print_table(["Operator", "Input", "Ours", "onnxruntime", "Ratio"], rows)
