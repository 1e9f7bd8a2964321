"""Calls onnxruntime's quantisers and transformer optimiser for tools.cpp, which chooses their settings."""

from __future__ import annotations

import gc
import logging
from pathlib import Path
from typing import Any

from driver import Driver

FIRST_OPSET_WITH_CHANNELS = 13


def with_products_of_gemms(names: list[str]) -> list[str]:
    """The quantisers turn a Gemm into a MatMul of this name."""
    return [*names, *(f"{name}_MatMul" for name in names)]


class OnnxruntimeTools(Driver):
    package = "onnxruntime"

    def __init__(self) -> None:
        super().__init__()
        self.samples: list[dict[str, Any]] = []
        logging.disable(logging.WARNING)

    def answer(self, method: str, **arguments: Any) -> dict[str, Any]:
        gc.collect()
        return super().answer(method, **arguments)

    def keep_sample(self) -> None:
        self.samples.append(self.inputs)

    def fuse_transformer(self, source: str, target: str, large: bool, family: str) -> None:
        from onnxruntime.transformers.optimizer import optimize_model

        optimize_model(source, family, opt_level=0).save_model_to_file(target, large)

    def quantize_dynamic(self, source: str, target: str, large: bool, excluded: list[str], seven_bits: bool) -> None:
        from onnxruntime.quantization import quantize_dynamic

        quantize_dynamic(
            source,
            target,
            op_types_to_quantize=["MatMul", "Attention", "LSTM"],
            nodes_to_exclude=with_products_of_gemms(excluded),
            per_channel=True,
            reduce_range=seven_bits,
            use_external_data_format=large,
            extra_options={"DefaultTensorType": 1},
        )

    def quantize_static(self, source: str, target: str, large: bool, excluded: list[str], seven_bits: bool) -> None:
        samples, self.samples = iter(self.samples), []
        import onnx
        from onnxruntime import quantization

        class Reader(quantization.CalibrationDataReader):
            def get_next(self) -> Any:
                return next(samples, None)

        model = onnx.load(source, load_external_data=False)
        if all(entry.domain or entry.version < FIRST_OPSET_WITH_CHANNELS for entry in model.opset_import):
            model = onnx.version_converter.convert_version(model, FIRST_OPSET_WITH_CHANNELS)
            model.ir_version = max(model.ir_version, onnx.helper.find_min_ir_version_for(model.opset_import, True))
            Path(source).write_bytes(model.SerializeToString())
        del model
        quantization.quantize_static(
            source,
            target,
            Reader(),
            nodes_to_exclude=excluded,
            per_channel=True,
            reduce_range=seven_bits,
            activation_type=quantization.QuantType.QUInt8,
            use_external_data_format=large,
            extra_options={"MatMulConstBOnly": True, "OpTypesToExcludeOutputQuantization": ["Gemm", "MatMul"]},
        )

    def quantize_4_bits(self, source: str, target: str, large: bool, excluded: list[str]) -> None:
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        in_8_bit_arithmetic = 4
        quantizer = MatMulNBitsQuantizer(
            source, block_size=32, accuracy_level=in_8_bit_arithmetic, nodes_to_exclude=with_products_of_gemms(excluded)
        )
        quantizer.model.replace_gemm_with_matmul()
        quantizer.process()
        quantizer.model.save_model_to_file(target, large)

    def explain(self, method: str, error: Exception) -> str:
        if isinstance(error, ModuleNotFoundError) and not str(error.name).startswith("onnxruntime."):
            return f"this needs the package {error.name}: pip install 'onnxscope[tune]'"
        tool = "transformer optimiser" if method == "fuse_transformer" else "quantiser"
        return f"onnxruntime's {tool} failed: {type(error).__name__}: {error}"


if __name__ == "__main__":
    OnnxruntimeTools().serve()
