"""From a file to its totals: cost.py [weights] [resnet] [nodes] [huge]. `resnet` needs `pip install onnx-tool`."""

import sys
from pathlib import Path

import numpy as np

from harness import COMMAND, cached, isolated, median_seconds, print_setting, print_table, whole_process
from onnxscope import cost
from onnxscope.onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper, save

Row = list[str]


def chain(nodes: list[NodeProto], shape: list[int], weights: list[TensorProto]) -> ModelProto:
    ends = [helper.make_tensor_value_info(f"t{i}", TensorProto.FLOAT, shape) for i in (0, len(nodes))]
    graph = helper.make_graph(nodes, "chain", ends[:1], ends[1:], weights)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])


def gemms(count: int) -> Path:
    """16 MiB each."""

    def make(path: Path) -> None:
        contents = numpy_helper.from_array(np.ones((2048, 2048), np.float32)).raw_data
        weights = [TensorProto(name=f"w{i}", dims=[2048, 2048], data_type=1, raw_data=contents) for i in range(count)]
        nodes = [helper.make_node("Gemm", [f"t{i}", f"w{i}"], [f"t{i + 1}"]) for i in range(count)]
        save(chain(nodes, [1, 2048], weights), path, save_as_external_data=count > 100)

    return cached(f"cost/gemms-{count}.onnx", make)


def unary_chain(count: int) -> Path:
    def make(path: Path) -> None:
        nodes = [NodeProto(op_type="Relu", name=f"n{i}", input=[f"t{i}"], output=[f"t{i + 1}"]) for i in range(count)]
        save(chain(nodes, [1, 64], []), path)

    return cached(f"cost/chain-{count}.onnx", make)


def time_ours(path: Path, repeats: int) -> float:
    return median_seconds(lambda: cost.analyze(path).totals, repeats)


def time_onnx_load(path: Path) -> float:
    import onnx

    return median_seconds(lambda: onnx.load(path), 3)


def time_onnx_inference(path: Path) -> float:
    import onnx

    model = onnx.load(path)
    return median_seconds(lambda: onnx.shape_inference.infer_shapes(model), 7)


def time_onnx_tool(path: Path) -> float:
    import onnx_tool

    def profile() -> None:
        graph = onnx_tool.Model(str(path)).graph
        graph.shape_infer(None)
        graph.profile()

    return median_seconds(profile, 3)


def compared(case: str, ours: float, peer: str, theirs: float, memory: str = "") -> Row:
    return [case, f"{ours * 1e3:.1f} ms", memory, peer, f"{theirs * 1e3:.0f} ms", f"{theirs / ours:.1f}×"]


def weights() -> list[Row]:
    ours = whole_process(COMMAND, "cost", gemms(40))
    theirs = isolated(time_onnx_load, gemms(40))
    return [compared("640 MiB, the whole process", ours.seconds, "`onnx.load`", theirs, f"{ours.peak_mb:.0f} MB")]


def resnet() -> list[Row]:
    from runtime_models import CLASSIFIERS

    path, _ = CLASSIFIERS["resnet50"]()
    return [compared("ResNet-50", isolated(time_ours, path, 21), "onnx-tool", isolated(time_onnx_tool, path))]


def nodes() -> list[Row]:
    usual, large = unary_chain(200_000), unary_chain(2_000_000)
    ours, tenfold = isolated(time_ours, usual, 7), isolated(time_ours, large, 3)
    return [
        compared("200,000 nodes", ours, "`onnx.shape_inference` alone", isolated(time_onnx_inference, usual)),
        [f"2,000,000 nodes ({tenfold / ours:.1f} times as long)", f"{tenfold * 1e3:.0f} ms", "", "", "", ""],
    ]


def huge() -> list[Row]:
    ours = whole_process(COMMAND, "cost", gemms(640))
    return [["10 GiB, the whole process", f"{ours.seconds * 1e3:.1f} ms", f"{ours.peak_mb:.0f} MB", "", "", ""]]


if __name__ == "__main__":
    cases = {case.__name__: case for case in (weights, resnet, nodes, huge)}
    print_setting("onnx")
    rows = [row for name in sys.argv[1:] or cases for row in cases[name]()]
    print_table(["Model", "onnxscope", "Its memory", "Peer", "The peer's time", "Times faster"], rows)
