"""`onnxscope convert`, read back by the onnx package."""

import subprocess

import numpy as np
import onnx
import pytest

from support import COMMAND, data, run


def arrays(path):
    return [onnx.numpy_helper.to_array(tensor).tobytes() for tensor in onnx.load(path).graph.initializer]


def test_a_plain_copy_has_the_same_bytes(tmp_path):
    source = data("models/yolox_nano.onnx")
    assert run("convert", source, tmp_path / "m.onnx").stderr == ""
    assert (tmp_path / "m.onnx").read_bytes() == onnx.load(source).SerializeToString()


@pytest.mark.parametrize("name", ["mnist_ext/mnist.onnx", "mnist_cntk_op7.onnx"])
def test_to_shards_in_place_then_to_text_and_back(tmp_path, name):
    source, model = data("models") / name, tmp_path / "m.onnx"
    run("convert", source, model)
    run("convert", model, model, "--alignment", "4KiB", "--shard-size", "5kB", "--size-threshold", 100)
    stored = onnx.load(model, load_external_data=False).graph.initializer
    places = [onnx.external_data_helper.ExternalDataInfo(tensor) for tensor in stored if tensor.external_data]
    assert {"m.onnx.data", "m.onnx.data.1"} <= {place.location for place in places}
    assert all(place.offset % 4096 == 0 for place in places)
    run("convert", model, tmp_path / "m.onnxtxt")
    run("convert", tmp_path / "m.onnxtxt", tmp_path / "back.onnx")
    assert arrays(source) == arrays(model) == arrays(tmp_path / "back.onnx")
    assert onnx.load(tmp_path / "back.onnx") == onnx.parser.parse_model((tmp_path / "m.onnxtxt").read_text())


def test_what_text_cannot_hold_is_named(tmp_path):
    onnx.save(onnx.ModelProto(ir_version=8, graph={"name": "g", "doc_string": "words"}), tmp_path / "m.onnx")
    assert "GraphProto.doc_string" in run("convert", tmp_path / "m.onnx", tmp_path / "m.onnxtxt").stderr


def test_mistakes(tmp_path):
    source, output = data("models/yolox_nano.onnx"), tmp_path / "m.onnx"
    assert "such as 4096" in run("convert", source, output, "--shard-size", "big", status=2).stderr
    assert "No such file" in run("convert", source, tmp_path / "absent/m.onnx", status=2).stderr
    assert "is missing" in run("convert", data("models/static_only/phi4_no_weights.onnx"), output, status=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_weights_pass_through_without_being_held(tmp_path):
    graph = onnx.GraphProto(name="g", initializer=[onnx.numpy_helper.from_array(np.zeros(128 << 20, np.uint8), "w")])
    onnx.save(onnx.helper.make_model(graph), tmp_path / "m.onnx")
    command = ["time", "-f", "%M", COMMAND, "convert", tmp_path / "m.onnx", tmp_path / "m.onnx", "--external-data"]
    peak_kib = int(subprocess.run(command, check=True, capture_output=True).stderr)
    assert (tmp_path / "m.onnx.data").stat().st_size == 128 << 20
    assert peak_kib < 100 << 10
