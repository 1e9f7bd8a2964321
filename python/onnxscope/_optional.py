"""Imports the packages that only some features need."""

import importlib
from typing import Any


def optional_module(name: str) -> Any:
    """Imports `name`, or says how to install it."""
    package = name.partition(".")[0]
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        raise ModuleNotFoundError(f"this needs {package}: pip install {package}", name=package) from None
