"""What the runtime's tests share: small models from text, and onnxruntime as the oracle."""

import numpy as np
import onnx
import onnxruntime
import pytest

from onnxscope import runtime


def model_of(text, opset=18, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]> g {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(w), name) for name, w in weights.items())
    return model.SerializeToString()


def session_of(model, threads=1, **options):
    return runtime.RuntimeSession(model, runtime.RuntimeSessionOptions(runtime.RuntimeParameters(threads), **options))


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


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


def random_feeds(inputs):
    """For the inputs of one of the published models' cases."""
    rng = np.random.default_rng(0)
    return {name: random_input(name, given, rng) for name, given in inputs.items()}


def reference(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, feeds), strict=True))


def assert_agree(actual, expected, tolerance=1e-5):
    """Real numbers may differ by `tolerance` times the largest of their tensor."""
    assert list(actual) == list(expected)
    for name, value in expected.items():
        if isinstance(value, list):  # of maps
            assert actual[name] == [pytest.approx(item, abs=tolerance) for item in value]
            continue
        assert (actual[name].dtype, actual[name].shape) == (value.dtype, value.shape), name
        if value.dtype.kind == "f":
            scale = np.abs(value[np.isfinite(value)]).max(initial=1e-3)
            np.testing.assert_allclose(actual[name], value, rtol=0, atol=tolerance * float(scale), err_msg=name)
        else:
            np.testing.assert_array_equal(actual[name], value, err_msg=name)
