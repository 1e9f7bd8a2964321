"""How well `onnxscope diff --fail-above 10%` tells a slowdown from noise.

A model is profiled again and again, each time in a new process, and each profile is compared with the one before. Then
one of its convolutions is made dearer, by a quarter of the whole model's work.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from harness import COMMAND, print_setting, print_table
from onnxscope import onnx

LAYERS, CHANNELS, SIZE = 8, 64, 56
PLANTED = "conv5"


def save_model(path: Path, slow: bool) -> Path:
    """Eight 3x3 convolutions. A 3x9 window does the work of three."""
    nodes, weights = [], []
    for layer in range(LAYERS):
        name = f"conv{layer}"
        width = 9 if slow and name == PLANTED else 3
        values = np.random.default_rng(layer).normal(0, 0.05, (CHANNELS, CHANNELS, 3, width)).astype(np.float32)
        weights.append(onnx.numpy_helper.from_array(values, f"w{layer}"))
        nodes.append(
            onnx.helper.make_node("Conv", [f"x{layer}", f"w{layer}"], [f"c{layer}"], name, pads=[1, width // 2] * 2)
        )
        nodes.append(onnx.helper.make_node("Relu", [f"c{layer}"], [f"x{layer + 1}"], f"relu{layer}"))
    ends = [
        onnx.helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, [1, CHANNELS, SIZE, SIZE])
        for i in (0, LAYERS)
    ]
    graph = onnx.helper.make_graph(nodes, "convolutions", ends[:1], ends[1:], weights)
    onnx.save(onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 18)]), path)
    return path


def profile(model: Path, report: Path, options: list[str]) -> Path:
    subprocess.run([COMMAND, "profile", model, "-o", report, *options], check=True, stdout=subprocess.DEVNULL)
    return report


def gate(before: Path, after: Path) -> tuple[bool, float, bool]:
    """Whether the gate failed, the change in latency, and whether the planted kernel heads the list as worse."""
    command = [COMMAND, "diff", before, after, "--fail-above", "10%", "--format", "json"]
    result = subprocess.run(command, capture_output=True, check=False)
    diff = json.loads(result.stdout)["diff"]
    first = diff["kernels"][0]
    return result.returncode == 1, diff["totals"][0]["change"], (first["name"], first["verdict"]) == (PLANTED, "worse")


def row(title: str, outcomes: list[tuple[bool, float, bool]]) -> list[object]:
    failed, changes, named = zip(*outcomes, strict=True)
    return [title, len(outcomes), sum(failed), sum(named), f"{min(changes):+.1%} to {max(changes):+.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--comparisons", type=int, default=20)
    parser.add_argument("--planted", type=int, default=5)
    parser.add_argument("--threads", default="1")
    parser.add_argument("--runs", default="50")
    arguments = parser.parse_args()
    options = ["--threads", arguments.threads, "--runs", arguments.runs]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model, slow = save_model(folder / "model.onnx", slow=False), save_model(folder / "slow.onnx", slow=True)
        before = profile(model, folder / "first.json", options)
        same, planted = [], []
        for index in range(arguments.comparisons):
            after = profile(model, folder / f"{index}.json", options)
            same.append(gate(before, after))
            if index < arguments.planted:
                planted.append(gate(after, profile(slow, folder / "slow.json", options)))
            before = after
    print_setting("onnxruntime")
    header = ["Compared with", "Comparisons", "Gate failed", f"{PLANTED} named first", "Change in latency"]
    print_table(header, [row("itself", same), row("25% more work", planted)])


if __name__ == "__main__":
    main()
