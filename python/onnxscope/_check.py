from typing import Any

from onnxscope._core import checker as native
from onnxscope._report import Report


def check(model: Any) -> Report:
    """All that the standard forbids in `model`, as `problems`. It is a path, `bytes` or a `ModelProto`, of any size.

    Given a path, this checks the weights files too, without reading them.
    """
    return Report(native.check(model))
