"""Saves and loads a 5 GiB model, as one file and with external data, and checks every byte. Needs 11 GiB of memory."""

import tempfile
import time
from pathlib import Path

import numpy as np

from harness import CACHE, print_setting, print_table
from onnxscope import onnx

# The first is past what 32 bits can count, and puts the second at such an offset.
TENSOR_BYTES = (9 << 29, 1 << 29)


def large_model() -> onnx.ModelProto:
    model = onnx.helper.make_model(onnx.GraphProto(name="large"))
    for index, size in enumerate(TENSOR_BYTES):
        array = np.arange(index, index + size // 8)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, f"w{index}"))
    return model


def round_trip(model: onnx.ModelProto, **options: bool) -> list[str]:
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        path = Path(folder) / "large.onnx"
        start = time.perf_counter()
        onnx.save(model, path, **options)
        saved = time.perf_counter()
        loaded = onnx.load(path)
        seconds = [saved - start, time.perf_counter() - saved]
        for copy in (loaded, onnx.load(path, no_copy=True)):
            for tensor in copy.graph.initializer:
                tensor.ClearField("data_location")
            if copy != model:
                raise SystemExit("the model came back changed")
    return [f"{value:.1f} s" for value in seconds]


def main() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    print_setting()
    model = large_model()
    rows = [
        ["one file", *round_trip(model, allow_large=True)],
        ["external data", *round_trip(model, save_as_external_data=True)],
    ]
    print_table(["5 GiB as", "save", "load"], rows)


if __name__ == "__main__":
    main()
