"""Runs a model in onnxruntime for onnxruntime_engine.cpp. It needs nothing but onnxruntime and NumPy."""

from __future__ import annotations

import ctypes
import gc
import importlib
import os
import pkgutil
import re
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from driver import FOLDER, Driver, RefusedError, outside_numpy
from generation import Generation

LEVELS = {"disable": "ORT_DISABLE_ALL", "basic": "ORT_ENABLE_BASIC", "extended": "ORT_ENABLE_EXTENDED"}
CPU = "CPUExecutionProvider"
PLUG_IN_PREFIX = "onnxruntime_ep_"
OUR_OWN_FIELDS = ("enable_profiling", "profile_file_prefix", "optimized_model_filepath")
TRUTHS = {"1": True, "true": True, "0": False, "false": False}


def set_field(options: Any, key: str, text: str) -> None:
    """An enum's member may be given as ORT_PARALLEL, parallel or 1."""
    fields = [name for name in dir(options) if isinstance(getattr(type(options), name, None), property)]
    fields = [name for name in fields if name not in OUR_OWN_FIELDS]
    if key not in fields:
        known = f"{', '.join(fields)}, or an entry such as session.disable_prepacking"
        raise RefusedError(f"the session option '{key}' cannot be set: give one of {known}")
    kind = type(getattr(options, key))
    choices = TRUTHS if kind is bool else {}
    for name, member in getattr(kind, "__members__", {}).items():
        choices = {**choices, name.lower(): member, str(int(member)): member}
    word = text.lower().rpartition(".")[2]
    try:
        setattr(options, key, choices[word if word in choices else f"ort_{word}"] if choices else kind(text))
    except (KeyError, TypeError, ValueError):
        expected = ", ".join(choices) or kind.__name__
        raise RefusedError(f"the session option '{key}' cannot be '{text}': it takes {expected}") from None


def is_called(provider: str, word: str) -> bool:
    return provider.lower() in (word.lower(), word.lower() + "executionprovider")


def logged_complaints() -> str:
    """onnxruntime tells only its log why a provider did not start, and goes on without it."""
    sys.stdout.flush()
    with open(os.path.join(FOLDER, "log"), encoding="utf-8", errors="replace") as log:
        lines = re.findall(r"(?:\[[EW]:onnxruntime:[^\]]*\]|EP Error) +([^*\x1b\n][^\x1b\n]*)", log.read())
    causes = [line.rpartition(" : ")[2].strip() for line in dict.fromkeys(lines)]  # after the place in its source
    return f'Its log says: "{". ".join(causes[:2])}"' if causes else ""


class Provider(NamedTuple):
    name: str
    device: Any = None  # of a plug-in
    registration: tuple[str, str] | None = None  # its name and library


class OnnxruntimeDriver(Driver):
    package = "onnxruntime"
    session: Any = None

    def configure(self, **settings: Any) -> list[str]:
        self.settings = settings
        words = [word.strip() for word in settings["provider"].split(",") if word.strip()] or [CPU]
        self.providers = [self.find_provider(word) for word in dict.fromkeys(words)]
        names = [provider.name for provider in self.providers]
        uses_cuda = any(name.startswith(("CUDA", "Tensorrt")) for name in names)
        self.preloads = uses_cuda and hasattr(self.engine, "preload_dlls")
        if self.preloads:
            self.engine.preload_dlls()  # finds the libraries that pip installed
        return names

    def find_provider(self, word: str) -> Provider:
        """`word` is a name, or a plug-in's library. A plug-in's may end in a kind of device: openvino:npu."""
        built_in = self.engine.get_available_providers()
        for name in built_in:
            if is_called(name, word):
                return Provider(name)
        word, kind = re.fullmatch(r"(.*?)(?::(cpu|gpu|npu))?", word, re.IGNORECASE).groups()
        if os.path.isfile(word):
            return self.plug_in(os.path.basename(word), os.path.abspath(word), kind)
        packages = [found.name for found in pkgutil.iter_modules() if found.name.startswith(PLUG_IN_PREFIX)]
        offered = {
            name: package for package in map(importlib.import_module, packages) for name in package.get_ep_names()
        }
        for name, package in offered.items():
            if is_called(name, word):
                return self.plug_in(name, package.get_library_path(), kind)
        raise RefusedError(f"this onnxruntime has no provider '{word}', only {', '.join([*built_in, *offered])}")

    def plug_in(self, name: str, library: str, kind: str | None) -> Provider:
        earlier = {device.ep_name for device in self.engine.get_ep_devices()}
        self.engine.register_execution_provider_library(name, library)
        for device in self.engine.get_ep_devices():
            if device.ep_name not in earlier and (not kind or device.device.type.name == kind.upper()):
                return Provider(device.ep_name, device, (name, library))
        raise RuntimeError(f"{name} finds no {kind or 'device'} that it can use. {logged_complaints()}")

    def options_of(self, provider: Provider) -> dict[str, str]:
        """A key such as cuda:device_id is for that provider, and a plain one for the first."""
        options = {}
        for key, value in self.settings["provider_options"].items():
            addressee, _, name = key.rpartition(":")
            if addressee and not any(is_called(other.name, addressee) for other in self.providers):
                raise RefusedError(f"the provider option '{key}' is for a provider that --provider does not list")
            if is_called(provider.name, addressee) if addressee else provider is self.providers[0]:
                options[name] = value
        return options

    def session_options(self) -> Any:
        options = self.engine.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = self.settings["threads"]
        level = LEVELS.get(self.settings["opt_level"], "ORT_ENABLE_ALL")
        options.graph_optimization_level = getattr(self.engine.GraphOptimizationLevel, level)
        for key, value in self.settings["session_options"].items():
            if "." in key:
                options.add_session_config_entry(key, value)
            else:
                set_field(options, key, value)
        for library in self.settings["custom_op_libraries"]:
            options.register_custom_ops_library(library)
        return options

    def start_session(self, model: str, weights_folder: str, options: Any) -> None:
        if weights_folder:
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", weights_folder)
        listed = None
        if any(provider.device for provider in self.providers):  # a list of names would override a plug-in
            for provider in self.providers:
                if provider.device:
                    options.add_provider_for_devices([provider.device], self.options_of(provider))
                elif provider.name != CPU:
                    options.add_provider(provider.name, self.options_of(provider))
        else:
            listed = [(provider.name, self.options_of(provider)) for provider in self.providers]
        self.session = self.engine.InferenceSession(model, options, providers=listed, enable_fallback=0)
        self.session.disable_fallback()
        for provider in self.providers:
            if provider.name not in self.session.get_providers():
                cause = logged_complaints() or "Check its libraries and its options"
                raise RuntimeError(f"{provider.name} did not start. {cause}")

    def option_lines(self) -> Iterator[str]:
        ours, usual = self.session_options(), self.engine.SessionOptions()
        named = [key for key in self.settings["session_options"] if "." not in key]
        for field in dict.fromkeys(["intra_op_num_threads", "graph_optimization_level", *named]):
            value = getattr(ours, field)
            if value != getattr(usual, field):
                is_member = hasattr(type(value), "__members__")
                text = f"ort.{type(value).__name__}.{value.name}" if is_member else repr(value)
                yield f"options.{field} = {text}"
        for key, value in self.settings["session_options"].items():
            if key == "session.set_denormal_as_zero":
                yield "# This takes full effect only in the first session that a process opens."
            if "." in key:
                yield f"options.add_session_config_entry({key!r}, {value!r})"
        for library in self.settings["custom_op_libraries"]:
            yield f"options.register_custom_ops_library({library!r})"

    def plug_in_lines(self) -> Iterator[str]:
        for provider in self.providers:
            if provider.device:
                yield f"ort.register_execution_provider_library{provider.registration!r}"
                wanted = (provider.name, provider.device.device.type.name)
                yield f"devices = [d for d in ort.get_ep_devices() if (d.ep_name, d.device.type.name) == {wanted!r}]"
                yield f"options.add_provider_for_devices(devices[:1], {self.options_of(provider)!r})"
            elif provider.name != CPU:
                yield f"options.add_provider({provider.name!r}, {self.options_of(provider)!r})"

    def python_code(self, model: str) -> list[str]:
        lines, arguments = list(self.option_lines()), [repr(model)]
        if any(provider.device for provider in self.providers):
            lines += self.plug_in_lines()
        if lines:
            lines.insert(0, "options = ort.SessionOptions()")
            arguments.append("options")
        if not any(provider.device for provider in self.providers):
            listed = [(p.name, self.options_of(p)) if self.options_of(p) else p.name for p in self.providers]
            arguments.append(f"providers={listed!r}")
        return [
            "import onnxruntime as ort",
            *(["ort.preload_dlls()"] if self.preloads else []),
            *lines,
            f"session = ort.InferenceSession({', '.join(arguments)})",
            "def run(inputs):",
            "    return session.run(None, inputs)",
        ]

    def open(self, model: str, weights_folder: str) -> int:
        options = self.session_options()
        start = time.perf_counter_ns()
        self.start_session(model, weights_folder, options)
        return time.perf_counter_ns() - start

    def open_profiling(self, model: str, weights_folder: str, optimized: str) -> None:
        """Replaces the session, so that the weights are never in memory twice."""
        self.close()
        options = self.session_options()
        options.enable_profiling = True
        options.profile_file_prefix = os.path.join(FOLDER, "profile")
        if optimized:
            options.optimized_model_filepath = os.path.join(FOLDER, optimized)
            key = "session.optimized_model_external_initializers_file_name"
            options.add_session_config_entry(key, f"{optimized}.data")
        self.start_session(model, weights_folder, options)

    def end_profiling(self, trace: str) -> None:
        os.replace(self.session.end_profiling(), os.path.join(FOLDER, trace))
        self.close()

    def close(self) -> None:
        self.session = None
        gc.collect()

    def start_generation(self, **setup: Any) -> None:
        self.generation = Generation(self, **setup)

    def generate(self, action: str, **arguments: Any) -> Any:
        return getattr(self.generation, action)(**arguments)

    def runner(self, names: list[str] | None) -> Callable[[], Any]:
        if not any(outside_numpy(output.type) for output in self.session.get_outputs()):
            return partial(self.session.run, names, self.inputs)
        wrapper = self.engine.OrtValue
        inputs = {k: v if isinstance(v, wrapper) else wrapper.ortvalue_from_numpy(v) for k, v in self.inputs.items()}
        return partial(self.session.run_with_ort_values, names, inputs)

    def wrap_bits(self, bits: Any, onnx_type: int) -> Any:
        return self.engine.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx_type)

    def write(self, value: Any) -> Any:
        if not isinstance(value, self.engine.OrtValue):
            return super().write(value)
        if not outside_numpy(value.data_type()):
            return super().write(value.numpy())
        dtype = value.data_type()[len("tensor(") : -1]
        return self.write_bytes(dtype, value.shape(), ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes()))

    def explain(self, method: str, error: Exception) -> str:
        if method in ("feed", "time", "evaluate"):
            advice = "If the inputs are to blame, set them with --dim, --shape or --value"
            return f"onnxruntime could not run the model: {str(error).strip().rstrip('.')}. {advice}"
        if method in ("start_generation", "generate"):
            return f"onnxruntime could not run the decoder's step: {error}"
        if method == "configure":
            return f"onnxruntime could not load a provider: {error}"
        if "not a registered function" in str(error):
            return f"onnxruntime lacks an operator: {error}. Give its library with --custom-op-library"
        return f"onnxruntime could not {'profile' if 'profiling' in method else 'load'} the model: {error}"


if __name__ == "__main__":
    OnnxruntimeDriver().serve()
