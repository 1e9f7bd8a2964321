"""Runs a model in OpenVINO for openvino_engine.cpp. It needs nothing but OpenVINO and NumPy."""

from __future__ import annotations

import gc
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any

from driver import Driver, RefusedError

OUR_OWN = ("PERF_COUNT", "INFERENCE_NUM_THREADS")
FOREIGN_TYPES = {
    "bf16": (16, "bfloat16"),
    "f8e4m3": (17, "float8_e4m3fn"),
    "f8e5m2": (19, "float8_e5m2"),
    "u4": (21, "uint4"),
    "i4": (22, "int4"),
    "f4e2m1": (23, "float4_e2m1fn"),
    "f8e8m0": (24, "float8_e8m0fnu"),
}
PLACES_IN_ITS_SOURCE = re.compile(
    r"(Exception from|Check '.*' failed at) \S+:\d+:|FrontEnd API failed with \w+:|Loading input model"
)
MOST_QUOTED = 400


def cause_of(error: Exception) -> str:
    """Of a list of nodes that failed only the first tells, and none does where an operator is missing."""
    missing = re.search("No conversion rule found for operations: .*", str(error))
    first = re.search("-- .* with a message:\n((?:.+\n)+)", str(error))
    text = missing[0] if missing else first[1] if first else str(error)
    cause = " ".join(PLACES_IN_ITS_SOURCE.sub("", text).split()).rstrip(".") or str(error)
    return cause if len(cause) <= MOST_QUOTED else cause[:MOST_QUOTED] + "..."


def operations_in(model: Any) -> Iterator[Any]:
    for operation in model.get_ordered_ops():
        yield operation
        if operation.get_type_name() == "If":
            yield from operations_in(operation.get_then_body())
            yield from operations_in(operation.get_else_body())
        elif operation.get_type_name() in ("Loop", "TensorIterator"):
            yield from operations_in(operation.get_function())


def describe(operations: list[Any], more: Callable[[Any], dict[str, Any]]) -> list[dict[str, Any]]:
    positions = {operation.get_name(): position for position, operation in enumerate(operations)}
    return [
        {
            "name": operation.get_friendly_name(),
            "inputs": [(positions[port.get_node().get_name()], port.get_index()) for port in operation.input_values()],
            **more(operation),
        }
        for operation in operations
    ]


def as_imported(operation: Any) -> dict[str, Any]:
    return {"type": operation.get_type_name(), "tensors": [sorted(port.get_names()) for port in operation.outputs()]}


def as_compiled(operation: Any) -> dict[str, Any]:
    outputs = [
        (port.get_element_type().to_string(), list(port.get_shape()) if port.get_partial_shape().is_static else None)
        for port in operation.outputs()
    ]
    return {"facts": {key: value.astype(str) for key, value in operation.get_rt_info().items()}, "outputs": outputs}


class OpenvinoDriver(Driver):
    package = "openvino"
    request: Any = None
    readings: list[Any] | None = None  # of the profiler, after each run

    def configure(self, device: str, threads: int, properties: dict[str, str]) -> None:
        self.core, self.device = self.engine.Core(), device
        try:
            supported = self.core.get_property(device, "SUPPORTED_PROPERTIES")
        except RuntimeError as error:
            present = ", ".join(self.core.available_devices)
            raise RefusedError(
                f"OpenVINO cannot use the device '{device}', only {present}: {cause_of(error)}"
            ) from None
        # Pinned threads would crowd onto the same cores as any other process's, however many are free.
        defaults = {"EXECUTION_MODE_HINT": "ACCURACY", "ENABLE_CPU_PINNING": "NO"}
        if threads:
            defaults.update(INFERENCE_NUM_THREADS=str(threads), ENABLE_HYPER_THREADING="YES")
        self.properties = {key: value for key, value in defaults.items() if key in supported}
        known = sorted(key for key, access in supported.items() if access != "RO" and key not in OUR_OWN)
        for key, value in properties.items():
            if key not in known:
                others = f"give DEVICE or one of {', '.join(known)}"
                advice = "use --threads" if key == "INFERENCE_NUM_THREADS" else others
                raise RefusedError(f"OpenVINO's property '{key}' cannot be set on {device}: {advice}")
            try:
                self.core.set_property(device, {key: value})
            except RuntimeError as error:
                raise RefusedError(f"OpenVINO's property '{key}' cannot be '{value}': {cause_of(error)}") from None
            self.properties[key] = value

    def read_model(self, model: str, weights_folder: str) -> Any:
        self.close()
        if not weights_folder:
            return self.core.read_model(model)
        os.chdir(weights_folder)  # where external data is looked for, for a model that has no path
        with open(model, "rb") as file:
            return self.core.read_model(file.read())

    def compile(self, model: Any, **more: str) -> None:
        self.compiled = self.core.compile_model(model, self.device, {**self.properties, **more})
        self.request, self.bound_inputs = self.compiled.create_infer_request(), None

    def open(self, model: str, weights_folder: str) -> dict[str, Any]:
        start = time.perf_counter_ns()
        self.compile(self.read_model(model, weights_folder))
        took = time.perf_counter_ns() - start
        return {"took": took, "threads": self.count("INFERENCE_NUM_THREADS"), "streams": self.count("NUM_STREAMS")}

    def python_code(self, model: str) -> list[str]:
        return [
            "import openvino",
            f"properties = {self.properties!r}",
            f"request = openvino.Core().compile_model({model!r}, {self.device!r}, properties).create_infer_request()",
            "taken = {name for port in request.model_inputs for name in port.get_names()}",
            "def run(inputs):",
            "    given = {name: array for name, array in inputs.items() if name in taken}",
            "    return list(request.infer(given, share_inputs=True).to_tuple())",
        ]

    def count(self, key: str) -> int:
        return int(self.compiled.get_property(key)) if key in self.compiled.get_property("SUPPORTED_PROPERTIES") else 0

    def open_profiling(self, model: str, weights_folder: str) -> None:
        """Replaces the session. Each operation is marked with its position: see compiled_model.h."""
        imported = self.read_model(model, weights_folder)
        operations = list(operations_in(imported))
        self.imported = describe(operations, as_imported)
        for position, operation in enumerate(operations):
            operation.set_friendly_name(f"<{position}>")
            if operation.get_type_name() != "Constant":
                operation.get_rt_info()["originalLayersNames"] = f"<{position}>"
        self.compile(imported, PERF_COUNT="YES")
        self.readings = []

    def after_run(self) -> None:
        if self.readings is not None:
            self.readings.append(self.request.get_profiling_info())

    def end_profiling(self) -> dict[str, Any]:
        operations = self.compiled.get_runtime_model().get_ordered_ops()
        operations.sort(key=lambda operation: int(operation.get_rt_info()["execOrder"].astype(str)))
        microsecond = timedelta(microseconds=1)
        rows = [
            {
                "name": readings[0].node_name,
                "type": readings[0].node_type,
                "is_fused": readings[0].exec_type == "undef",
                "means": [reading.real_time // microsecond for reading in readings],
            }
            for readings in zip(*self.readings or ())  # noqa: B905
        ]
        compiled = describe(operations, as_compiled)
        self.close()
        return {"imported": self.imported, "compiled": compiled, "rows": rows}

    def close(self) -> None:
        self.request = self.compiled = self.readings = None
        gc.collect()

    def bind_inputs(self) -> None:
        for port in self.compiled.inputs:
            for name in port.get_names() & self.inputs.keys():
                value = self.inputs[name]
                if not isinstance(value, self.engine.Tensor):
                    value = self.engine.Tensor(value.astype(str) if value.dtype == object else value)
                self.request.set_tensor(port, value)
        self.bound_inputs = self.inputs

    def runner(self, names: list[str] | None) -> Callable[[], Any]:
        if self.bound_inputs is not self.inputs:
            self.bind_inputs()
        run = partial(self.request.infer, share_outputs=True)
        if names is None:
            return run

        def outputs() -> list[Any]:
            run()
            return [self.request.get_tensor(name) for name in names]

        return outputs

    def wrap_bits(self, bits: Any, onnx_type: int) -> Any:
        for name, (number, _) in FOREIGN_TYPES.items():
            if number == onnx_type:
                tensor = self.engine.Tensor(getattr(self.engine.Type, name), self.engine.Shape(list(bits.shape)))
                tensor.data.reshape(-1).view("u1")[:] = bits.reshape(-1).view("u1")[: tensor.byte_size]
                return tensor
        raise RuntimeError(f"it has no counterpart of ONNX's element type {onnx_type}")

    def write(self, value: Any) -> Any:
        name = value.element_type.to_string()
        if name in FOREIGN_TYPES:
            return self.write_bytes(FOREIGN_TYPES[name][1], list(value.shape), value.data.tobytes())
        return super().write(value.str_data if name == "string" else value.data)

    def explain(self, method: str, error: Exception) -> str:
        if method in ("feed", "time", "evaluate"):
            advice = "If the inputs are to blame, set them with --dim, --shape or --value"
            return f"OpenVINO could not run the model: {cause_of(error)}. {advice}"
        return f"OpenVINO could not {'profile' if 'profiling' in method else 'compile'} the model: {cause_of(error)}"


if __name__ == "__main__":
    # Its model converter is where the telemetry is. Left out, that stays off whatever the environment says.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    OpenvinoDriver().serve()
