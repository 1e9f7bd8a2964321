"""`onnxscope convert`, read back by the onnx package."""

import os
import subprocess
from pathlib import Path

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


def weighty_model():
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 21]> g (float[300] x) => (float[300] y) { y = Sum(x, a, b, c) }'
    )
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.full(300, ord(c), "f"), c) for c in "abc")
    return model


def contents_of_folder():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.fixture
def backup(tmp_path, monkeypatch):
    """Renamed, so that its weights are in m.onnx.data, m.onnx.data.1 and m.onnx.data.2."""
    monkeypatch.chdir(tmp_path)
    onnx.save(weighty_model(), "whole.onnx")
    run("convert", "whole.onnx", "m.onnx", "--shard-size", 1500)
    return Path("m.onnx").rename("backup.onnx")


@pytest.mark.parametrize(
    "line",
    [
        "{} convert backup.onnx m.onnx --external-data",
        "{} convert backup.onnx here/m.onnx --external-data",
        "{} convert backup.onnx m.onnx.data.2",
        "{} convert backup.onnx link-to-shard",
        "{} convert backup.onnx n.onnx --location m.onnx.data.1",
        "{} convert backup.onnx n.onnx --location backup.onnx",
        "{} convert whole.onnx n.onnx --location whole.onnx",
        "{} convert backup.onnx hard-link.onnx --location m.onnx.data",
        "{} convert backup.onnx - >> m.onnx.data",
        "{} convert - m.onnx --external-data < backup.onnx",
        "cat backup.onnx | {} convert - m.onnx --external-data",
        "{} cost backup.onnx --save-shapes m.onnx",
        "{} cost backup.onnx --save-shapes m.onnx.data.1",
    ],
)
def test_the_input_is_never_replaced_by_the_way(backup, line):
    os.symlink(".", "here"), os.symlink("m.onnx.data.1", "link-to-shard"), os.link(backup, "hard-link.onnx")
    before = contents_of_folder()
    result = subprocess.run(line.format(COMMAND), shell=True, capture_output=True, text=True)
    assert (result.returncode, contents_of_folder()) == (2, before) and "part of the input" in result.stderr


def test_weights_that_have_moved_are_spared_too(backup):
    for suffix in "", ".1", ".2":
        os.rename(f"m.onnx.data{suffix}", f"n.onnx.data{suffix}")
    error = run("convert", backup, "n.onnx", "--weights", "n.onnx.data", "--external-data", status=2).stderr
    assert "part of the input" in error


@pytest.mark.parametrize("name", ["backup.onnx", "./backup.onnx", "link.onnx"])
def test_in_place_is_a_plain_request(backup, name):
    os.symlink(backup, "link.onnx")
    run("convert", backup, name, "--location", "m.onnx.data", "--alignment", 4096)
    assert arrays(backup) == arrays("whole.onnx") and os.path.getsize("m.onnx.data") == 2 * 4096 + 1200


def test_the_output_is_checked_before_the_input_is_read(tmp_path):
    (tmp_path / "file").touch()
    for output, cause in ("absent/m.onnx", "in the folder"), (".", "Is a directory"), ("file/m", "Not a directory"):
        assert cause in run("convert", "unread.onnx", output, status=2, cwd=tmp_path).stderr


def test_standard_input_and_output(backup):
    def convert(*words, **options):
        return subprocess.check_output([COMMAND, "convert", *words], **options)

    binary = weighty_model().SerializeToString()
    assert convert("whole.onnx", "-") == convert("-", "-", input=binary) == binary
    text = convert("-", "-", "--text", input=binary)
    assert onnx.load_from_string(convert("-", "-", input=text)) == onnx.parser.parse_model(text.decode())
    with backup.open("rb") as file:
        assert onnx.load_from_string(convert("-", "-", stdin=file, cwd="/")) == onnx.load(backup)
    assert "needs a model file" in run("convert", backup, "-", "--external-data", status=2).stderr
    assert not os.path.exists("-")


@pytest.mark.parametrize(
    ("size", "shards"),
    [("2.4kB", 2), ("2.399 KB", 3), ("2.35KiB", 2), ("2.3k", 3), (".0036MB", 1), ("1.5GB", 1), ("2 GiB", 1)],
)
def test_sizes_with_fractions_and_spaces(backup, size, shards):
    run("convert", backup, "n.onnx", "--shard-size", size)
    assert len(list(Path().glob("n.onnx.data*"))) == shards


@pytest.mark.parametrize("size", ["1.5", "1.000", "1,5GB", "GB", "nan", "infGB", "1e30TB", "0.0001kB"])
def test_sizes_that_mean_nothing(size):
    assert "such as 4096" in run("convert", "a", "b", "--shard-size", size, status=2).stderr


def test_weights_pass_through_without_being_held(tmp_path):
    graph = onnx.GraphProto(name="g", initializer=[onnx.numpy_helper.from_array(np.zeros(128 << 20, np.uint8), "w")])
    onnx.save(onnx.helper.make_model(graph), tmp_path / "m.onnx")
    command = ["time", "-f", "%M", COMMAND, "convert", tmp_path / "m.onnx", tmp_path / "m.onnx", "--external-data"]
    peak_kib = int(subprocess.run(command, check=True, capture_output=True).stderr)
    assert (tmp_path / "m.onnx.data").stat().st_size == 128 << 20
    assert peak_kib < 100 << 10
