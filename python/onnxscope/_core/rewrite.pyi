from typing import Any

from onnxscope._core.messages import ModelProto
from onnxscope._inputs import InputOptions

def rewrite(model: Any, sizes: InputOptions, /, **options: object) -> ModelProto: ...
