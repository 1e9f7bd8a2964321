"""Our MACs and parameters beside PyTorch's and onnx-tool's, with each difference in parameters accounted for.

Needs what torch_exports.py needs, and onnx-tool. It fails where a MAC count differs, or a parameter is unexplained.
"""

import math
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_tool
from huggingface_hub import hf_hub_download

from harness import isolated, print_setting, print_table
from onnxscope import cost
from torch_exports import EXPORTERS, MODELS, exported, torch_counts

VOICES = [
    ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
    ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
]


def onnx_tool_counts(path: Path, inputs: dict[str, Any]) -> list[str]:
    try:
        graph = onnx_tool.Model(str(path)).graph
        graph.graph_reorder_nodes()
        graph.shape_infer({name: np.ones(shape, dtype) for name, (shape, dtype) in inputs.items()})
        graph.profile()
    except Exception as error:
        return [f"fails ({type(error).__name__})", ""]
    return [f"{int(graph.macs[0]):,}", f"{int(graph.params):,}"]


def stored_sizes(path: Path) -> Counter[int]:
    """How many float tensors of each size the file holds, as the onnx package reads it."""
    graph = onnx.load(path).graph
    constants = [node.attribute[0].t for node in graph.node if node.op_type == "Constant"]
    tensors = [*graph.initializer, *constants]
    return Counter(math.prod(tensor.dims) for tensor in tensors if tensor.data_type == onnx.TensorProto.FLOAT)


def listed(sizes: Counter[int]) -> str:
    return ", ".join(f"{count} x {size:,}" for size, count in sorted(sizes.items(), reverse=True))


def main() -> int:
    print_setting("torch", "transformers", "timm", "onnx-tool")
    macs, parameters, exact = [], [], True
    for name in MODELS:
        torch = torch_counts(name)
        expected = Counter(math.prod(shape) for shape in torch["parameters"].values())
        for exporter in EXPORTERS:
            path = exported(name, exporter)
            ours = cost.analyze(path, shapes={key: shape for key, (shape, _) in torch["inputs"].items()}).totals
            tool_macs, tool_params = isolated(onnx_tool_counts, path, torch["inputs"])
            stored = isolated(stored_sizes, path)
            unexplained = ours.params - sum(stored.elements())
            exact &= ours.macs == torch["macs"] and unexplained == 0
            macs.append([name, exporter, f"{torch['macs']:,}", f"{ours.macs:,}", tool_macs])
            counts = [f"{sum(expected.elements()):,}", f"{ours.params:,}", tool_params]
            parameters.append(
                [name, exporter, *counts, listed(stored - expected), listed(expected - stored), unexplained]
            )
    common = ["Model", "Exporter", "PyTorch", "onnxscope", "onnx-tool"]
    print_table(common, macs)
    print()
    print_table([*common, "Only in the file", "Only in PyTorch", "Unexplained"], parameters)
    print()
    for repository, file in VOICES:
        uncounted = cost.analyze(hf_hub_download(repository, file)).totals.uncounted_nodes
        exact &= uncounted == 0
        print(f"{repository}: {uncounted} uncounted nodes")
    return 0 if exact else 1


if __name__ == "__main__":
    sys.exit(main())
