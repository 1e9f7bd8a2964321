"""Rewriting, beside onnxslim: rewrite.py [speed] [agreement] [large] [growth]. Needs `pip install onnxslim`.

Models that `--model NAME=PATH` names take the place of those from Hugging Face. SmolLM2 is only measured if it is named
so, as `smollm2`: it is built with onnxruntime-genai's model builder.
"""

import argparse
import json
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import onnxscope
from cost import chain, unary_chain
from growth import biases, concats, fan, model_file, model_of
from harness import CACHE, COMMAND, cached, print_setting, print_table, whole_process
from onnxscope.onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper
from runtime_models import DATA, Feeds, token_ids

Models = dict[str, Path]
Times = tuple[float, float]  # seconds from a file to a model, and on to a saved file

PUBLISHED = json.loads((DATA / "models/cases.json").read_text())
DOWNLOADS = {"minilm": "Xenova/all-MiniLM-L6-v2", "kokoro": "onnx-community/Kokoro-82M-v1.0-ONNX"}


def all_models(given: Models) -> Models:
    from huggingface_hub import hf_hub_download

    published = {name: DATA / "models" / name for name, case in PUBLISHED.items() if case["runs_in_onnxruntime"]}
    missing = {name: repository for name, repository in DOWNLOADS.items() if name not in given}
    return published | {name: Path(hf_hub_download(at, "onnx/model.onnx")) for name, at in missing.items()} | given


def timed(rewrite: Callable[[], Any], save: Callable[[Any, Path], None], target: Path) -> Times:
    target.unlink(missing_ok=True)
    start = time.perf_counter()
    model = rewrite()
    rewritten = time.perf_counter()
    save(model, target)
    return rewritten - start, time.perf_counter() - start


def ours(source: Path, target: Path) -> Times:
    return timed(lambda: onnxscope.rewrite(source), onnxscope.onnx.save, target)


def theirs(source: Path, target: Path) -> Times:
    import onnx
    import onnxslim

    return timed(lambda: onnxslim.slim(onnx.load(source)), onnx.save, target)


def count_nodes(path: Path) -> int:
    def count(nodes: Iterable[NodeProto]) -> int:
        return sum(1 + sum(count(attribute.g.node) for attribute in node.attribute) for node in nodes)

    model = onnxscope.onnx.load(path, load_external_data=False, no_copy=True)
    return count(model.graph.node) + sum(count(function.node) for function in model.functions)


def result_of(name: str, tool: Callable[[Path, Path], Times]) -> Path:
    return CACHE / "rewrite" / tool.__name__ / f"{name.replace('/', '_')}.onnx"


def speed(models: Models) -> None:
    """In turns. Each tool has a process of its own, which has imported it and run it once."""
    context = multiprocessing.get_context("spawn")
    rows, node_ratios, time_ratios = [], [], []
    with ProcessPoolExecutor(1, context) as first, ProcessPoolExecutor(1, context) as second:

        def turn(name: str) -> list[Times]:
            tools = (first, ours), (second, theirs)
            return [pool.submit(tool, models[name], result_of(name, tool)).result() for pool, tool in tools]

        for tool in ours, theirs:
            result_of("", tool).parent.mkdir(parents=True, exist_ok=True)
        turn(next(iter(models)))
        for name, path in models.items():
            own, other = np.median([turn(name) for _ in range(3 if name in PUBLISHED else 1)], axis=0)
            counts = [count_nodes(file) for file in (path, result_of(name, ours), result_of(name, theirs))]
            node_ratios.append(counts[1] / counts[2])
            time_ratios.append(other / own)
            times = [f"{own[0] * 1e3:.1f} ms", f"{other[0] * 1e3:,.0f} ms", *(f"{r:.0f}×" for r in time_ratios[-1])]
            rows.append([name.removesuffix(".onnx"), *(f"{count:,}" for count in counts), *times])
    speedups = [f"{statistics.geometric_mean(ratios):.0f}×" for ratios in zip(*time_ratios, strict=True)]
    nodes = f"{statistics.geometric_mean(node_ratios):.2f}"
    rows.append([f"geometric mean of {len(models)}", "", nodes, "1", "", "", *speedups])
    print_table(["Model", "Nodes", "Left", "By onnxslim", "Time", "onnxslim's", "Times faster", "With saving"], rows)


def feeds_for(name: str, session: Any) -> list[Feeds]:
    """The tests run the published models at a second size."""
    rng = np.random.default_rng(0)

    def made_up(given: dict[str, Any]) -> np.ndarray:
        dtype = np.dtype(object if given["dtype"] == "string" else given["dtype"])
        if "values" in given:
            return np.array(given["values"], dtype)
        return (rng.random(given["shape"]) if dtype.kind == "f" else np.full(given["shape"], given["fill"])).astype(
            dtype
        )

    def at_length(tokens: int) -> Feeds:
        ids = token_ids(tokens)
        if name == "kokoro":
            style = rng.normal(0, 0.1, (1, 256)).astype(np.float32)
            return {"input_ids": ids % 150, "style": style, "speed": np.ones(1, np.float32)}
        feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        pasts = [each for each in session.get_inputs() if each.name.startswith("past")]
        feeds |= {past.name: np.zeros((1, past.shape[1], 0, 64), np.float32) for past in pasts}
        return {each.name: feeds[each.name] for each in session.get_inputs()}

    if name in PUBLISHED:
        return [{key: made_up(given) for key, given in PUBLISHED[name]["inputs"].items()}]
    return [at_length(5), at_length(12)]


def error_between(expected: list[Any], actual: list[Any]) -> float:
    """The worst output's, in the Euclidean norm. Values that are no real numbers must be equal."""
    errors = [0.0]
    for a, b in zip(expected, actual, strict=True):
        if isinstance(a, np.ndarray) and a.dtype.kind == "f" and a.shape == b.shape:
            errors.append(float(np.linalg.norm((a - b).astype(float)) / max(np.linalg.norm(a.astype(float)), 1e-3)))
        elif not np.array_equal(a, b):
            errors.append(np.inf)
    return max(errors)


def agreement(models: Models) -> None:
    """Of the files that `speed` left, in onnxruntime without its own optimisations."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 4
    options.intra_op_num_threads = 1
    rows = []
    for name, path in models.items():
        original = onnxruntime.InferenceSession(path, options)
        runs = [(feeds, original.run(None, feeds)) for feeds in feeds_for(name, original)]
        rows.append([name.removesuffix(".onnx")])
        for tool in ours, theirs:
            try:
                session = onnxruntime.InferenceSession(result_of(name, tool), options)
                error = max(error_between(expected, session.run(None, feeds)) for feeds, expected in runs)
                rows[-1].append(f"{error:.1e}")
            except Exception as failure:  # onnxruntime's errors have no common base
                rows[-1].append(f"fails: {type(failure).__name__}")
    print_table(["Model", "Relative error", "onnxslim's"], rows)


def large_layers(path: Path) -> None:
    """320 layers of MatMul, Add and Identity. Their weights, of 16 MiB each, differ only in the first number."""
    size, weights, nodes = 16 << 20, [], []
    with path.with_suffix(".data").open("wb") as data:
        for i in range(320):
            data.seek(i * size)
            data.write(np.float32(i).tobytes())
            place = {"location": path.with_suffix(".data").name, "offset": i * size, "length": size}
            weights.append(TensorProto(name=f"w{i}", dims=[2048, 2048], data_type=1, data_location=1))
            for key, value in place.items():
                weights[-1].external_data.add(key=key, value=str(value))
            weights.append(numpy_helper.from_array(np.full(2048, i + 1, np.float32), f"b{i}"))
            for op_type, operands in ("MatMul", [f"w{i}"]), ("Add", [f"b{i}"]), ("Identity", []):
                nodes.append(helper.make_node(op_type, [f"t{len(nodes)}", *operands], [f"t{len(nodes) + 1}"]))
        data.truncate(320 * size)
    onnxscope.onnx.save(chain(nodes, [1, 2048], weights), path)


def large(_: Models) -> None:
    source = cached("rewrite/large.onnx", large_layers)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        target = Path(folder) / "large.onnx"
        usage = whole_process(COMMAND, "rewrite", source, target, repeats=1)
        written = sum(file.stat().st_size for file in Path(folder).iterdir()) / 2**30
        row = [
            f"{written:.1f} GiB",
            count_nodes(source),
            count_nodes(target),
            f"{usage.seconds:.1f} s",
            f"{usage.peak_mb:.0f} MB",
        ]
    print_table(["Written", "Nodes", "Left", "Time", "Peak memory"], [row])


def exported_blocks(count: int) -> Path:
    """Ten nodes each, as PyTorch exports them with an open batch, around a Reshape to computed sizes."""

    def build() -> ModelProto:
        nodes = []
        for i in range(count // 10):
            steps: list[tuple[str, list[str], str, dict[str, Any]]] = [
                ("Shape", [f"x{i}"], f"s{i}", {}),
                ("Constant", [], f"z{i}", {"value_int": 0}),
                ("Gather", [f"s{i}", f"z{i}"], f"g{i}", {}),
                ("Constant", [], f"a{i}", {"value_ints": [0]}),
                ("Unsqueeze", [f"g{i}", f"a{i}"], f"u{i}", {}),
                ("Constant", [], f"k{i}", {"value_ints": [2, 4]}),
                ("Concat", [f"u{i}", f"k{i}"], f"c{i}", {"axis": 0}),
                ("Reshape", [f"x{i}", f"c{i}"], f"r{i}", {}),
                ("Softmax", [f"r{i}"], f"p{i}", {}),
                ("Flatten", [f"p{i}"], f"x{i + 1}", {}),
            ]
            nodes += [helper.make_node(op, inputs, [out], **attributes) for op, inputs, out, attributes in steps]
        return model_of(nodes, {"x0": ["batch", 8]}, [f"x{count // 10}"])

    return model_file("exported", count, build)


def growth(_: Models) -> None:
    cases: dict[str, Callable[[int], Path]] = {
        "shape arithmetic in each block": exported_blocks,
        "a chain of no-ops": unary_chain,
        "a weight for each node": biases,
        "equal readers of one tensor": lambda count: fan(count, summed=True),
        "chained Concats": lambda count: concats(count // 2),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, make in cases.items():
            usual, tenfold = (
                whole_process(COMMAND, "rewrite", make(count), Path(folder) / "m.onnx", repeats=3)
                for count in (10_000, 100_000)
            )
            rows.append([name, f"{usual.seconds * 1e3:.0f} ms", f"{tenfold.seconds / usual.seconds:.1f}×"])
    print_table(["Graph", "10,000 nodes", "Time at ten times"], rows)


if __name__ == "__main__":
    all_cases = {case.__name__: case for case in (speed, agreement, large, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(all_cases))
    parser.add_argument("--model", action="append", default=[], metavar="NAME=PATH")
    arguments = parser.parse_args()
    named = {name: Path(path) for name, _, path in (text.partition("=") for text in arguments.model)}
    chosen = all_models(named) if {"speed", "agreement"}.intersection(arguments.cases) else {}
    print_setting("onnxslim", "onnxruntime")
    for case_name in arguments.cases:
        all_cases[case_name](chosen)
        print()
