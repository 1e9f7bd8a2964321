"""Trained models with real inputs, for benchmarks of accuracy. Run alone, it makes them all and prints their paths.

Making them needs torch, timm, scikit-image and tokenizers. Later runs find them in the cache.
"""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import cached

SAMPLES = 32
PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "rocket")  # which come with scikit-image
MINILM = "Xenova/all-MiniLM-L6-v2"


def _export(name: str, path: Path) -> None:
    import timm
    import torch

    model = timm.create_model(f"{name}.a1_in1k", pretrained=True).eval()
    names = {"input_names": ["images"], "output_names": ["logits"]}
    torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),), path, dynamo=False, opset_version=17, **names)


def _write_photographs(folder: Path) -> None:
    """Random crops, normalised as for ImageNet."""
    from skimage import data, transform

    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    for index in range(SAMPLES):
        picture = getattr(data, random.choice(PHOTOGRAPHS))()
        side = int(min(picture.shape[:2]) * random.uniform(0.6, 1))
        top, left = (random.integers(size - side + 1) for size in picture.shape[:2])
        crop = transform.resize(picture[top : top + side, left : left + side], (224, 224))
        normalised = (crop - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        np.savez(folder / f"{index:02}.npz", images=normalised.transpose(2, 0, 1)[None].astype(np.float32))


def _write_passages(folder: Path) -> None:
    """Of 128 tokens each, from the prose of the manual."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    folder.mkdir(exist_ok=True)
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.enable_truncation(128)
    pages = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))
    words = " ".join(line for page in pages for line in re.findall(r"(?m)^[A-Za-z].*", page.read_text("utf-8"))).split()
    for index in range(SAMPLES):
        start = index * (len(words) // SAMPLES)
        ids = np.array([tokenizer.encode(" ".join(words[start : start + 150])).ids])
        feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        np.savez(folder / f"{index:02}.npz", **feeds)


def _quantize(source: Path, path: Path, for_x86: bool) -> None:
    from onnxruntime import quantization

    samples = (dict(np.load(file)) for file in sorted(photographs().iterdir()))

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Any:
            return next(samples, None)

    settings = {"per_channel": True, "activation_type": quantization.QuantType.QUInt8} if for_x86 else {}
    quantization.quantize_static(source, path, Reader(), **settings)


def resnet18() -> Path:
    return cached("resnet18.onnx", partial(_export, "resnet18"))


def resnet18_qdq() -> Path:
    """By the defaults of onnxruntime's quantize_static: signed activations, and one scale for each tensor."""
    return cached("resnet18_qdq.onnx", lambda path: _quantize(resnet18(), path, for_x86=False))


def resnet50() -> Path:
    return cached("resnet50.onnx", partial(_export, "resnet50"))


def resnet50_qdq() -> Path:
    """As onnxruntime runs it fastest: unsigned activations, and a scale for each channel."""
    return cached("resnet50_qdq.onnx", lambda path: _quantize(resnet50(), path, for_x86=True))


def photographs() -> Path:
    return cached("photographs", _write_photographs)


def minilm() -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(MINILM, "onnx/model.onnx"))


def passages() -> Path:
    return cached("passages", _write_passages)


if __name__ == "__main__":
    for make in resnet18, photographs, resnet18_qdq, resnet50_qdq, minilm, passages:
        print(make())
