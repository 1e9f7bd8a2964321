"""Each command's time and memory at a usual size and at ten times that, as a whole process."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cost import chain, unary_chain
from harness import COMMAND, cached, print_setting, print_table, whole_process
from onnxscope.onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper, save


def biases(count: int) -> Path:
    def make(path: Path) -> None:
        weights = [numpy_helper.from_array(np.full(300, i, np.float32), f"w{i}") for i in range(count)]
        nodes = [
            helper.make_node("Add", [f"t{i}", f"w{i}"], [f"t{i + 1}"], f"/block{i % 97}/n{i}") for i in range(count)
        ]
        save(chain(nodes, [1, 300], weights), path)

    return cached(f"growth/biases-{count}.onnx", make)


def model_file(name: str, count: int, build: Callable[[], ModelProto]) -> Path:
    return cached(f"growth/{name}-{count}.onnx", lambda path: save(build(), path))


def model_of(nodes: list[NodeProto], inputs: dict[str, list[int | str]], outputs: list[str]) -> ModelProto:
    given = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()]
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    graph = helper.make_graph(nodes, "growth", given, results)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])


def fan(count: int, summed: bool) -> Path:
    """Readers of one tensor, whose results are summed or are all outputs."""

    def build() -> ModelProto:
        names = [f"a{i}" for i in range(count)]
        nodes = [helper.make_node("Exp", ["x"], [name]) for name in names]
        total = [helper.make_node("Sum", names, ["y"])] if summed else []
        return model_of(nodes + total, {"x": [1, 8]}, ["y"] if summed else names)

    return model_file("consumers" if summed else "outputs", count, build)


def named_dimensions(count: int) -> Path:
    def build() -> ModelProto:
        inputs: dict[str, list[int | str]] = {f"x{i}": [f"n{i}", 8] for i in range(count)}
        return model_of([helper.make_node("Concat", list(inputs), ["y"], axis=0)], inputs, ["y"])

    return model_file("dimensions", count, build)


def concats(count: int) -> Path:
    """Each appends a new part. The runtime joins them in place, so its work should grow with the nodes alone."""

    def build() -> ModelProto:
        nodes = [helper.make_node("Exp", ["x"], ["t0"])]
        for i in range(count):
            nodes.append(helper.make_node("Neg", ["x"], [f"part{i}"]))
            nodes.append(helper.make_node("Concat", [f"t{i}", f"part{i}"], [f"t{i + 1}"], axis=0))
        return model_of(nodes, {"x": [1, 16]}, [f"t{count}"])

    return model_file("concats", count, build)


def calls(count: int) -> Path:
    """Of a function with one Relu. No node has a name."""

    def build() -> ModelProto:
        model = chain([helper.make_node("F", [f"t{i}"], [f"t{i + 1}"], domain="f") for i in range(count)], [1, 64], [])
        body = [helper.make_node("Relu", ["a"], ["b"])]
        model.functions.append(helper.make_function("f", "F", ["a"], ["b"], body, list(model.opset_import)))
        model.opset_import.add(domain="f", version=1)
        return model

    return model_file("calls", count, build)


def trace(kernels: int, runs: int, inlined: bool = False) -> Path:
    """Of unary_chain(kernels), or of calls(kernels), whose nodes onnxruntime numbers after the calls."""
    stem, first = ("Relu_", kernels) if inlined else ("n", 0)

    def event(category: str, name: str, start: int, duration: int, **arguments: object) -> str:
        fields = {"cat": category, "pid": 1, "tid": 1, "dur": duration, "ts": start, "ph": "X", "name": name}
        return json.dumps(fields | {"args": arguments})

    def make(path: Path) -> None:
        shapes = {"input_type_shape": [{"float": [1, 64]}], "output_type_shape": [{"float": [1, 64]}]}
        details = {"op_name": "Relu", "provider": "CPUExecutionProvider", **shapes}
        events = []
        for start in range(0, runs * (kernels + 1) * 10, (kernels + 1) * 10):
            events += [
                event("Node", f"{stem}{index}_kernel_time", start + 10 * i + 1, 5, node_index=str(index), **details)
                for i, index in enumerate(range(first, first + kernels))
            ]
            events.append(event("Session", "model_run", start, kernels * 10))
        path.write_text("[\n" + ",\n".join(events) + "\n]\n")

    return cached(f"growth/trace-{kernels}x{runs}{'-inlined' if inlined else ''}.json", make)


def cases(out: Path) -> list[tuple[str, int, Callable[[int], list[object]]]]:
    builtin, few = ["--engine", "builtin"], ["--runs", 3, "--warmup", 1]
    return [
        ("`cost` to HTML, nodes", 20_000, lambda n: ["cost", unary_chain(n), "-o", out / "a.html"]),
        ("`convert` to text, nodes", 20_000, lambda n: ["convert", unary_chain(n), out / "a.onnxtxt"]),
        ("`diff`, nodes", 20_000, lambda n: ["diff", unary_chain(n), biases(n)]),
        ("`profile`, nodes", 10_000, lambda n: ["profile", unary_chain(n), *builtin, *few]),
        ("`inspect --weights`, tensors", 10_000, lambda n: ["inspect", biases(n), "--weights"]),
        ("`convert` to external data, tensors", 10_000, lambda n: ["convert", biases(n), out / "a", "--external-data"]),
        ("`profile`, tensors", 10_000, lambda n: ["profile", biases(n), *builtin, *few]),
        ("`trace --model`, kernels", 10_000, lambda n: ["trace", trace(n, 3), "--model", unary_chain(n)]),
        ("`trace --model`, unnamed calls", 5_000, lambda n: ["trace", trace(n, 3, True), "--model", calls(n)]),
        ("`cost`, outputs", 5_000, lambda n: ["cost", fan(n, summed=False)]),
        ("`cost`, named dimensions", 5_000, lambda n: ["cost", named_dimensions(n)]),
        ("`profile`, consumers of one tensor", 5_000, lambda n: ["profile", fan(n, summed=True), *builtin, *few]),
        ("`profile`, chained Concats", 5_000, lambda n: ["profile", concats(n), *builtin, *few]),
        ("`trace`, runs", 10_000, lambda n: ["trace", trace(5, n)]),
        ("`profile`, runs", 10_000, lambda n: ["profile", unary_chain(5), *builtin, "--runs", n]),
    ]


def main() -> None:
    print_setting()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, count, arguments in cases(Path(folder)):
            usual, tenfold = (whole_process(COMMAND, *arguments(size), repeats=3) for size in (count, 10 * count))
            growth = [f"{large / small:.1f}×" for small, large in zip(usual, tenfold, strict=True)]
            rows.append([name, f"{count:,}", f"{usual.seconds * 1e3:.0f} ms, {usual.peak_mb:.0f} MB", *growth])
    print_table(["Command, and what grows", "From", "At that size", "Time at ten times", "Memory at ten times"], rows)


if __name__ == "__main__":
    main()
