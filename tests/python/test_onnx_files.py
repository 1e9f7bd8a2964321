"""Loading and saving: external data, what a crash leaves, and files that are no models."""

import copy
import io
import os
import pickle
import random
import shutil
import signal
import stat
import subprocess
import sys
import time
import warnings
import zipfile

import numpy as np
import onnx as reference
import onnxruntime
import pytest
from google.protobuf.message import DecodeError

from onnxscope import InputError, UnsupportedError, onnx
from onnxscope.onnx import external_data_helper as edh
from onnxscope.onnx import helper, numpy_helper
from support import data


def make_model(value=1.0, sizes=(30_000, 20_001, 2)):
    """Sums its weights, the last of which is too small to go in a data file. A Constant node holds one more."""
    tensors = [numpy_helper.from_array(np.full(size, value, np.float32), f"w{i}") for i, size in enumerate(sizes)]
    nodes = [
        helper.make_node("Constant", [], ["c"], value=numpy_helper.from_array(np.zeros(1000, np.float32))),
        helper.make_node("Concat", ["c", *(tensor.name for tensor in tensors)], ["all"], axis=0),
        helper.make_node("ReduceSum", ["all"], ["y"]),
    ]
    graph = helper.make_graph(nodes, "g", [], [helper.make_tensor_value_info("y", 1, [1])], tensors)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 18)])


def weights(model):
    return [tensor.raw_data for tensor in model.graph.initializer]


def references(path):
    tensors = filter(edh.uses_external_data, onnx.load(path, load_external_data=False).graph.initializer)
    return [(info.location, info.offset) for info in map(edh.ExternalDataInfo, tensors)]


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def path(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out/m.onnx"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"save_as_external_data": True, "location": "w.bin"},
        {"save_as_external_data": True, "location": "w.bin", "convert_attribute": True, "size_threshold": 0},
        {"save_as_external_data": True, "all_tensors_to_one_file": False},
    ],
)
def test_the_files_are_those_that_the_onnx_package_writes(path, tmp_path, options):
    model = make_model()
    before = model.SerializeToString()
    onnx.save(model, path, **options)
    assert model.SerializeToString() == before
    theirs = tmp_path / "theirs"
    theirs.mkdir()
    reference.save(onnx.to_onnx(model), theirs / "m.onnx", **options)
    assert names(path.parent) == names(theirs)
    assert all((theirs / name).read_bytes() == (path.parent / name).read_bytes() for name in names(theirs))
    assert onnx.load(path).SerializeToString() == reference.load(path).SerializeToString()


def test_shards_and_alignment_run_in_onnxruntime(path):
    model = make_model(sizes=(30_000, 1000, 1001, 1000, 2))
    onnx.save(model, path, location="w", alignment=4096, max_external_file_size=10_000)
    assert references(path) == [("w", 0), ("w.1", 0), ("w.1", 4096), ("w.2", 0)]
    assert onnxruntime.InferenceSession(path).run(None, {})[0] == 33_003
    for name in ("w", "w.1", "w.2"):
        (path.parent / name).rename(path.parent / f"moved-{name}")
    assert weights(onnx.load(path, location="moved-w")) == weights(model)
    with pytest.raises(InputError, match="power of two"):
        onnx.save(model, path, location="w", alignment=3)


@pytest.mark.parametrize(
    ("location", "stored"),
    [("w.bin", "w.bin"), ("out/w.bin", "w.bin"), ("{}/out/w.bin", "w.bin"), ("sub/w.bin", "sub/w.bin")],
)
def test_what_a_location_means(path, tmp_path, monkeypatch, location, stored):
    monkeypatch.chdir(tmp_path)
    location = location.format(tmp_path)
    onnx.save(make_model(), "out/m.onnx", location=location)
    assert (references(path)[0], names(path.parent)) == ((stored, 0), ["m.onnx", stored])
    assert weights(onnx.load("out/m.onnx", location=location)) == weights(make_model())


@pytest.mark.parametrize("location", ["../w.bin", "{}/w.bin", "m.onnx", "away/w.bin"])
def test_saving_keeps_data_in_the_folder(path, tmp_path, location):
    (path.parent / "away").symlink_to(tmp_path)
    with pytest.raises(InputError, match=r"outside the model's folder|own file"):
        onnx.save(make_model(), path, location=location.format(tmp_path))
    assert names(tmp_path) == []


def test_weights_may_be_loaded_from_anywhere_on_request(path, tmp_path):
    onnx.save(make_model(), path, location="w.bin")
    (path.parent / "w.bin").rename(tmp_path / "elsewhere")
    with pytest.raises(FileNotFoundError, match=r"tensor 'w0'.*w\.bin, is missing"):
        onnx.load(path)
    assert weights(onnx.load(path, location=tmp_path / "elsewhere")) == weights(make_model())


def test_file_objects(path):
    model, stream = make_model(), io.BytesIO()
    onnx.save(model, stream)
    assert onnx.load(io.BytesIO(stream.getvalue())) == model
    with pytest.raises(InputError, match="needs a model file"):
        onnx.save(model, stream, save_as_external_data=True)
    with path.open("wb") as file:
        onnx.save(model, file, save_as_external_data=True)
    with path.open("rb") as file:
        assert weights(onnx.load(file)) == weights(model)
    onnx.save_tensor(model.graph.initializer[0], path)
    assert onnx.load_tensor(path) == model.graph.initializer[0]


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_one_large_tensor_is_shared_among_threads(path, threads):
    model = make_model()
    model.graph.initializer[0].raw_data = random.Random(0).randbytes(13_000_001)
    for location in (None, "w.bin"):
        onnx.save(model, path, location=location, num_threads=threads, durable=threads == 2)
        assert weights(onnx.load(path, num_threads=threads)) == weights(model)
    assert (
        model.SerializeToString(onnx.SerializeOptions(num_threads=threads)) == onnx.to_onnx(model).SerializeToString()
    )


@pytest.mark.parametrize("location", [None, "w.bin"])
def test_a_loaded_model_does_not_depend_on_its_files(path, location):
    onnx.save(make_model(), path, location=location)
    model = onnx.load(path)
    for file in path.parent.iterdir():
        file.write_bytes(b"")
    assert weights(model) == weights(make_model())


@pytest.mark.parametrize("location", [None, "w.bin"])
def test_saving_over_mapped_files_keeps_them_and_their_permissions(path, location):
    onnx.save(make_model(), path, location=location)
    files = list(path.parent.iterdir())
    for file in files:
        file.chmod(0o660)
    mapped = onnx.load(path, no_copy=True)
    mapped.graph.initializer.reverse()
    onnx.save(mapped, path, location=location)
    assert weights(mapped) == weights(onnx.load(path)) == weights(make_model())[::-1]
    assert [stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()] == [0o660] * len(files)
    assert location is None or (path.parent / location).stat().st_size == 4 * 50_001


def test_tensors_that_were_not_loaded_survive_the_replacement_of_their_file(path):
    onnx.save(make_model(), path, location="w.bin")
    model = onnx.load(path, load_external_data=False)
    assert numpy_helper.to_array(model.graph.initializer[1], path.parent).sum() == 20_001
    model.graph.initializer.insert(0, numpy_helper.from_array(np.zeros(500), "new"))
    onnx.save(model, path, location="w.bin")
    assert weights(onnx.load(path)) == [bytes(4000), *weights(make_model())]


def test_links_to_a_model_are_followed_and_links_to_data_replaced(path, tmp_path):
    (tmp_path / "other").write_text("mine")
    path.symlink_to("real.onnx")
    (path.parent / "w.bin").symlink_to(tmp_path / "other")
    onnx.save(make_model(), path, location="w.bin")
    assert path.is_symlink() and (tmp_path / "other").read_text() == "mine"
    assert weights(onnx.load(path.parent / "real.onnx")) == weights(make_model())


def test_more_data_files_than_are_kept_open(path):
    model = make_model(sizes=[300] * 100)
    model.graph.initializer[0].name = "../escape"
    for _ in range(2):
        onnx.save(model, path, save_as_external_data=True, all_tensors_to_one_file=False)
    assert len(names(path.parent.parent)) == len(names(path.parent)) == 101
    assert weights(onnx.load(path, no_copy=True)) == weights(model)


def merged(model):
    empty = onnx.ModelProto()
    empty.MergeFrom(model)
    return empty


def reassigned(model):
    for tensor in model.graph.initializer:
        tensor.raw_data = tensor.raw_data
    return model


@pytest.mark.parametrize(
    "journey",
    [
        lambda model: model,
        copy.copy,
        copy.deepcopy,
        merged,
        reassigned,
        onnx.to_onnx,
        onnx.shape_inference.infer_shapes,
        lambda model: model.SerializeToString(),
        lambda model: pickle.loads(pickle.dumps(model)),
        lambda model: onnx.from_onnx(onnx.to_onnx(model)),
        lambda model: helper.make_model(onnx.GraphProto.FromString(model.graph.SerializeToString())),
    ],
)
@pytest.mark.parametrize("options", [{}, {"location": "w.bin", "size_threshold": 0}, {"format": "onnxtxt"}])
def test_skipped_weights_cannot_be_saved_by_mistake(path, journey, options):
    onnx.save(make_model(), path)
    model = onnx.load(path, skip_raw_data=True)
    assert [len(raw) for raw in weights(model)] == [0, 0, 8]
    with pytest.raises(InputError, match="'w0' would be lost"):
        onnx.save(journey(model), path, **options)
    assert onnx.load(path) == make_model()


def test_skipped_weights_that_are_filled_again_leave_no_trace(path):
    original = make_model()
    onnx.save(original, path)
    model = onnx.load(path, skip_raw_data=True)
    for tensor, raw in zip(model.graph.initializer, weights(original), strict=True):
        tensor.raw_data = raw
    model.graph.node[0].attribute[0].t.raw_data = bytes(4000)
    onnx.save(model, path)
    assert path.read_bytes() == original.SerializeToString()


@pytest.mark.parametrize("options", [{"load_external_data": False}, {"skip_raw_data": True}])
def test_weights_that_are_left_behind_are_warned_of(path, tmp_path, options):
    onnx.save(make_model(), path, location="w.bin")
    model, elsewhere = onnx.load(path, **options), tmp_path / "m.onnx"
    del model.graph.node[0]
    with pytest.warns(UserWarning, match=r"'w0'.*w\.bin, which is missing"):
        onnx.save(pickle.loads(pickle.dumps(model)), elsewhere)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for other, cause in (make_model(sizes=[300]), "too short"), (make_model(2.0), "other weights"):
            onnx.save(other, elsewhere, location="w.bin")
            with pytest.raises(UserWarning, match=cause):
                onnx.save(model, elsewhere)
            assert weights(onnx.load(elsewhere)) == weights(other)
        shutil.copy(path.parent / "w.bin", tmp_path)
        for place in elsewhere, path.with_name("beside.onnx"), path:
            onnx.save(model, place)
            assert weights(reference.load(place)) == weights(make_model())
        onnx.save(make_model(2.0), path, location="w.bin")
        with pytest.raises(UserWarning, match="changed since"):
            onnx.save(model, path)
        with pytest.raises(UserWarning, match="changed since"):
            edh.load_external_data_for_model(model, path.parent)
        edh.load_external_data_for_model(model, tmp_path)
        assert weights(model) == weights(make_model())


def test_external_data_helper(path):
    model = make_model()
    edh.convert_model_to_external_data(model, location="w.bin")
    onnx.save(model, path)
    assert references(path) == [("w.bin", 0), ("w.bin", 120_000)]
    (path.parent / "w.bin").unlink()
    edh.write_external_data_tensors(model, path.parent)
    assert model == onnx.load(path, load_external_data=False)
    edh.load_external_data_for_model(model, path.parent)
    assert model == onnx.load(path)
    edh.convert_model_to_external_data(model, all_tensors_to_one_file=False)
    assert edh.ExternalDataInfo(model.graph.initializer[0]).location == "w0"
    edh.convert_model_from_external_data(model)
    assert model == onnx.load(path)


def test_two_gibibytes_need_asking_for(path):
    model = make_model()
    tensor = onnx.TensorProto(raw_data=bytes(1 << 24))
    model.graph.initializer.extend([tensor] * 129)
    assert model.ByteSize() > 2**31
    for write in (model.SerializeToString, lambda: onnx.save(model, path)):
        with pytest.raises(InputError, match=r"save_as_external_data=True.*allow_large=True"):
            write()


def saver(path, script):
    """Runs `script` in a process that has the two versions of a model as `models`."""
    versions = [make_model(1.0, (30_000, 20_001)), make_model(2.0, (40_000, 300, 25_000))]
    (path.parent.parent / "models").write_bytes(pickle.dumps(versions))
    onnx.save(versions[0], path, location="w.bin")
    prelude = "import pickle\nfrom onnxscope import onnx\nmodels = pickle.load(open('../models', 'rb'))\n"
    process = subprocess.Popen([sys.executable, "-c", prelude + script], cwd=path.parent, stdout=subprocess.PIPE)
    return process, [weights(version) for version in versions]


def test_at_any_moment_of_saving_there_is_one_whole_model(path):
    script = """
print(flush=True)
while True:
    for model in models:
        onnx.save(model, "m.onnx", location="w.bin", max_external_file_size=162_000)
"""
    process, versions = saver(path, script)
    rng, seen = random.Random(0), set()
    with process:
        try:
            process.stdout.readline()
            # A stopped process leaves what a killed one would, and can be stopped again.
            for moment in range(20_000):
                time.sleep(rng.random() / 1000)
                process.send_signal(signal.SIGSTOP)
                assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
                seen.add((versions.index(weights(onnx.load(path))), references(path)[0][0] == "w.bin"))
                process.send_signal(signal.SIGCONT)
                if moment >= 300 and len(seen) == 4:
                    break
        finally:
            process.kill()
    assert len(seen) == 4, "each version should have been met under its interim and its final names"


def test_a_full_disk_leaves_the_old_model_and_no_litter(path):
    script = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))
for location in (None, "w.bin"):
    try:
        onnx.save(models[1], "m.onnx", location=location)
    except OSError as error:
        print(error)
"""
    process, versions = saver(path, script)
    assert process.communicate()[0].count(b"cannot write") == 2
    assert (weights(onnx.load(path)), names(path.parent)) == (versions[0], ["m.onnx", "w.bin"])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../secret"}, "must stay in the model's folder"),
        ({"location": "{}/secret"}, "must stay in the model's folder"),
        ({"location": "link"}, "a link leads out"),
        ({"location": "folder-link/secret"}, "a link leads out"),
        ({"location": "w.bin\0"}, "null character"),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "pointer"}, "Git LFS pointer"),
        ({}, "names no location"),
        ({"location": "w.bin", "offset": "-1"}, "not a number of bytes"),
        ({"location": "w.bin", "offset": "5", "length": "4"}, "beyond the end"),
        ({"location": "w.bin", "offset": "4", "length": str(2**64 - 1)}, "beyond the end"),
    ],
)
@pytest.mark.parametrize("no_copy", [False, True])
def test_a_bad_reference_is_refused_by_the_tensors_name(path, tmp_path, entries, message, no_copy):
    for file in (tmp_path / "secret", path.parent / "w.bin"):
        file.write_bytes(bytes(8))
    (path.parent / "link").symlink_to(tmp_path / "secret")
    (path.parent / "folder-link").symlink_to(tmp_path)
    (path.parent / "pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    os.mkfifo(path.parent / "pipe")
    external = [{"key": key, "value": value.format(tmp_path)} for key, value in entries.items()]
    tensor = {"name": "w", "data_type": 1, "data_location": 1, "external_data": external}
    path.write_bytes(onnx.ModelProto(graph={"initializer": [tensor]}).SerializeToString())
    with pytest.raises(InputError, match=f"m.onnx: tensor 'w': .*{message}"):
        onnx.load(path, no_copy=no_copy)


def test_hugging_faces_cache_loads(path, tmp_path):
    onnx.save(make_model(), path, location="w.bin")
    (tmp_path / "blobs").mkdir()
    for index, file in enumerate(list(path.parent.iterdir())):
        shutil.move(file, tmp_path / f"blobs/{index}")
        file.symlink_to(f"../blobs/{index}")
    assert weights(onnx.load(path)) == weights(make_model())


def hub_cache(cache, shared):
    """The layout of huggingface_hub 2.8, where the files named in `shared` have moved on to the cache's own store."""
    snapshot, blobs = cache / "models--a--b/snapshots/main/onnx", cache / "models--a--b/blobs"
    for folder in snapshot, blobs, cache / "blobs":
        folder.mkdir(parents=True)
    (cache / "blobs/.huggingface-shared-blobs").write_text("1\n")
    onnx.save(make_model(), snapshot / "m.onnx", location="w.bin")
    for name, digit in ("m.onnx", "a"), ("w.bin", "b"):
        blob = (snapshot / name).rename(blobs / f"etag-{digit}")
        (snapshot / name).symlink_to(f"../../../blobs/{blob.name}")
        if name in shared:
            (cache / "blobs" / (digit * 2)).mkdir()
            blob.symlink_to(os.path.relpath(blob.rename(cache / "blobs" / (digit * 2) / (digit * 64)), blobs))
    return snapshot / "m.onnx"


@pytest.mark.parametrize("shared", [["m.onnx"], ["w.bin"], ["m.onnx", "w.bin"]])
def test_hugging_faces_shared_store_loads(tmp_path, shared):
    model = hub_cache(tmp_path / "hub", shared)
    (tmp_path / "link").symlink_to("hub")
    for path in model, tmp_path / "link" / model.relative_to(tmp_path / "hub"):
        assert weights(onnx.load(path)) == weights(make_model())
        in_two_steps = onnx.load(path, load_external_data=False)
        edh.load_external_data_for_model(in_two_steps, path.parent)
        assert weights(in_two_steps) == weights(make_model())


@pytest.mark.parametrize("fault", ["no marker", "past the blobs", "token", "another cache", "out of the store"])
def test_other_links_in_the_cache_are_refused(tmp_path, fault):
    def relink(link, target):
        link.unlink()
        link.symlink_to(target)

    cache = tmp_path / "hub"
    model = hub_cache(cache, ["m.onnx", "w.bin"])
    blob, entry = cache / "models--a--b/blobs/etag-b", cache / "blobs/bb" / ("b" * 64)
    match fault:
        case "no marker":
            (cache / "blobs/.huggingface-shared-blobs").unlink()
        case "past the blobs":
            relink(model.with_name("w.bin"), entry)
        case "token":
            relink(blob, shutil.copy(entry, cache / "token"))
        case "another cache":
            relink(blob, hub_cache(tmp_path / "other", ["w.bin"]).with_name("w.bin").resolve())
        case "out of the store":
            relink(entry, shutil.copy(entry, tmp_path))
    with pytest.raises(InputError, match="a link leads out"):
        onnx.load(model)


def pytorch_archive():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    return stream.getvalue()


OTHER_FILES = {
    "empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "HTML page": b"\n\n<!DOCTYPE html>\n<html></html>",
    "safetensors": (56).to_bytes(8, "little") + b'{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}   \0',
    "PyTorch file": pytorch_archive(),
    "PyTorch file, not": pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2),
    "text syntax": b'<ir_version: 8, opset_import: ["" : 18]> g () => () {}',
    "of another kind": onnx.GraphProto(node=[{"name": "n"}]).SerializeToString(),
    "a single tensor": numpy_helper.from_array(np.ones(3), "t").SerializeToString(),
    "cut short": make_model().SerializeToString()[:100_000],
    "not an ONNX model": b"\xff" * 64,
}


@pytest.mark.parametrize("message", OTHER_FILES)
def test_other_files_are_named_for_what_they_are(path, message):
    path.write_bytes(OTHER_FILES[message])
    with pytest.raises(InputError, match=f"m.onnx: .*{message}"):
        onnx.load(path)


def test_an_ort_file_is_named(path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(path.with_suffix(".ort"))
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    onnxruntime.InferenceSession(make_model().SerializeToString(), options)
    with pytest.raises(InputError, match=r"onnxruntime's \.ort format"):
        onnx.load(path.with_suffix(".ort"))


def test_a_format_that_does_not_exist(path):
    with pytest.raises(UnsupportedError, match="yaml"):
        onnx.save(make_model(), path, format="yaml")


def test_damaged_bytes_are_judged_as_protobuf_judges_them():
    rng = random.Random(0)
    samples = [path.read_bytes() for path in sorted(data("models").glob("*.onnx")) if path.stat().st_size < 30_000]
    for _ in range(3000):
        damaged = bytearray(rng.choice(samples))
        damaged[rng.randrange(min(len(damaged), 1500))] = rng.randrange(256)
        try:
            expected = reference.ModelProto.FromString(bytes(damaged)).SerializeToString()
        except DecodeError:
            with pytest.raises(InputError):
                onnx.ModelProto.FromString(damaged)
        else:
            assert onnx.ModelProto.FromString(damaged).SerializeToString() == expected
