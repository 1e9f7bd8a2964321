"""The four formats of a message: "protobuf", "onnxtxt", "json" and "textproto"."""

from __future__ import annotations

from dataclasses import dataclass

from onnxscope._core import onnx as _native
from onnxscope._core.messages import Message
from onnxscope._errors import InputError
from onnxscope.onnx._files import from_format, to_format
from onnxscope.onnx._interchange import as_ours
from onnxscope.onnx._messages import M

__all__ = ["ProtoSerializer", "registry"]


@dataclass(frozen=True)
class ProtoSerializer:
    supported_format: str

    def serialize_proto(self, proto: Message) -> bytes:
        return to_format(as_ours(proto), self.supported_format)

    def deserialize_proto(self, serialized: bytes | str, proto: M) -> M:
        proto.CopyFrom(from_format(serialized, self.supported_format, type(proto)))
        return proto


class _Registry:
    def get(self, fmt: str) -> ProtoSerializer:
        if fmt not in ("protobuf", "onnxtxt", "json", "textproto"):
            raise InputError(f"the format is 'protobuf', 'onnxtxt', 'json' or 'textproto', not {fmt!r}")
        return ProtoSerializer(fmt)

    def get_format_from_file_extension(self, file_extension: str) -> str | None:
        found = _native.format_of(f"model{file_extension}")
        return found if found != "protobuf" or file_extension in (".onnx", ".pb") else None


registry = _Registry()
