"""Single elementwise, layout, indexing and reduction operators, in the built-in runtime and in onnxruntime."""

import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from harness import isolated, print_setting, print_table
from runtime import Result, Runner, measure, ours, relative_error, theirs

SECONDS = 0.05

# What is measured, the shape of x, and the nodes that make y. `w` is a float vector as long as the last axis of x.
CASES = [
    ("Add, a row of 3", (1, 512, 512, 3), "y = Add(x, w)"),
    ("Mul, a row of 768", (1024, 768), "y = Mul(x, w)"),
    ("Less and Where", (1024, 768), "c = Less(x, w) y = Where(c, x, w)"),
    ("Sin", (1024, 768), "y = Sin(x)"),
    ("Mish", (1024, 768), "y = Mish(x)"),
    ("Cast to int32 and back", (1024, 768), "c = Cast<to=6>(x) y = Cast<to=1>(c)"),
    ("Transpose, NCHW to NHWC", (1, 64, 112, 112), "y = Transpose<perm=[0, 2, 3, 1]>(x)"),
    ("Transpose, NHWC to NCHW, 3 channels", (1, 512, 512, 3), "y = Transpose<perm=[0, 3, 1, 2]>(x)"),
    ("Transpose, attention heads", (1, 1024, 12, 64), "y = Transpose<perm=[0, 2, 1, 3]>(x)"),
    ("DepthToSpace", (1, 64, 112, 112), "y = DepthToSpace<blocksize=2>(x)"),
    ("Concat, last axis", (12, 1024, 32), "y = Concat<axis=2>(x, x)"),
    ("Slice, every other column", (12, 1024, 64), "y = Slice(x, zero, end, last, two)"),
    ("Pad, reflect", (1, 64, 112, 112), 'y = Pad<mode="reflect">(x, pads)'),
    ("Gather, last axis", (12, 1024, 64), "y = Gather<axis=2>(x, order)"),
    ("ReduceMean, last axis", (1024, 768), "y = ReduceMean(x, last)"),
    ("ReduceMax, first axis", (1024, 768), "y = ReduceMax(x, zero)"),
    ("ArgMax, channels", (1, 21, 192, 192), "y = ArgMax<axis=1>(x)"),
    ("TopK, 2 of 64", (4096, 64), "y, i = TopK(x, two)"),
    ("CumSum, first axis", (1024, 768), "axis = Squeeze(zero) y = CumSum(x, axis)"),
    ("DynamicQuantizeLinear", (1024, 768), "y, s, z = DynamicQuantizeLinear(x)"),
]


def model_of(shape: tuple[int, ...], nodes: str) -> bytes:
    header = f'<ir_version: 9, opset_import: ["" : 18]> g (float{list(shape)} x) => (float y)'
    model = onnx.parser.parse_model(f"{header} {{ {nodes} }}")
    model.graph.output[0].ClearField("type")
    constants = {"zero": [0], "two": [2], "last": [-1], "end": [2**62], "pads": [0, 0, 1, 1, 0, 0, 1, 1]}
    constants |= {"order": np.arange(64)[::-1], "w": np.linspace(-1, 1, shape[-1], dtype=np.float32)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.array(v), name) for name, v in constants.items())
    return model.SerializeToString()


def measure_all(engine: Callable[[], Callable[[Path, int], Runner]], threads: int) -> list[Result]:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for _, shape, nodes in CASES:
            path = Path(folder, f"{len(results)}.onnx")
            path.write_bytes(model_of(shape, nodes))
            feeds = {"x": 3 * np.random.default_rng(0).standard_normal(shape, np.float32)}
            results.append(measure(engine, path, feeds, threads, SECONDS))
    return results


def main() -> None:
    print_setting("onnxruntime")
    rows, means = [[title] for title, _, _ in CASES], ["**geometric mean**"]
    for threads in 1, 2:
        pairs = list(zip(*(isolated(measure_all, engine, threads) for engine in (ours, theirs)), strict=True))
        for row, (our, their) in zip(rows, pairs, strict=True):
            assert relative_error(our, their) < 1e-3, f"{row[0]} differs from onnxruntime"
            row += [f"{our.steady * 1e6:.0f} / {their.steady * 1e6:.0f}", f"{our.steady / their.steady:.2f}"]
        means += ["", f"**{statistics.geometric_mean(our.steady / their.steady for our, their in pairs):.2f}**"]
    print_table(["Ours / onnxruntime", "1 thread, µs", "Ratio", "2 threads, µs", "Ratio"], [*rows, means])


if __name__ == "__main__":
    main()
