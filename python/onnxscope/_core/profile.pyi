from typing import Any

from onnxscope._core.report import Report
from onnxscope._inputs import InputOptions

def profile(model: Any, inputs: InputOptions, /, **options: object) -> Report: ...
