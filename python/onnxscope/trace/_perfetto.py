from collections.abc import Sequence
from os import PathLike

from onnxscope._core import trace as native


def export_perfetto(trace: str | PathLike[str] | Sequence[str | PathLike[str]], output: str | PathLike[str]) -> None:
    """Writes a trace, several, or a folder of them as one file for ui.perfetto.dev, with clean names and nesting."""
    native.export_perfetto([trace] if isinstance(trace, str | PathLike) else list(trace), output)
