"""Reading real onnxruntime traces of 100,000 and 1,000,000 events, beside json.load."""

import json
from functools import partial
from pathlib import Path

import harness

LAYERS = 66  # of three nodes, so that a run is 200 events


def write_trace(events: int, path: Path) -> None:
    import numpy as np
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    nodes, value = [], "x"
    for layer in range(LAYERS):
        for op, weights in (("MatMul", ["w"]), ("Add", ["b"]), ("Tanh", [])):
            name = f"/encoder/layer.{layer}/{op}"
            nodes.append(helper.make_node(op, [value, *weights], [f"{name}_output"], name=name))
            value = nodes[-1].output[0]
    weights = [numpy_helper.from_array(np.eye(32, dtype="f"), "w"), numpy_helper.from_array(np.ones(32, "f"), "b")]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 8, 32])] for name in ("x", value)]
    graph = helper.make_graph(nodes, "chain", *ends, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(path)
    options.intra_op_num_threads = 2
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    for _ in range((events - 2) // (len(nodes) + 2)):  # two events are the session's start-up
        session.run(None, {"x": np.ones((1, 8, 32), "f")})
    Path(session.end_profiling()).rename(path)


def trace_of(events: int) -> Path:
    return harness.cached(f"trace_{events}.json", partial(harness.isolated, write_trace, events))


def json_load(path: Path) -> harness.Usage:
    def load() -> object:
        with path.open() as file:
            return json.load(file)

    return harness.Usage(harness.median_seconds(load, 3), harness.peak_mb())


def dataframe(path: Path) -> harness.Usage:
    import pandas  # noqa: F401 (its import is not part of the time)

    from onnxscope import trace

    return harness.Usage(harness.median_seconds(lambda: trace.js_profile_to_dataframe(path), 3), harness.peak_mb())


def main() -> None:
    small, large = trace_of(100_000), trace_of(1_000_000)
    peer = harness.isolated(json_load, small)
    results = [
        ("`json.load`", small, peer),
        ("`onnxscope trace`, whole process", small, harness.whole_process(harness.COMMAND, "trace", small)),
        ("`js_profile_to_dataframe`", small, harness.isolated(dataframe, small)),
        ("`onnxscope trace`, whole process", large, harness.whole_process(harness.COMMAND, "trace", large, repeats=3)),
    ]
    harness.print_setting("onnxruntime", "pandas")
    harness.print_table(
        ["Reader", "Events", "File", "Time", "Peak memory", "Against `json.load`"],
        [
            [
                reader,
                "100,000" if path == small else "1,000,000",
                f"{path.stat().st_size / 1e6:.0f} MB",
                f"{usage.seconds:.3f} s",
                f"{usage.peak_mb:.0f} MB",
                f"{peer.seconds / usage.seconds:.1f}×" if path == small else "",
            ]
            for reader, path, usage in results
        ],
    )


if __name__ == "__main__":
    main()
