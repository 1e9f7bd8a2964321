"""What the tests of counts share: small models from text, and one value's shape."""

import numpy as np
import onnx

from onnxscope import cost

DOMAINS = '"" : 21, "my" : 1, "com.microsoft" : 1'
FUNCTION = f'<domain: "my", opset_import: [{DOMAINS}]>'


def proto_of(text, **weights):
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{DOMAINS}]> g {text}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    for output in model.graph.output:
        if not output.type.WhichOneof("value"):
            output.ClearField("type")
    return model


def model_of(text, **weights):
    return proto_of(text, **weights).SerializeToString()


def ones(*shape):
    return np.ones(shape, np.float32)


def shape_of(model, name="y", **options):
    nodes = cost.analyze(model, **options).to_dict()["nodes"]
    return next(value["shape"] for node in nodes for value in node["outputs"] if value["name"] == name)


def warning_kinds(report):
    return [warning.kind for warning in report.warnings]
