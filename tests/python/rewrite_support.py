"""What the tests of rewriting share: everything that must hold of any rewritten model."""

import numpy as np
import onnx

import onnxscope
from runtime_support import assert_agree, reference


def model_of(text, opset=18, ir_version=10, imports="", **weights):
    model = onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["" : {opset}{imports}]> g {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(w), name) for name, w in weights.items())
    return model


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def op_types(model):
    return " ".join(node.op_type for node in nodes_of(model.graph))


def passes_checker(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def rewritten(model, **options):
    """Rewrites it, and checks what needs no engine: it is as valid as it was, and a second run changes nothing."""
    once = onnxscope.rewrite(model.SerializeToString(), **options).SerializeToString()
    lasting = {key: options[key] for key in ("passes", "skip", "inline") if key in options}
    result = onnx.load_from_string(once)
    again = onnxscope.rewrite(once, **lasting).SerializeToString()
    if again != once:
        assert onnx.printer.to_text(onnx.load_from_string(again)) == onnx.printer.to_text(result)
    assert again == once
    if passes_checker(model):
        onnx.checker.check_model(result, full_check=True)
    assert result.opset_import[: len(model.opset_import)] == list(model.opset_import)
    return result


def assert_same_results(model, result, *all_feeds, tolerance=1e-5):
    for feeds in all_feeds:
        assert_agree(
            reference(result.SerializeToString(), feeds), reference(model.SerializeToString(), feeds), tolerance
        )


def outputs_in_onnxruntime(model, feeds):
    """Or the error, for a model that need not run."""
    try:
        return reference(model, feeds)
    except Exception as error:  # onnxruntime's errors have no common base
        return error
