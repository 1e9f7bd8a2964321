"""The published models and the onnx package's node cases give in onnxruntime what they gave before."""

import json

import numpy as np
import onnx
import pytest

import onnxscope
from node_cases import node_cases
from rewrite_support import assert_same_results, nodes_of, outputs_in_onnxruntime, rewritten
from runtime_support import random_feeds, reference
from support import data

ALL_CASES = json.loads(data("models/cases.json").read_text())
CASES = {name: case["inputs"] for name, case in ALL_CASES.items() if case["runs_in_onnxruntime"]}
# These take frames of two lengths only, one for each sampling rate.
OTHER_SIZES = {"input": {"shape": [2, 288]}, "sr": {"values": 8000}}


def at_other_sizes(name, model):
    """With each open size doubled. None where there is no such size."""
    declared = {info.name: info.type.tensor_type.shape.dim for info in model.graph.input}
    inputs = {}
    takes_one_sequence = any(node.op_type == "GroupQueryAttention" for node in model.graph.node)
    for key, given in CASES[name].items():
        shape = [
            size * (1 if dim.dim_value > 0 else 2) for size, dim in zip(given["shape"], declared[key], strict=True)
        ]
        if takes_one_sequence:
            shape[0] = 1
        inputs[key] = given | {"shape": shape}
        if "values" in given:
            inputs[key]["values"] = np.resize(given["values"], shape).tolist()
        if name.startswith("silero"):
            inputs[key] |= OTHER_SIZES.get(key, {})
    return inputs if inputs != CASES[name] else None


def tolerance_for(feeds):
    return 1e-2 if any(value.dtype == np.float16 for value in feeds.values()) else 5e-4


@pytest.mark.parametrize("name", CASES)
def test_model_agrees_at_two_sizes(name):
    model = onnx.load(data("models") / name)
    result = rewritten(model)
    stored = {tensor.name for tensor in model.graph.initializer}
    assert list(result.graph.input) == [info for info in model.graph.input if info.name not in stored]
    assert result.metadata_props == model.metadata_props
    assert len(list(nodes_of(result.graph))) <= len(list(nodes_of(model.graph)))
    feeds = [random_feeds(inputs) for inputs in (CASES[name], at_other_sizes(name, model)) if inputs]
    assert_same_results(model, result, *feeds, tolerance=tolerance_for(feeds[0]))


@pytest.mark.parametrize("name", [name for name in CASES if "candy" not in name])
def test_model_agrees_with_its_sizes_fixed_and_its_functions_inlined(name):
    model = onnx.load(data("models") / name)
    feeds = random_feeds(CASES[name])
    result = rewritten(model, shapes={key: value.shape for key, value in feeds.items()}, inline=True)
    assert not result.functions
    for info in result.graph.input:
        assert tuple(dim.dim_value for dim in info.type.tensor_type.shape.dim) == feeds[info.name].shape
    assert_same_results(model, result, feeds, tolerance=tolerance_for(feeds))


@pytest.mark.parametrize("name", [name for name in ALL_CASES if name not in CASES])
def test_model_that_cannot_run_is_rewritten_all_the_same(name):
    once = onnxscope.rewrite(data("models") / name)
    assert onnxscope.rewrite(once) == once
    assert [o.name for o in once.graph.output] == [
        o.name for o in onnx.load(data("models") / name, load_external_data=False).graph.output
    ]


def assert_same_value(actual, expected, case):
    if expected is None or isinstance(expected, list):
        assert len(actual or []) == len(expected or [])
        for item, expected_item in zip(actual or [], expected or [], strict=True):
            assert_same_value(item, expected_item, case)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
    elif expected.dtype == np.float16:  # folding rounds each step to float16, and onnxruntime only the last
        largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-3 * largest)
    else:
        np.testing.assert_allclose(actual, expected, case.rtol, max(case.atol, 1e-6))


def with_stored_inputs(model, inputs):
    """Those that are tensors become initializers, so that folding acts."""
    tensors = {name: value for name, value in inputs.items() if isinstance(value, np.ndarray)}
    plain = {info.name for info in model.graph.input if info.type.HasField("tensor_type")}.intersection(tensors)
    result = onnx.ModelProto()
    result.CopyFrom(model)
    del result.graph.input[:]
    result.graph.input.extend(info for info in model.graph.input if info.name not in plain)
    result.graph.initializer.extend(onnx.numpy_helper.from_array(tensors[name], name) for name in sorted(plain))
    result.ir_version = max(result.ir_version, 4)
    return result, {name: value for name, value in inputs.items() if name not in plain}


RANDOM = {"Bernoulli", "RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike", "Multinomial"}


@pytest.mark.parametrize("case", node_cases(), ids=lambda case: case.name)
def test_node_case(case):
    given = onnx.load_from_string(case.model)
    inputs, documented = case.data_sets[0]
    random = RANDOM.intersection(node.op_type for node in given.graph.node)
    for model, feeds in (given, inputs), with_stored_inputs(given, inputs):
        result = rewritten(model)
        assert [info.name for info in result.graph.output] == [info.name for info in model.graph.output]
        assert random <= {node.op_type for node in result.graph.node}
        if result.graph.node == model.graph.node and result.graph.output == model.graph.output:
            continue
        expected = outputs_in_onnxruntime(model.SerializeToString(), feeds)
        if isinstance(expected, Exception):
            continue
        for name, actual in reference(result.SerializeToString(), feeds).items():
            if random:
                assert (actual.dtype, actual.shape) == (expected[name].dtype, expected[name].shape)
                continue
            try:
                assert_same_value(actual, expected[name], case)
            except AssertionError:
                # Where onnxruntime departs from the standard, a folded value follows the standard.
                assert not result.graph.node
                assert_same_value(actual, documented[name], case)
