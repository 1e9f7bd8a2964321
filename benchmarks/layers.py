"""Whether `compare --layers` names the node whose weight was spoiled: layers.py [TRIES]"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import onnxscope
import trained_models
from harness import print_setting, print_table

NOISE = 0.1  # of the weight's own root mean square


def spoil(model: onnx.ModelProto, random: np.random.Generator) -> int:
    """Adds noise to one weight that only one node reads, of any kind. Returns that node's position."""
    readers = [(name, position) for position, node in enumerate(model.graph.node) for name in node.input]
    names = [name for name, _ in readers]
    weights = [w for w in model.graph.initializer if w.data_type == 1 and w.dims and names.count(w.name) == 1]
    weight = weights[random.integers(len(weights))]
    array = numpy_helper.to_array(weight)
    noise = NOISE * np.sqrt(np.mean(array**2)) * random.standard_normal(array.shape)
    weight.CopyFrom(numpy_helper.from_array((array + noise).astype(np.float32), weight.name))
    return dict(readers)[weight.name]


def measure(name: str, path: Path, samples: Path, tries: int) -> list[object]:
    random, first, worst, seconds = np.random.default_rng(0), 0, 0, []
    for _ in range(tries):
        model = onnx.load(path)
        culprit = spoil(model, random)
        start = time.perf_counter()
        report = onnxscope.compare([path, model], data=min(samples.iterdir()), layers=True, threads=1, budget=0.01)
        seconds.append(time.perf_counter() - start)
        nodes = {position: row.node for position, row in enumerate(report.tensors)}
        first += nodes.get(report.layers.first_parting) == culprit
        worst += nodes.get(report.layers.worst) == culprit
        if nodes.get(report.layers.worst) != culprit:
            print(f"missed {model.graph.node[culprit].name}", file=sys.stderr)
    return [name, len(report.tensors), tries, worst, first, f"{statistics.median(seconds):.1f} s"]


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    print_setting("onnxruntime")
    rows = [
        measure("ResNet-18", trained_models.resnet18(), trained_models.photographs(), count),
        measure("MiniLM", trained_models.minilm(), trained_models.passages(), count),
    ]
    print_table(["Model", "Layers", "Tries", "Named as the worst", "Named as the first to part", "A try takes"], rows)
