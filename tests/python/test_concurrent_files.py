"""Saves and loads of one path at once, and saves that are killed."""

import contextlib
import fcntl
import itertools
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx as reference
import pytest

from onnxscope import onnx
from support import COMMAND

SHARDED = {"location": "w", "max_external_file_size": 100_000}
FILES = ["m.onnx", "w", "w.1"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "folder").mkdir()
    monkeypatch.chdir(tmp_path / "folder")


def edition(number):
    """Every weight holds the model's version. They are large enough to be mapped."""
    weights = [onnx.numpy_helper.from_array(np.full(70_000, number, np.uint8), name) for name in "ab"]
    return onnx.ModelProto(ir_version=10, model_version=number, graph={"name": "g", "initializer": weights})


def edition_of(model):
    assert [tensor.raw_data for tensor in model.graph.initializer] == [bytes([model.model_version]) * 70_000] * 2
    return model.model_version


def files():
    return sorted(os.listdir())


def save_editions(first, times):
    for number in range(first, first + times):
        onnx.save(edition(number % 256), "m.onnx", **SHARDED)


def load_from_open_file():
    with open("m.onnx", "rb") as file:
        return onnx.load(file)


@pytest.mark.parametrize("worker", [threading.Thread, multiprocessing.get_context("fork").Process])
@pytest.mark.parametrize("fresh", [False, True])
def test_one_of_several_saves_wins(worker, fresh):
    rounds, gate = 60, multiprocessing.get_context("fork").Barrier(4)

    def save(number):
        model = edition(number)
        for _ in range(rounds):
            gate.wait()
            onnx.save(model, "m.onnx", **SHARDED)
            gate.wait()

    for number in 1, 2, 3:
        worker(target=save, args=[number], daemon=True).start()
    for _ in range(rounds):
        gate.wait(60), gate.wait(60)
        assert edition_of(reference.load("m.onnx")) in (1, 2, 3) and files() == FILES
        for name in FILES if fresh else []:
            os.remove(name)


@pytest.mark.parametrize("worker", [threading.Thread, multiprocessing.get_context("fork").Process])
@pytest.mark.parametrize(
    "load", [lambda: onnx.load("m.onnx"), lambda: onnx.load("m.onnx", no_copy=True), load_from_open_file]
)
def test_a_load_beside_saves_is_whole(worker, load):
    save_editions(0, 1)
    writers = [worker(target=save_editions, args=[first, 100]) for first in (0, 128)]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        edition_of(load())
    assert edition_of(load()) in (99, 227) and files() == FILES


def test_a_model_that_was_opened_before_a_save_is_not_given_the_new_weights():
    save_editions(1, 1)
    with open("m.onnx", "rb") as ours, open("m.onnx", "rb") as redirected:
        save_editions(2, 1)
        assert edition_of(onnx.load(ours)) == 2
        whole = subprocess.check_output([COMMAND, "convert", "-", "-"], stdin=redirected, cwd="..")
    assert edition_of(reference.load_from_string(whole)) == 2


@contextlib.contextmanager
def locked_folder():
    """As a save holds it during its renames."""
    folder = os.open(".", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    yield
    os.close(folder)


def test_a_load_waits_for_no_save_and_writes_nothing():
    save_editions(1, 1)
    before = os.stat(".").st_mtime_ns
    with locked_folder(), open("m.onnx", "rb") as file:
        assert edition_of(onnx.load("m.onnx")) == edition_of(onnx.load(file)) == 1
    assert os.stat(".").st_mtime_ns == before


def traced(command, *options, **arguments):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    return subprocess.Popen(["strace", "-qq", *options, *command], stderr=subprocess.PIPE, text=True, **arguments)


CONVERT = [COMMAND, "convert", "../new.onnx", "m.onnx", "--location", "w", "--shard-size", "100kB"]
SAVE = [sys.executable, "-c", "from onnxscope import onnx; onnx.save(onnx.load('../new.onnx'), 'm.onnx', location='w')"]


@pytest.mark.parametrize(("command", "status"), [(CONVERT, 130), (SAVE, -signal.SIGINT)])
def test_ctrl_c_ends_the_wait_for_another_save(command, status):
    save_editions(1, 1)
    onnx.save(edition(2), "../new.onnx")
    with locked_folder():
        process = traced(command, "-e", "trace=flock", "-e", "inject=flock:signal=INT:when=3")
        process.communicate()
    assert (process.returncode, edition_of(reference.load("m.onnx")), files()) == (status, 1, FILES)


@pytest.mark.parametrize("old_weights", ["there", "moved away"])
@pytest.mark.parametrize("call", ["flock", "/^link", "/^rename", "/^unlink"])
def test_the_onnx_package_opens_what_a_kill_at_any_step_leaves(call, old_weights):
    onnx.save(edition(2), "../new.onnx")
    for step in itertools.count(1):
        for name in files():
            os.remove(name)
        save_editions(1, 1)
        for name in FILES[1:] if old_weights == "moved away" else []:
            os.remove(name)
        old_model = Path("m.onnx").read_bytes()
        process = traced(CONVERT, "-e", f"trace={call}", "-e", f"inject={call}:signal=KILL:when={step}")
        log = process.communicate()[1]
        if old_weights == "moved away" and Path("m.onnx").read_bytes() == old_model and process.returncode != 0:
            assert not os.path.exists("w")
        else:
            assert edition_of(reference.load("m.onnx")) == edition_of(onnx.load("m.onnx"))
        if process.returncode != -signal.SIGKILL:
            break
        save_editions(3, 1)  # which no lock is left to hinder
        assert edition_of(reference.load("m.onnx")) == 3
    assert (process.returncode, files()) == (0, FILES) and step > 1, log


def test_a_child_forked_during_a_save_does_not_keep_its_lock():
    def fork_children(saving):
        children = []
        while not saving.done() and len(children) < 40:
            if (child := os.fork()) == 0:
                try:
                    save_editions(7, 1)
                    os.close(saved_end), os.close(leave_end)
                    os.read(leave, 1)
                finally:
                    os._exit(0)
            children.append(child)
        return children

    (saved, saved_end), (leave, leave_end) = os.pipe(), os.pipe()
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(save_editions, 0, 200)
        children = fork_children(saving)
        os.close(saved_end)
        os.read(saved, 1)
        saving.result()
    save_editions(1, 1)
    os.close(leave_end)
    for child in children:
        os.waitpid(child, 0)
    os.close(saved), os.close(leave)
    assert (edition_of(reference.load("m.onnx")), files()) == (1, FILES)
