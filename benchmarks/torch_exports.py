"""Published PyTorch models, exported by both of PyTorch's exporters, with PyTorch's own counts.

Needs torch, transformers, timm and onnxscript. Run alone, it makes every export and prints its path.
"""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from harness import cached

EXPORTERS = ("torchscript", "dynamo")


class Subject(NamedTuple):
    module: Any
    inputs: dict[str, Any]
    outputs: list[str]
    dynamic_axes: dict[str, dict[int, str]]


def _calling(model: Any, forward: Callable[..., Any]) -> Any:
    """A module that takes and gives plain tensors, as the exporters need."""
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *inputs: Any) -> Any:
            return forward(self.model, *inputs)

    return Wrapper().eval()


def _resnet50() -> Subject:
    import timm
    import torch

    model = timm.create_model("resnet50.a1_in1k", pretrained=True)
    return Subject(_calling(model, lambda m, x: m(x)), {"images": torch.randn(1, 3, 224, 224)}, ["logits"], {})


def _vit() -> Subject:
    import torch
    from transformers import ViTForImageClassification

    model = ViTForImageClassification.from_pretrained("google/vit-base-patch16-224", attn_implementation="eager")
    return Subject(_calling(model, lambda m, x: m(x).logits), {"images": torch.randn(1, 3, 224, 224)}, ["logits"], {})


def _gpt2() -> Subject:
    import torch
    from transformers import DynamicCache, GPT2LMHeadModel

    def forward(model: Any, ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
        caches = DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        result = model(ids, attention_mask=mask, position_ids=positions, past_key_values=caches, use_cache=True)
        return result.logits, *(part for layer in result.past_key_values.layers for part in (layer.keys, layer.values))

    model = GPT2LMHeadModel.from_pretrained("openai-community/gpt2", attn_implementation="eager")
    new, past = 8, 24
    parts = [f"{layer}.{part}" for layer in range(model.config.n_layer) for part in ("key", "value")]
    inputs = {
        "input_ids": torch.randint(1000, (1, new)),
        "attention_mask": torch.ones(1, past + new, dtype=torch.int64),
        "position_ids": torch.arange(past, past + new)[None],
        **{f"past.{part}": torch.randn(1, 12, past, 64) for part in parts},
    }
    axes = {"input_ids": {1: "seq"}, "attention_mask": {1: "total"}, "position_ids": {1: "seq"}}
    axes |= {f"past.{part}": {2: "past"} for part in parts}
    return Subject(_calling(model, forward), inputs, ["logits", *(f"present.{part}" for part in parts)], axes)


def _whisper() -> Subject:
    import torch
    from transformers import WhisperForConditionalGeneration

    def forward(model: Any, features: Any, ids: Any, mask: Any) -> Any:
        return model(features, decoder_input_ids=ids, decoder_attention_mask=mask, use_cache=False).logits

    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny", attn_implementation="eager")
    ids = torch.randint(1000, (1, 16))
    inputs = {"features": torch.randn(1, 80, 3000), "ids": ids, "mask": torch.ones_like(ids)}
    return Subject(_calling(model, forward), inputs, ["logits"], {})


MODELS = {"resnet50": _resnet50, "vit": _vit, "gpt2": _gpt2, "whisper": _whisper}


@cache
def _subject(name: str) -> Subject:
    return MODELS[name]()


def _export(subject: Subject, exporter: str, path: Path) -> None:
    import torch

    if exporter == "torchscript":
        options = {"dynamo": False, "opset_version": 17, "dynamic_axes": subject.dynamic_axes}
    else:
        shapes = tuple(subject.dynamic_axes.get(name) for name in subject.inputs)
        options = {"dynamo": True, "external_data": False, "dynamic_shapes": (shapes,) if any(shapes) else None}
    with torch.no_grad():
        arguments = tuple(subject.inputs.values())
        torch.onnx.export(
            subject.module, arguments, path, input_names=list(subject.inputs), output_names=subject.outputs, **options
        )


def _count(subject: Subject, path: Path) -> None:
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        subject.module(*subject.inputs.values())
    counts = {
        "macs": counter.get_total_flops() // 2,
        "parameters": {name: list(weight.shape) for name, weight in subject.module.named_parameters()},
        "inputs": {name: [list(x.shape), str(x.numpy().dtype)] for name, x in subject.inputs.items()},
    }
    path.write_text(json.dumps(counts))


def exported(name: str, exporter: str) -> Path:
    return cached(f"{name}_{exporter}.onnx", lambda path: _export(_subject(name), exporter, path))


def torch_counts(name: str) -> dict[str, Any]:
    """Half of FlopCounterMode's count, each parameter's shape, and each input's shape and type."""
    return json.loads(cached(f"{name}_torch.json", lambda path: _count(_subject(name), path)).read_text())


if __name__ == "__main__":
    for model_name in MODELS:
        for exporter_name in EXPORTERS:
            print(exported(model_name, exporter_name))
