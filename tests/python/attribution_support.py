"""Profiles a model with onnxruntime, and checks what onnxscope makes of the trace."""

import time
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from runtime_support import reference
from support import run_json

LEVELS = onnxruntime.GraphOptimizationLevel


@dataclass
class Profiled:
    model: Path
    feeds: dict
    trace: Path
    optimized: Path

    def report(self, *, exact):
        optimized = ["--optimized", self.optimized] if exact else []
        return run_json("trace", self.trace, "--model", self.model, *optimized)


def profiled(model, feeds, folder, level=LEVELS.ORT_ENABLE_ALL):
    """`model` is a path, or the bytes of a model."""
    folder.mkdir(exist_ok=True)
    if isinstance(model, bytes):
        (folder / "model.onnx").write_bytes(model)
        model = folder / "model.onnx"
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_profiling = True
    options.profile_file_prefix = str(folder / "trace")
    options.optimized_model_filepath = str(folder / "optimized.onnx")
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "optimized.data")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    start = time.monotonic()
    for run in range(20):  # enough for steady shares, where that is cheap
        if run < 2 or time.monotonic() - start < 0.1:
            session.run(None, feeds)
    return Profiled(model, feeds, Path(session.end_profiling()), folder / "optimized.onnx")


def in_the_c_locale(path):
    """onnxruntime's StringNormalizer otherwise needs en_US.UTF-8 to be installed."""
    model = onnx.load(path)
    for node in model.graph.node:
        if node.op_type == "StringNormalizer":
            node.attribute.append(onnx.helper.make_attribute("locale", "C.UTF-8"))
    return model.SerializeToString()


def share_placed(report):
    return sum(kernel["share"] for kernel in report["kernels"] if kernel["role"] != "unmatched")


def share_agreeing(exact, inferred):
    pairs = zip(exact["kernels"], inferred["kernels"], strict=True)
    return sum(a["share"] for a, b in pairs if (a["role"], a["nodes"]) == (b["role"], b["nodes"]))


def groups(report):
    """The operators of each kernel's nodes."""
    return sorted(" ".join(report["nodes"][i]["op_type"] for i in k["nodes"]) for k in report["kernels"] if k["nodes"])


def assert_nodes_placed_once(report):
    in_kernels = [node for kernel in report["kernels"] for node in kernel["nodes"]]
    removed = [node["id"] for node in report.get("removed_nodes", [])]
    assert sorted(in_kernels + removed) == list(range(len(report["nodes"])))


def tensors_of(path, names, feeds):
    """Those of the named tensors that the main graph computes."""
    model = onnx.load(path)
    wanted = {name for node in model.graph.node for name in node.output} & set(names)
    wanted -= {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(wanted))
    return reference(model.SerializeToString(), feeds)


def without_padding(tensor, like):
    """onnxruntime stores channels in blocks of 8 or 16, and pads the last. With AVX-512 the blocks may have an axis."""
    if tensor.size == like.size:
        return [tensor]
    if tensor.ndim == like.ndim + 1:
        tensor = tensor.reshape(len(tensor), -1, *like.shape[2:])
    batch, channels, height, width = tensor.shape
    blocked = (tensor.reshape(batch, -1, height, width, size) for size in (8, 16) if channels % size == 0)
    return [np.moveaxis(each, 4, 2).reshape(tensor.shape)[:, : like.shape[1]] for each in blocked]


def moments(tensor):
    """These do not depend on the order of the elements."""
    if tensor.dtype == object:
        tensor = np.array([zlib.crc32(text.encode()) for text in tensor.flat])
    values = np.clip(tensor.astype(np.float32, copy=False), -1e12, 1e12).ravel()
    means = np.array([values.sum(), np.abs(values).sum(), np.square(values).sum()], np.float64) / max(values.size, 1)
    return np.array([*means[:2], np.sqrt(means[2])])


def distance(optimized, original):
    expected = moments(original)
    error = min(np.abs(moments(each) - expected).max() for each in without_padding(optimized, original))
    return error / max(expected[-1], 1e-3)


def alias_distances(run, report, stride=1):
    """Runs both graphs, and compares each pair of tensors that the report says are the same."""
    pairs = [(a["optimized"], a["original"]) for kernel in report["kernels"] for a in kernel.get("aliases", [])][
        ::stride
    ]
    optimized = tensors_of(run.optimized, [name for name, _ in pairs], run.feeds)
    original = tensors_of(run.model, [name for _, name in pairs], run.feeds)
    return {
        (a, b): distance(optimized[a], original[b])
        for a, b in pairs
        if isinstance(optimized.get(a), np.ndarray) and b in original
    }
