"""The Python end of driver.cpp: what the scripts of all engines share. It may run under an older Python than ours.

Standard input is a socket. Each line on it is a JSON object that names a `method` and gives its arguments. The answer
is a line with one member: `ok` and the result, or `refused` (the user's mistake) or `failed` and a text. Tensors travel
as files in this script's folder.
"""

from __future__ import annotations

import gc
import importlib.util
import json
import os
import socket
import time
from collections.abc import Callable
from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))
NOT_IN_NUMPY = ("bfloat16", "float8", "float6_", "float6e", "float4", "int4", "int2")


class RefusedError(Exception):
    pass


def outside_numpy(type_name: str) -> bool:
    return any(name in type_name for name in NOT_IN_NUMPY)


class Driver:
    """An engine's script adds a method that opens a session, and those that raise NotImplementedError here."""

    package = ""

    def __init__(self) -> None:
        self.channel = socket.socket(fileno=0)
        self.files = 0
        self.inputs: dict[str, Any] = {}

    def runner(self, names: list[str] | None) -> Callable[[], Any]:
        """What makes one run on `self.inputs`, and returns those outputs."""
        raise NotImplementedError

    def wrap_bits(self, bits: Any, onnx_type: int) -> Any:
        """The engine's value for a tensor of a type that NumPy lacks."""
        raise NotImplementedError

    def python_code(self, model: str) -> list[str]:
        """Lines that open this file as the session was opened, and define `run(inputs)`."""
        raise NotImplementedError

    def explain(self, method: str, error: Exception) -> str:
        raise NotImplementedError

    def after_run(self) -> None:
        """Outside the run's time."""

    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.package) is not None

    def start(self, heartbeat_s: float | None) -> str:
        self.engine = importlib.import_module(self.package)
        self.np = importlib.import_module("numpy")
        self.heartbeat_ns = heartbeat_s * 1e9 if heartbeat_s else float("inf")
        return self.engine.__version__

    def feed(self, inputs: dict[str, Any]) -> None:
        self.inputs = {name: self.read(described) for name, described in inputs.items()}

    def evaluate(self, names: list[str]) -> list[Any]:
        return [self.write(value) for value in self.runner(names)()]

    def time(self, runs: int) -> list[int]:
        run, times, last_heartbeat = self.runner(None), [], time.perf_counter_ns()
        for _ in range(runs):
            start = time.perf_counter_ns()
            run()
            end = time.perf_counter_ns()
            times.append(end - start)
            self.after_run()
            if end - last_heartbeat > self.heartbeat_ns:
                self.say({"working": True})
                last_heartbeat = end
        return times

    def read(self, described: Any) -> Any:
        if isinstance(described, list):
            return [self.read(item) for item in described]
        if described["dtype"] == "string":
            return self.np.array(described["strings"], object).reshape(described["shape"])
        is_foreign = outside_numpy(described["dtype"])
        path = os.path.join(FOLDER, described["file"])
        elements = self.np.fromfile(path, f"u{max(described['bits'] // 8, 1)}" if is_foreign else described["dtype"])
        os.remove(path)
        if is_foreign:  # packed elements fill only the start of this
            return self.wrap_bits(self.np.resize(elements, described["shape"]), described["onnx_type"])
        return elements.reshape(described["shape"])

    def write(self, value: Any) -> Any:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = self.np.array([[row[key] for key in sorted(row)] for row in value], "float32")
        if value is None or isinstance(value, list):
            return value and [self.write(item) for item in value]
        if value.dtype.kind in "OU":
            return {"dtype": "string", "shape": value.shape, "strings": value.ravel().tolist()}
        return self.write_bytes(value.dtype.name, value.shape, value.tobytes())

    def write_bytes(self, dtype: str, shape: Any, contents: bytes) -> dict[str, Any]:
        self.files += 1
        name = f"output-{self.files}"
        with open(os.path.join(FOLDER, name), "wb") as file:
            file.write(contents)
        return {"dtype": dtype, "shape": shape, "file": name}

    def say(self, message: dict[str, Any]) -> None:
        self.channel.sendall(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")

    def answer(self, method: str, **arguments: Any) -> dict[str, Any]:
        try:
            return {"ok": getattr(self, method)(**arguments)}
        except RefusedError as error:
            return {"refused": str(error)}
        except Exception as error:
            if method == "start":
                return {"failed": f"{self.package} is installed, but cannot be imported: {error}"}
            return {"failed": " ".join(self.explain(method, error).split())}

    def serve(self) -> None:
        gc.disable()
        os.environ["TMPDIR"] = FOLDER  # so that what the engine leaves there is removed too
        for line in self.channel.makefile(encoding="utf-8"):
            self.say(self.answer(**json.loads(line)))
