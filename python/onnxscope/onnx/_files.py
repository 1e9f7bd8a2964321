"""Loading and saving."""

from __future__ import annotations

import os
from typing import IO, Any

from onnxscope._core import onnx as _native
from onnxscope._core.messages import Message, ModelProto, TensorProto
from onnxscope.onnx._interchange import as_ours
from onnxscope.onnx._messages import M, thread_count

PathLike = str | os.PathLike[str]


def _path_of(f: IO[Any] | PathLike) -> PathLike | None:
    """An open file's name may also be a descriptor's number, or something like "<stdin>"."""
    if isinstance(f, str | os.PathLike):
        return f
    name = getattr(f, "name", None)
    return name if isinstance(name, str) and os.path.isfile(name) else None


def _descriptor_of(f: Any) -> int:
    try:
        return int(f.fileno())
    except (AttributeError, OSError, ValueError):
        return -1


def as_bytes(contents: bytes | str) -> bytes:
    return contents.encode(errors="surrogateescape") if isinstance(contents, str) else contents


def load_model(
    f: IO[Any] | PathLike,
    format: str | None = None,
    load_external_data: bool = True,
    *,
    location: PathLike | None = None,
    parallel: bool = True,
    num_threads: int | None = None,
    no_copy: bool = False,
    skip_raw_data: bool = False,
) -> ModelProto:
    """Reads a model from a path or an open file. The path "-" is standard input.

    Args:
        format: "protobuf", "onnxtxt", "json" or "textproto". By default, as the extension says.
        location: the weights file, in place of the one that the model names.
        no_copy: maps the files instead of reading them. Nothing may then shorten or write into them while the model,
            or an array made from it, lives. Saving over them with `save` is safe.
        skip_raw_data: leaves out payloads of 1 KiB or more, and never reads them.
    """
    return _native.load(
        _path_of(f),
        None if isinstance(f, str | os.PathLike) else as_bytes(f.read()),
        _descriptor_of(f),
        format=format,
        load_external_data=bool(load_external_data),
        location=location,
        threads=thread_count(parallel, num_threads),
        no_copy=bool(no_copy),
        skip_raw_data=bool(skip_raw_data),
    )


def load_model_from_string(
    s: bytes | str, format: str = "protobuf", *, parallel: bool = True, num_threads: int | None = None
) -> ModelProto:
    """Parses a model. Its weights stay in `s` if that is `bytes`."""
    return _native.load(
        None,
        as_bytes(s),
        -1,
        format=format,
        load_external_data=False,
        location=None,
        threads=thread_count(parallel, num_threads),
        no_copy=False,
        skip_raw_data=False,
    )


def save_model(
    proto: ModelProto | bytes,
    f: IO[bytes] | PathLike,
    format: str | None = None,
    *,
    save_as_external_data: bool = False,
    all_tensors_to_one_file: bool = True,
    location: PathLike | None = None,
    size_threshold: int = 1024,
    convert_attribute: bool = False,
    alignment: int = 0,
    max_external_file_size: int | None = None,
    allow_large: bool = False,
    durable: bool = False,
    parallel: bool = True,
    num_threads: int | None = None,
) -> None:
    """Writes a model, and leaves it unchanged. At every moment, a path holds the old model or the new one, whole.

    Tensors that were not loaded keep their references. A warning says if those do not lead to their weights.

    Args:
        format: "protobuf", "onnxtxt", "json" or "textproto". By default, as the extension says.
        save_as_external_data: puts initializers of `size_threshold` bytes or more in a file of their own.
        location: that file, by default the model's name and ".data". Giving it is enough to turn external data on.
        convert_attribute: also moves the tensors in attributes.
        alignment: starts each tensor in that file at a multiple of this power of two.
        max_external_file_size: past this many bytes, tensors go on in LOCATION.1, LOCATION.2 and so on.
        allow_large: permits a model file of 2 GiB or more, which other tools refuse.
        durable: returns only once the files are on the disk.
    """
    _native.save(
        load_model_from_string(proto) if isinstance(proto, bytes) else proto,
        _path_of(f),
        None if isinstance(f, str | os.PathLike) else f.write,
        format=format,
        save_as_external_data=bool(save_as_external_data),
        all_tensors_to_one_file=bool(all_tensors_to_one_file),
        location=location,
        size_threshold=size_threshold,
        convert_attribute=bool(convert_attribute),
        alignment=alignment or 0,
        max_external_file_size=max_external_file_size or 0,
        allow_large=bool(allow_large),
        durable=bool(durable),
        threads=thread_count(parallel, num_threads),
    )


def from_format(contents: bytes | str, format: str, message_class: type[M]) -> M:
    message = message_class()
    if format == "protobuf":
        message.ParseFromString(as_bytes(contents))
    else:
        _native.parse_text(as_bytes(contents), message, format)
    return message


def to_format(message: Message, format: str) -> bytes:
    return message.SerializeToString() if format == "protobuf" else as_bytes(_native.to_text(message, format))


def _format_for(f: IO[bytes] | PathLike, format: str | None) -> str:
    return format or _native.format_of(_path_of(f) or "")


def load_tensor_from_string(s: bytes, format: str | None = "protobuf") -> TensorProto:
    return from_format(s, format or "protobuf", TensorProto)


def load_tensor(f: IO[bytes] | PathLike, format: str | None = None) -> TensorProto:
    if not isinstance(f, str | os.PathLike):
        return load_tensor_from_string(f.read(), _format_for(f, format))
    with open(f, "rb") as file:
        return load_tensor(file, format)


def save_tensor(proto: TensorProto, f: IO[bytes] | PathLike, format: str | None = None) -> None:
    contents = to_format(as_ours(proto), _format_for(f, format))
    if isinstance(f, str | os.PathLike):
        _native.write_file(f, contents)
    else:
        f.write(contents)
