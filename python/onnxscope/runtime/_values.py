from typing import Any

from onnxscope._errors import InputError


class NamedValues:
    """What a session takes its inputs from, and adds its outputs to."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def names(self) -> list[str]:
        return list(self._values)

    def set(self, name: str, value: Any) -> None:
        self._values[name] = value

    def get(self, name: str) -> Any:
        if name not in self._values:
            raise InputError(f"the context has no value '{name}': it has {', '.join(self._values) or 'none'}")
        return self._values[name]
