"""Runs a model in onnxruntime for onnxruntime_engine.cpp. It needs nothing but onnxruntime and NumPy.

Standard input is a socket. Each line on it names a method of Driver, and is answered with "ok", "refused" (the user's
mistake) or "failed", and a text. This may run under an older Python than onnxscope itself does.
"""

from __future__ import annotations

import gc
import importlib.util
import json
import os
import socket
import time
from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))
LEVELS = {"disable": "ORT_DISABLE_ALL", "basic": "ORT_ENABLE_BASIC", "extended": "ORT_ENABLE_EXTENDED"}
NOT_IN_NUMPY = ("bfloat16", "float8", "float6", "float4", "int4", "int2")
CPU = "CPUExecutionProvider"


class RefusedError(Exception):
    pass


def outside_numpy(type_name: str) -> bool:
    return any(name in type_name for name in NOT_IN_NUMPY)


class Driver:
    def version(self) -> str:
        """Empty where onnxruntime is not installed."""
        if importlib.util.find_spec("onnxruntime") is None:
            return ""
        self.ort = importlib.import_module("onnxruntime")
        self.np = importlib.import_module("numpy")
        return self.ort.__version__

    def prepare(self) -> str:
        with open(os.path.join(FOLDER, "job.json"), encoding="utf-8") as file:
            self.job = json.load(file)
        self.inputs = {name: self.value(described) for name, described in self.job["inputs"]}
        wanted, available = self.job["provider"] or CPU, self.ort.get_available_providers()
        for self.provider in available:
            if self.provider.lower() in (wanted.lower(), wanted.lower() + "executionprovider"):
                return self.provider
        raise RefusedError(f"this onnxruntime has no provider '{wanted}', only {', '.join(available)}")

    def value(self, described: Any) -> Any:
        if isinstance(described, list):
            return [self.value(item) for item in described]
        contents, shape = described["contents"], described["shape"]
        if described["dtype"] == "string":
            return self.np.array(contents, object).reshape(shape)
        if not outside_numpy(described["dtype"]):
            return self.np.fromfile(contents, described["dtype"]).reshape(shape)
        # Packed elements fill only the start of this.
        bits = self.np.resize(self.np.fromfile(contents, f"u{max(described['bits'] // 8, 1)}"), shape)
        return self.ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, described["onnx_type"])

    def session_options(self) -> Any:
        options = self.ort.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = self.job["threads"]
        level = LEVELS.get(self.job["opt_level"], "ORT_ENABLE_ALL")
        options.graph_optimization_level = getattr(self.ort.GraphOptimizationLevel, level)
        for key, value in self.job["session_options"]:
            options.add_session_config_entry(key, value)
        for library in self.job["custom_op_libraries"]:
            options.register_custom_ops_library(library)
        return options

    def start_session(self, options: Any) -> None:
        providers = [(self.provider, dict(self.job["provider_options"]))] + ([] if self.provider == CPU else [CPU])
        self.session = self.ort.InferenceSession(self.job["model"], options, providers=providers)
        self.session.disable_fallback()
        if self.provider not in self.session.get_providers():
            raise RuntimeError(f"{self.provider} did not start: check its libraries and its options")

    def open(self) -> int:
        options = self.session_options()
        start = time.perf_counter_ns()
        self.start_session(options)
        return time.perf_counter_ns() - start

    def run(self, runs: str) -> str:
        session, inputs, wrapper = self.session, self.inputs, self.ort.OrtValue
        run = session.run
        if any(outside_numpy(output.type) for output in session.get_outputs()):
            run = session.run_with_ort_values
            inputs = {k: v if isinstance(v, wrapper) else wrapper.ortvalue_from_numpy(v) for k, v in inputs.items()}
        times = []
        for _ in range(int(runs)):
            start = time.perf_counter_ns()
            run(None, inputs)
            times.append(time.perf_counter_ns() - start)
        return " ".join(map(str, times))

    def profiling_options(self, saves_model: bool) -> Any:
        options = self.session_options()
        options.enable_profiling = True
        options.profile_file_prefix = os.path.join(FOLDER, "profile")
        if saves_model:
            options.optimized_model_filepath = self.job["optimized"]
        if saves_model and not self.job["keeps_optimized"]:  # which lifts the limit of 2 GiB
            options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
        return options

    def profile(self, runs: str) -> str:
        del self.session
        gc.collect()
        saved = True
        try:
            self.start_session(self.profiling_options(saves_model=True))
        except Exception:
            if self.job["keeps_optimized"]:
                raise
            saved = False  # as happens with providers that compile nodes
            self.start_session(self.profiling_options(saves_model=False))
        self.run(runs)
        os.replace(self.session.end_profiling(), self.job["trace"])
        return "optimized" if saved else ""


def answer(driver: Driver, method: str, *arguments: str) -> str:
    try:
        return f"ok {getattr(driver, method)(*arguments)}"
    except RefusedError as error:
        return f"refused {error}"
    except Exception as error:
        if method == "version":
            return f"failed onnxruntime is installed, but cannot be imported: {error}"
        if method == "run":
            advice = "If the inputs are to blame, set them with --dim, --shape or --value"
            return f"failed onnxruntime could not run the model: {str(error).strip().rstrip('.')}. {advice}"
        if "not a registered function" in str(error):
            return f"failed onnxruntime lacks an operator: {error}. Give its library with --custom-op-library"
        return f"failed onnxruntime could not {'profile' if method == 'profile' else 'load'} the model: {error}"


def main() -> None:
    gc.disable()
    os.environ["TMPDIR"] = FOLDER  # so that what onnxruntime leaves there is removed too
    driver, channel = Driver(), socket.socket(fileno=0)
    for line in channel.makefile():
        channel.sendall(" ".join(answer(driver, *line.split()).split()).encode(errors="replace") + b"\n")


if __name__ == "__main__":
    main()
