"""The standard domains and their newest operator set. Operators' schemas are not offered."""

__all__ = ["AI_ONNX_PREVIEW_TRAINING_DOMAIN", "ONNX_DOMAIN", "ONNX_ML_DOMAIN", "onnx_opset_version"]

ONNX_DOMAIN = ""
ONNX_ML_DOMAIN = "ai.onnx.ml"
AI_ONNX_PREVIEW_TRAINING_DOMAIN = "ai.onnx.preview.training"


def onnx_opset_version() -> int:
    return 29
