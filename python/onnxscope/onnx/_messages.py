"""What the native message classes still lack to look like protobuf's: enums, descriptors and options."""

from __future__ import annotations

from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from onnxscope._core import messages
from onnxscope._core.messages import ENUMS, FIELDS, Message

M = TypeVar("M", bound=Message)


class EnumType:
    """The values of one enum, which are plain integers."""

    def __init__(self, name: str, values: Sequence[str]) -> None:
        self._name = name
        self._numbers = {value: number for number, value in enumerate(values)}

    def Name(self, number: int) -> str:
        if not 0 <= number < len(self._numbers):
            raise ValueError(f"{self._name} has no value {number}")
        return self.keys()[number]

    def Value(self, name: str) -> int:
        if name not in self._numbers:
            raise ValueError(f"{self._name} has no value {name!r}")
        return self._numbers[name]

    def keys(self) -> list[str]:
        return list(self._numbers)

    def values(self) -> list[int]:
        return list(self._numbers.values())

    def items(self) -> list[tuple[str, int]]:
        return list(self._numbers.items())

    def __getattr__(self, name: str) -> int:
        numbers: dict[str, int] = vars(self).get("_numbers", {})
        if name not in numbers:
            raise AttributeError(name)
        return numbers[name]

    def __or__(self, other: object) -> Any:
        """Lets `TensorProto.DataType | None` stand in an annotation."""
        return int | other


class FieldDescriptor(NamedTuple):
    name: str
    number: int
    is_repeated: bool
    message_class: type[Message] | None


class Descriptor:
    def __init__(self, message_class: type[Message]) -> None:
        self.name = message_class.__name__
        self.full_name = f"onnx.{message_class.__qualname__}"
        self.fields = [FieldDescriptor(*row) for row in FIELDS[message_class]]
        self.fields_by_name = {field.name: field for field in self.fields}
        self.fields_by_number = {field.number: field for field in self.fields}


@dataclass(slots=True)
class ParseOptions:
    """`num_threads` of 0 or less means every usable core."""

    parallel: bool = True
    num_threads: int = 0

    @property
    def _threads(self) -> int:
        return thread_count(self.parallel, self.num_threads)


@dataclass(slots=True)
class SerializeOptions(ParseOptions):
    """`allow_large` permits a result of 2 GiB or more, which protobuf cannot read."""

    allow_large: bool = False


def thread_count(parallel: bool, num_threads: int | None) -> int:
    return max(num_threads or 0, 0) if parallel else 1


_IR_DATES = (
    "2017_10_10 2017_10_30 2017_11_3 2019_1_22 2019_3_18 2019_9_19 2020_5_8 2021_7_30 2023_5_5 2024_3_25 2025_05_12 "
    "2025_08_26 2025_11_06"
)
Version = EnumType("Version", ["_START_VERSION", *(f"IR_VERSION_{date}" for date in _IR_DATES.split()), "IR_VERSION"])
OperatorStatus = EnumType("OperatorStatus", ENUMS["OperatorStatus"])


def _add_enum(message_class: type[Message], name: str, values: Sequence[str]) -> None:
    enum = EnumType(name, values)
    for attribute, value in [(name, enum), *enum.items()]:
        setattr(message_class, attribute, value)


def _from_string(cls: type[M], serialized: bytes) -> M:
    message = cls()
    message.ParseFromString(serialized)
    return message


def _summary(self: Message) -> str:
    """Keeps a notebook from printing every weight."""
    parts = []
    for field, value in self.ListFields():
        if field.name != "doc_string":
            parts.append(f"{field.name}=<{len(value)}>" if field.is_repeated else f"{field.name}={value!r}")
    return f"{type(self).__name__}({', '.join(parts)})"


def _complete_classes() -> None:
    _from_string.__name__ = "FromString"  # by which pickle finds it again
    for message_class in FIELDS:
        extras: dict[str, object] = {"DESCRIPTOR": Descriptor(message_class), "FromString": classmethod(_from_string)}
        if message_class in (messages.ModelProto, messages.GraphProto, messages.FunctionProto):
            extras["__repr__"] = _summary
        for name, extra in extras.items():
            setattr(message_class, name, extra)
    _add_enum(messages.AttributeProto, "AttributeType", ENUMS["AttributeType"])
    _add_enum(messages.TensorProto, "DataType", ENUMS["DataType"])
    _add_enum(messages.TensorProto, "DataLocation", ENUMS["DataLocation"])
    for container in (messages.SequenceProto, messages.OptionalProto):
        _add_enum(container, "DataType", ["UNDEFINED", "TENSOR", "SPARSE_TENSOR", "SEQUENCE", "MAP", "OPTIONAL"])
    MutableSequence.register(messages.RepeatedField)


_complete_classes()
