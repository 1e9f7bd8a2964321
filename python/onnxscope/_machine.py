"""This machine's limits."""

from onnxscope._core import profile
from onnxscope._report import Report


def machine() -> Report:
    """Measures the arithmetic peaks and the bandwidths, in about two seconds, and keeps them for `profile`."""
    return Report(profile.machine())
