"""The published models agree with onnxruntime on random inputs."""

import json

import numpy as np
import onnx
import pytest

from runtime_support import assert_agree, reference, session_of
from support import data

CASES = {
    name: case
    for name, case in json.loads(data("models/cases.json").read_text()).items()
    if case["runs_in_onnxruntime"]
}


def random_input(name, given, rng):
    dtype = np.dtype(object if given["dtype"] == "string" else given["dtype"])
    if "values" in given:
        return np.array(given["values"], dtype)
    if dtype.kind == "f":
        return (rng.random(given["shape"]) * (255 if name == "inputImage" else 1)).astype(
            dtype
        )  # that one takes pixels
    if "mask" in name or "type" in name:
        return np.full(given["shape"], given["fill"], dtype)
    return rng.integers(0, 10, given["shape"]).astype(dtype)


def in_the_c_locale(path):
    """onnxruntime's StringNormalizer otherwise needs en_US.UTF-8 to be installed."""
    model = onnx.load(path)
    for node in model.graph.node:
        if node.op_type == "StringNormalizer":
            node.attribute.append(onnx.helper.make_attribute("locale", "C.UTF-8"))
    return model.SerializeToString()


@pytest.mark.parametrize("name", CASES)
def test_model_agrees_with_onnxruntime(name):
    path = data("models") / name
    rng = np.random.default_rng(0)
    feeds = {key: random_input(key, given, rng) for key, given in CASES[name]["inputs"].items()}
    expected = reference(in_the_c_locale(path), feeds)
    half = any(value.dtype == np.float16 for value in feeds.values())
    for threads, fuse in (1, True), (3, True), (2, False):
        assert_agree(session_of(path, threads, fuse=fuse).run(feeds), expected, 1e-2 if half else 2e-4)
