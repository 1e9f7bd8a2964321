"""Inferred shapes, against the onnx package's node cases and against what onnxruntime gives for published models."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

from node_cases import node_cases
from onnxscope import cost
from onnxscope._core.cost import operators
from onnxscope.onnx import checker, shape_inference, to_onnx
from support import data, model_cases, published_models, run

CASES = [case for case in node_cases() if b"ai.onnx.preview.training" not in case.model]

# Their outputs' sizes follow from the contents of an input, in a way that only running them tells.
DATA_DEPENDENT = {
    "NonMaxSuppression",
    "ImageDecoder",
    "StringNormalizer",
    "StringSplit",
    "Unique",
    "Compress",
    "NonZero",
}


def check_output(inferred, expected, exact):
    if not isinstance(expected, np.ndarray):
        assert inferred.dtype.startswith(("sequence", "optional"))
        return
    dtype = "string" if expected.dtype.kind in "OUS" else expected.dtype.name
    assert inferred.dtype in (dtype, f"optional<{dtype}>")
    if inferred.dtype != dtype or (inferred.shape is None and not exact):
        return
    assert len(inferred.shape) == expected.ndim
    for size, truth in zip(inferred.shape, expected.shape, strict=True):
        assert size == truth or (isinstance(size, str) and not exact)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node_case(case):
    model = onnx.load_from_string(case.model)
    inputs, outputs = case.data_sets[0]
    tensors = {info.name: inputs[info.name] for info in model.graph.input if info.type.HasField("tensor_type")}
    for info in [*model.graph.output, *model.graph.value_info]:
        info.ClearField("type")
    decided = len(tensors) == len(inputs) and not {node.op_type for node in model.graph.node} & DATA_DEPENDENT
    shapes = {name: array.shape for name, array in tensors.items()}
    for given, exact in (({"values": tensors}, decided), ({"shapes": shapes}, False)):
        report = cost.analyze(model, **given)
        for inferred in report.model.outputs:
            check_output(inferred, outputs[inferred.name], exact)
        assert not exact or report.totals.uncounted_nodes == 0


def test_checker_accepts_every_node_case():
    for case in CASES:
        checker.check_model(case.model, full_check=True)


def test_table_has_every_operator_version_of_the_installed_onnx():
    rows = {}
    for domain, name, *row in operators():
        rows.setdefault((domain, name), []).append(row)
    lacking = []
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain not in ("", "ai.onnx.ml"):
            continue
        serving = [
            row for row in rows.get((schema.domain, schema.name), []) if row[0] <= schema.since_version <= row[1]
        ]
        needed = (schema.min_input, schema.max_input), (schema.min_output, schema.max_output)
        if not serving or any(
            ours[0] > n[0] or ours[1] < n[1] for ours, n in zip(serving[-1][2:], needed, strict=True)
        ):
            lacking.append(f"{schema.name}-{schema.since_version}")
    assert lacking == []


def arrays_of(case):
    def array(spec):
        dtype = object if spec["dtype"] == "string" else spec["dtype"]
        return np.array(spec["values"], dtype) if "values" in spec else np.full(spec["shape"], spec["fill"], dtype)

    return {name: array(spec) for name, spec in case["inputs"].items()}


def given_inputs(case):
    arrays = arrays_of(case)
    return {
        "shapes": {name: array.shape for name, array in arrays.items()},
        "values": {name: arrays[name] for name, spec in case["inputs"].items() if "values" in spec},
    }


def top_level_outputs(report):
    return {output.name: output for node in report.nodes if node.parent is None for output in node.outputs}


@pytest.mark.parametrize("name", published_models())
def test_published_model(name):
    case = model_cases()[name]
    report = cost.analyze(data(f"models/{name}"), **given_inputs(case))
    assert report.totals.macs == case.get("macs", report.totals.macs)
    assert sum(node.macs or 0 for node in report.nodes) == report.totals.macs
    assert sum(node.params for node in report.nodes) == report.totals.params
    if not case["runs_in_onnxruntime"]:
        assert report.totals.macs > 0
        return
    assert report.totals.uncounted_nodes == 0
    inferred = top_level_outputs(report)
    may_be_open = name in ("freeyolo_nms_post.onnx", "skl_tfidf.onnx")
    for tensor, shape in json.loads(data("models/shapes.json").read_text())[name].items():
        assert len(inferred[tensor].shape) == len(shape), tensor
        for size, truth in zip(inferred[tensor].shape, shape, strict=True):
            assert size == truth or (may_be_open and isinstance(size, str)), tensor


@pytest.mark.parametrize("name", published_models())
def test_published_model_needs_no_options(name):
    assert cost.analyze(data(f"models/{name}")).totals.params >= 0
    assert cost.inspect(data(f"models/{name}"), weights=True).model.nodes > 0


def evaluated(formula, dims):
    for name in sorted(dims, key=len, reverse=True):
        formula = str(formula).replace(name, str(dims[name]))
    return eval(formula)


PADDLE = [f"p2o.DynamicDimension.{axis}" for axis in range(3)]
OTHER_SIZES = {
    "bert_toy.onnx": {"batch": 3, "max_seq_len_in_batch": 7},
    "bidi_lstm.onnx": {"batch": 3, "length": 5},
    "gpt2_past_fp32.onnx": {"batch_size": 3, "seq_len": 2, "past_seq_len": 9, "total_seq_len": 11},
    "keras_lstm_loop.onnx": {"unk__499": 3},
    "ppocr_cls.onnx": dict(zip(PADDLE, (3, 50, 101), strict=True)),
    "ppocr_v3_det.onnx": dict(zip(PADDLE, (2, 64, 96), strict=True)),
    "yunet_n_dynamic.onnx": {"batch": 2, "height": 96, "width": 64},
}


@pytest.mark.parametrize("name", OTHER_SIZES)
def test_formulas_hold_at_other_sizes(name):
    path, dims = data(f"models/{name}"), OTHER_SIZES[name]
    report = cost.analyze(path, symbolic=True, **given_inputs(model_cases()[name]))
    assert evaluated(report.totals.macs_formula, dims) == cost.analyze(path, dims).totals.macs

    formulas = {tensor: value.shape_formula for tensor, value in top_level_outputs(report).items() if value.shape}
    model = onnx.load(path)
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=tensor) for tensor in formulas)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    inputs = {
        x.name: np.ones([evaluated(size, dims) for size in x.shape_formula], x.dtype) for x in report.model.inputs
    }
    results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
    for (tensor, formula), result in zip(formulas.items(), results, strict=True):
        assert tuple(evaluated(size, dims) for size in formula) == result.shape, tensor


@pytest.mark.parametrize(
    "name",
    ["bert_toy.onnx", "silero_vad_v6.onnx", "keras_lstm_loop.onnx", "skl_random_forest.onnx", "mnist_ext/mnist.onnx"],
)
def test_onnx_accepts_saved_shapes(name, tmp_path):
    path = data(f"models/{name}")
    run("cost", path, "--save-shapes", tmp_path / "shaped.onnx")
    onnx.checker.check_model(tmp_path / "shaped.onnx", full_check=True)
    graph = onnx.load(tmp_path / "shaped.onnx").graph
    described = [info.name for info in [*graph.value_info, *graph.output]]
    assert {output for node in graph.node for output in node.output if output} <= set(described)
    once = shape_inference.infer_shapes(path)
    onnx.checker.check_model(to_onnx(once), full_check=True)
    assert shape_inference.infer_shapes(once).graph.value_info == once.graph.value_info
