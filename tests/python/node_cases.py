"""The onnx package's node cases. Making them is slow, so they are kept on disk for each version of onnx."""

import functools
import os
import pickle
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx


class NodeCase(NamedTuple):
    """A value is an array, a list of values (a sequence), or None (an empty optional)."""

    name: str
    model: bytes
    default_domain: bool  # the model imports no other domain
    data_sets: list[tuple[dict, dict]]  # inputs and expected outputs, by name
    rtol: float
    atol: float


def _plain(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if value is None else np.asarray(value)


def _by_name(declared, values):
    return {info.name: _plain(value) for info, value in zip(declared, values, strict=False)}


def _collect():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    return [
        NodeCase(
            case.name,
            case.model.SerializeToString(),
            all(opset.domain in ("", "ai.onnx") for opset in case.model.opset_import),
            [(_by_name(case.model.graph.input, x), _by_name(case.model.graph.output, y)) for x, y in case.data_sets],
            case.rtol,
            case.atol,
        )
        for case in cases
    ]


@functools.cache
def node_cases():
    folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "onnxscope-tests"
    path = folder / f"node-cases-onnx-{onnx.__version__}-numpy-{np.__version__}.pickle"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(pickle.dumps(_collect()))
        partial.replace(path)
    return pickle.loads(path.read_bytes())
