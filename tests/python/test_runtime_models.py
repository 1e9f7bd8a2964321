"""The published models agree with onnxruntime on random inputs."""

import json

import numpy as np
import onnx
import pytest

from onnxscope import UnsupportedError
from runtime_support import assert_agree, random_feeds, reference, session_of
from support import data

CASES = {
    name: case
    for name, case in json.loads(data("models/cases.json").read_text()).items()
    if case["runs_in_onnxruntime"]
}
REFUSED = {"skl_tfidf.onnx": "Tokenizer"}


def with_unsigned_filters(path):
    """The same arithmetic. On AVX2, onnxruntime's products of uint8 and int8 saturate, unlike those of two uint8."""
    model = onnx.load(path)
    shifted = {node.input[i] for node in model.graph.node if node.op_type == "QLinearConv" for i in (3, 5)}
    for tensor in model.graph.initializer:
        if tensor.name in shifted and tensor.data_type == onnx.TensorProto.INT8:
            codes = onnx.numpy_helper.to_array(tensor).astype(np.int32) + 128
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.asarray(codes, np.uint8), tensor.name))
    return model.SerializeToString()


@pytest.mark.parametrize("name", CASES)
def test_model_agrees_with_onnxruntime(name):
    path = data("models") / name
    if name in REFUSED:
        with pytest.raises(UnsupportedError, match=REFUSED[name]):
            session_of(path)
        return
    feeds = random_feeds(CASES[name]["inputs"])
    expected = reference(with_unsigned_filters(path), feeds)
    half = any(value.dtype == np.float16 for value in feeds.values())
    for threads, fuse in (1, True), (3, True), (2, False):
        assert_agree(session_of(path, threads, fuse=fuse).run(feeds), expected, 1e-2 if half else 2e-4)
