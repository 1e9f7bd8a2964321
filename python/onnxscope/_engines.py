"""What callers say of engines, in the form that the library takes."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

File = str | os.PathLike[str]
OptLevel = Literal["disable", "basic", "extended", "all"] | None
Settings = Mapping[str, object] | None


def as_text(given: Settings) -> dict[str, str]:
    return {key: str(int(value) if isinstance(value, bool) else value) for key, value in (given or {}).items()}


def engine_names(engine: str | Iterable[str] | None) -> list[str]:
    return engine.replace(",", " ").split() if isinstance(engine, str) else list(engine or ())


def thread_counts(threads: int | Iterable[int] | None) -> list[int]:
    return list(threads) if isinstance(threads, Iterable) else [threads] if threads else []


def onnxruntime_options(
    python: File | None,
    provider: str | Sequence[str] | None,
    opt_level: OptLevel,
    provider_options: Settings,
    session_options: Settings,
    custom_op_libraries: Iterable[File],
    save_trace: File | None = None,
    save_optimized: File | None = None,
) -> dict[str, object]:
    return {
        "python": python,
        "default_python": sys.executable,
        "provider": provider if isinstance(provider, str) else ",".join(provider or ()),
        "opt_level": opt_level or "",
        "provider_options": as_text(provider_options),
        "session_options": as_text(session_options),
        "custom_op_libraries": custom_op_libraries,
        "save_trace": save_trace,
        "save_optimized": save_optimized,
    }
