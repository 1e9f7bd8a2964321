"""Profiles five runs of a small model in onnxruntime, and draws where the time went.

Usage: python examples/plot_trace.py [FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from onnxscope import trace


def build_model(random: np.random.Generator) -> bytes:
    weights = {"w": random.standard_normal((512, 512), np.float32), "b": random.standard_normal(512, np.float32)}
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["x", "w"], ["product"], name="project"),
            helper.make_node("Add", ["product", "b"], ["sum"], name="shift"),
            helper.make_node("Relu", ["sum"], ["y"], name="activate"),
        ],
        "dense",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 512])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", 512])],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def profile_runs(model: bytes, x: np.ndarray, folder: Path) -> str:
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(folder / "dense")
    # Left on, the optimiser would fuse the three nodes into one kernel.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    for _ in range(5):
        session.run(None, {"x": x})
    return session.end_profiling()


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    profile = profile_runs(build_model(random), random.standard_normal((64, 512), np.float32), folder)

    events = trace.js_profile_to_dataframe(profile, first_it_out=True)
    kernels = events[events["event_name"] == "kernel_time"]
    print(kernels.pivot(index="iteration", columns="args_op_name", values="dur"))

    figure, axes = plt.subplot_mosaic("AB;CC", figsize=(10, 6), layout="constrained")
    trace.plot_ort_profile(events, axes["A"], axes["B"], title="five runs")
    trace.plot_ort_profile_timeline(events, axes["C"])
    figure.savefig(folder / "dense.png")
    print(f"wrote {profile} and {folder / 'dense.png'}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
