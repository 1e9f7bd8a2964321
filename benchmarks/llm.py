"""Tokens a second from `onnxscope llm`, beside onnxruntime-genai's own loop, and its tokens beside transformers'.

Needs onnxruntime-genai, torch and transformers. Without arguments it builds SmolLM2-135M in 4 bits and in float32.
Arguments are folders with decoders instead: those with a genai_config.json get the first table, the first one the
second, and all the third.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import COMMAND, cached, isolated, print_setting, print_table

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "The history of the steam engine begins in the first century, when"
CONTEXTS, TOKENS, THREADS, ROUNDS = (128, 2048), 32, 2, 9


def build(precision: str, folder: Path) -> None:
    from huggingface_hub import snapshot_download

    source = snapshot_download(SMOLLM, allow_patterns=["*.json", "*.safetensors", "*.txt"])
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-i", source, "-o", folder, "-e", "cpu"]
    subprocess.run([*builder, "-p", precision, "-c", folder / "cache"], check=True, capture_output=True)


def decode_rows(folder: Path, engine: str, *options: object, threads: int = THREADS) -> list[dict[str, Any]]:
    command = [COMMAND, "llm", folder, "--engine", engine, "--threads", threads, "--tokens", TOKENS, *options]
    if engine == "onnxruntime":
        command += ["--python", sys.executable]
    result = subprocess.run([*map(str, command), "--format", "json"], check=True, capture_output=True)
    return json.loads(result.stdout)["generation"][1:]


def at_contexts(folder: Path, engine: str, contexts: tuple[int, ...] = CONTEXTS) -> list[dict[str, Any]]:
    return decode_rows(folder, engine, "--prompt", contexts[0], "--context", ",".join(map(str, contexts)))


def genai_rates(folder: Path) -> list[float]:
    """Each context is reached by a prompt of that length."""
    import onnxruntime_genai as genai

    config = genai.Config(str(folder))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": THREADS}}}}))
    model, rates = genai.Model(config), []
    for context in CONTEXTS:
        parameters = genai.GeneratorParams(model)
        length = CONTEXTS[-1] + TOKENS + 2
        parameters.set_search_options(max_length=length, min_length=length, do_sample=False)
        generator = genai.Generator(model, parameters)
        generator.append_tokens(np.random.default_rng(0).integers(100, 10_000, context, np.int32))
        generator.generate_next_token()  # from the prompt's logits
        times = []
        for _ in range(TOKENS):
            start = time.perf_counter()
            generator.generate_next_token()
            times.append(time.perf_counter() - start)
        rates.append(1 / statistics.median(times))
        del generator
    return rates


def beside_genai(folder: Path) -> list[list[object]]:
    turns = [(at_contexts(folder, "onnxruntime"), isolated(genai_rates, folder)) for _ in range(ROUNDS)]
    rows = []
    for i, context in enumerate(CONTEXTS):
        pairs = [(ours[i]["tokens_per_s"], theirs[i]) for ours, theirs in turns]
        ratios = sorted(ours / theirs for ours, theirs in pairs)
        ours, theirs = (f"{statistics.median(rates):.1f}" for rates in zip(*pairs, strict=True))
        ratio = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        rows.append([folder.name, f"{context:,}", ours, theirs, ratio, f"{turns[0][0][i]['limit_tokens_per_s']:.0f}"])
    return rows


def beside_onnxruntime(folder: Path, threads: int, context: int = 512) -> list[object]:
    """The built-in engine's step, beside onnxruntime's and the time that memory takes to deliver what a step reads."""
    machine = json.loads(subprocess.check_output([COMMAND, "machine", "--format", "json"]))["machine"]
    gbps = machine["bandwidths"][-1]["gbps_one_thread" if threads == 1 else "gbps"]
    engines = "builtin", "onnxruntime"
    turns = [
        [decode_rows(folder, name, "--context", context, threads=threads)[0] for name in engines] for _ in range(ROUNDS)
    ]
    ours, theirs = (statistics.median(row["median_us"] for row in rows) for rows in zip(*turns, strict=True))
    speed_up = statistics.median(their["median_us"] / our["median_us"] for our, their in turns)
    reading_us = (turns[0][0]["weight_bytes"] + turns[0][0]["cache_read_bytes"]) / gbps / 1e3
    times = (f"{us / 1e3:.2f} ms" for us in (ours, theirs, reading_us))
    return [folder.name, threads, *times, f"{speed_up:.2f}×", f"{reading_us / ours:.0%}"]


def growth(folder: Path, engine: str) -> list[object]:
    """What the long context adds to a step, beside the least time for reading the longer cache."""
    short, long = decode_rows(folder, engine)
    added_bytes = long["cache_read_bytes"] - short["cache_read_bytes"]
    times = [short["median_us"], long["median_us"], long["median_us"] - short["median_us"]]
    times += [long["attention_us"] - short["attention_us"], long["cache_copy_us"]]
    times += [long["attention_limit_us"] - short["attention_limit_us"]]
    return [
        folder.name,
        engine,
        f"{long['context']:,}",
        f"{added_bytes / 2**20:.0f} MiB",
        *(f"{us / 1e3:.1f} ms" for us in times),
    ]


def transformers_tokens() -> tuple[list[int], list[int]]:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    prompt = AutoTokenizer.from_pretrained(SMOLLM)(TEXT, return_tensors="pt").input_ids
    model = AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
    whole = model.generate(prompt, max_new_tokens=TOKENS, do_sample=False, eos_token_id=None, pad_token_id=0)
    return prompt[0].tolist(), whole[0, prompt.shape[1] :].tolist()


def check_tokens(folder: Path) -> None:
    prompt, expected = isolated(transformers_tokens)
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, [prompt])
        for engine in "onnxruntime", "builtin":
            (row,) = decode_rows(folder, engine, "--value", f"input_ids=@{file.name}", "--context", len(prompt))
            same = sum(ours == theirs for ours, theirs in zip(row["generated_ids"], expected, strict=True))
            print(f"{engine} chooses {same} of the {TOKENS} tokens that transformers does")


def main() -> None:
    given = [Path(name) for name in sys.argv[1:]]
    folders = given or [cached(f"smollm2-{precision}", partial(build, precision)) for precision in ("int4", "fp32")]
    print_setting("onnxruntime", "onnxruntime-genai")
    rows = [row for folder in folders if (folder / "genai_config.json").exists() for row in beside_genai(folder)]
    print_table(["Model", "Context", "onnxscope llm", "onnxruntime-genai", "Ratio", "The limit"], rows)
    print()
    rows = [beside_onnxruntime(folders[0], threads) for threads in (1, THREADS)]
    print_table(["Model", "Threads", "Built-in", "onnxruntime", "Memory allows", "Speed-up", "Of memory's rate"], rows)
    print()
    header = ["Model", "Engine", "Context", "More to read", "Step at 128", "Step there", "Added", "By attention"]
    rows = [growth(folder, engine) for folder in folders for engine in ("builtin", "onnxruntime")]
    print_table([*header, "Copying", "At the limit"], rows)
    if not given:
        check_tokens(folders[1])


if __name__ == "__main__":
    main()
