"""Answers to the name `onnx`, for libraries that import it."""

import importlib
import pkgutil
import sys

from onnxscope._errors import InputError


def stand_in() -> None:
    """Makes `import onnx` give this module for the rest of the process. Call it before anything imports `onnx`."""
    package = sys.modules[__package__]
    if sys.modules.setdefault("onnx", package) is not package:
        raise InputError("the onnx package is imported already: call stand_in() before whatever imports it")
    # Otherwise `import onnx.helper` would run that file again, and make a second copy of its classes.
    for module in pkgutil.iter_modules(package.__path__):
        if not module.name.startswith("_"):
            sys.modules[f"onnx.{module.name}"] = importlib.import_module(f"{__package__}.{module.name}")
