"""The llm command: its tokens against a plain loop, and its sizes and limits against calculations by hand."""

import csv
import io
import json
import shutil

import numpy as np
import onnx
import pytest

import onnxscope
from decoder_support import (
    HEADS,
    LAYERS,
    POSITIONS,
    SHARED_HEADS,
    SIZE,
    VOCABULARY,
    WIDTH,
    PlainLoop,
    anonymous,
    decoder,
    recurrent,
    translator,
)
from runtime_support import normal
from support import data, run, run_json

ENGINES = ["onnxruntime", "builtin"]
PROMPT = [3, 14, 15, 9, 26]
BYTES_PER_TOKEN = LAYERS * 2 * SHARED_HEADS * SIZE * 4
LAYER_WEIGHTS = WIDTH * SIZE * (2 * HEADS + 2 * SHARED_HEADS)


@pytest.fixture
def machine(tmp_path):
    """Faster than any that runs the tests: 1 MB a microsecond, and ten times as many FLOPs."""
    path = tmp_path / "fast.json"
    peaks, levels = [{"dtype": "float32", "gflops": 10_000}], [{"level": "memory", "gbps": 1000}]
    path.write_text(json.dumps({"peaks": peaks, "bandwidths": levels, "memory_bytes": 2 << 20}))
    return path


def kinds(rows):
    return [row["kind"] for row in rows]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("style", ["spelled", "standard", "grouped", "scattered"])
def test_it_generates_what_a_plain_loop_does_whatever_the_names(style, engine, machine):
    model = anonymous(decoder(style))
    report = onnxscope.llm(model, engine=engine, values={"t0": PROMPT}, tokens=12, machine=machine, threads=1)
    prefill, first, last = report.generation
    assert first.generated_ids == PlainLoop(decoder(style)).generate(PROMPT, 12)
    assert prefill.generated_ids == last.generated_ids == []
    room = 640 if style == "scattered" else POSITIONS
    assert [(row.phase, row.context, row.tokens) for row in report.generation] == [
        ("prefill", 5, 5),
        ("decode", 5, 1),
        ("decode", room - 12, 1),
    ]
    for row in report.generation:
        assert row.kv_cache_bytes == row.context * BYTES_PER_TOKEN
        assert row.tokens_per_s == pytest.approx(1e6 * row.tokens / row.median_us)
        assert 0 < row.tokens_per_s < row.limit_tokens_per_s
        assert row.weights_us + row.attention_us + row.cache_copy_us + row.other_us == pytest.approx(row.median_us)
        counts = {kernel.part: 0 for kernel in row.kernels}
        for kernel in row.kernels:
            counts[kernel.part] += kernel.count
        assert counts["weights"] == 4 * LAYERS + 1 and counts["attention"] >= LAYERS
    is_copied = engine == "onnxruntime" and style in ("spelled", "standard")
    assert ("cache-copied" in kinds(report.findings)) == is_copied
    assert ("keys-expanded" in kinds(report.findings)) == (is_copied and style == "spelled")
    assert set(kinds(report.warnings)) <= {"disturbed-measurement"}


@pytest.mark.parametrize("engine", ENGINES)
def test_the_decoder_half_of_a_translator(engine, machine):
    encoded = {"encoder_hidden_states": normal(1, 11, 8)}
    values = encoded | {"input_ids": PROMPT}
    report = onnxscope.llm(translator(), engine=engine, values=values, context=[5, 40], tokens=8, machine=machine)
    plain = PlainLoop(translator(), {"past_self": "present_self", "past_cross": "present_cross"}, **encoded)
    assert report.generation[1].generated_ids == plain.generate(PROMPT, 8)
    assert kinds(report.decoder.caches) == ["growing", "encoder"]
    assert (report.decoder.cache_bytes_per_token, report.decoder.fixed_cache_bytes) == (8 * 4, 11 * 8 * 4)
    assert report.generation[2].cache_read_bytes == (40 + 11) * 8 * 4


@pytest.mark.parametrize("engine", ENGINES)
def test_a_model_with_only_recurrent_states(engine, machine):
    report = onnxscope.llm(recurrent(), engine=engine, values={"t": PROMPT}, tokens=8, machine=machine)
    assert report.generation[1].generated_ids == PlainLoop(recurrent(), {"u": "q", "v": "p"}).generate(PROMPT, 8)
    assert kinds(report.decoder.caches) == ["recurrent", "recurrent"]
    assert (report.generation[2].kv_cache_bytes, report.decoder.fixed_cache_bytes) == (0, (8 + 3 * 8) * 4)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_model_that_takes_one_token_at_a_time(engine, machine):
    model = decoder("grouped")
    for value in model.graph.input[0], model.graph.input[2], model.graph.output[0]:
        value.type.tensor_type.shape.dim[1].dim_value = 1
    report = onnxscope.llm(model, engine=engine, values={"input_ids": PROMPT}, context=5, tokens=6, machine=machine)
    assert report.generation[1].generated_ids == PlainLoop(decoder("grouped")).generate(PROMPT, 6)
    assert report.generation[0].tokens == 1 and report.generation[0].steps % len(PROMPT) == 0


@pytest.mark.parametrize("engine", ENGINES)
def test_a_model_that_takes_embeddings(engine, machine):
    model = decoder("grouped")
    del model.graph.node[0], model.graph.initializer[0]
    model.graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info("e", 1, ["batch", "seq", WIDTH]))
    report = onnxscope.llm(model, engine=engine, prompt=4, context=9, tokens=3, machine=machine)
    assert [given.role for given in report.decoder.inputs] == ["embeddings", "mask", "positions"]
    assert report.generation[1].steps == 3 and report.generation[1].generated_ids == []


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name, per_token, fixed", [("gpt2", 5 * 2 * 4 * 8 * 4, 0), ("lfm2", 4 * 4 * 8 * 4, 1024)])
def test_published_folders(name, per_token, fixed, engine, machine):
    report = run_json("llm", data(f"decoders/{name}"), "--engine", engine, "--machine", machine)
    assert [row["context"] for row in report["generation"]] == [128, 128, 480]
    assert (report["decoder"]["cache_bytes_per_token"], report["decoder"]["fixed_cache_bytes"]) == (per_token, fixed)
    assert len(report["generation"][1]["generated_ids"]) == 32
    assert set(kinds(report["warnings"])) <= {"disturbed-measurement"}


def test_the_limits_by_hand(machine):
    report = onnxscope.llm(decoder("grouped"), estimate=True, prompt=100, context=600, machine=machine)
    prefill, decode = report.generation
    products = LAYERS * LAYER_WEIGHTS + WIDTH * VOCABULARY
    assert decode.weight_bytes == 4 * (products + 2 * WIDTH)  # and a row of each of the two tables
    assert decode.limit_us == pytest.approx((decode.weight_bytes + 600 * BYTES_PER_TOKEN) / 1e6)
    assert decode.limit_tokens_per_s == pytest.approx(1e6 / decode.limit_us)
    seen_scores = LAYERS * HEADS * 100 * 101 / 2
    assert prefill.limit_us == pytest.approx(2 * (100 * products + seen_scores * 2 * SIZE) / 1e7)
    assert (prefill.bound, decode.bound, decode.median_us, report.engine) == ("compute", "memory", None, None)
    assert decode.memory_bytes == report.decoder.param_bytes + 600 * BYTES_PER_TOKEN + 4 * VOCABULARY
    assert "fits into the machine's 2.00 MiB" in str(report) and kinds(report.warnings) == []

    crowded = onnxscope.llm(decoder("grouped"), estimate=True, context=600, batch=16, machine=machine)
    assert crowded.generation[1].kv_cache_bytes == 16 * 600 * BYTES_PER_TOKEN
    assert kinds(crowded.warnings) == ["does-not-fit"]

    windowed = onnxscope.llm(decoder("windowed"), estimate=True, context=600, machine=machine)
    assert windowed.generation[1].cache_read_bytes == 8 * BYTES_PER_TOKEN


def test_only_the_chosen_experts_count(machine):
    experts = {"up": normal(8, 64, WIDTH), "down": normal(8, WIDTH, 64), "router": normal(WIDTH, 8), "rows": [-1, 8]}
    feed = """g3$ = MatMul(r$, router) g$ = Reshape(g3$, rows)
              y$ = com.microsoft.MoE<k = 2, activation_type = "relu">(r$, g$, up, , down)"""
    model = decoder("grouped", feed=feed, **experts)
    plain, mixed = (onnxscope.llm(each, estimate=True, machine=machine) for each in (decoder("grouped"), model))
    more = 2 * 2 * 64 * WIDTH + 8 * WIDTH - LAYERS * WIDTH * WIDTH  # both layers share these experts
    assert mixed.generation[1].weight_bytes - plain.generation[1].weight_bytes == 4 * more


@pytest.mark.parametrize("level", [0, 4])
def test_four_bits_without_int8(level, machine):
    feed = f"""y$ = com.microsoft.MatMulNBits<K = {WIDTH}, N = {WIDTH}, bits = 4, block_size = 32,
               accuracy_level = {level}>(r$, packed, scales)"""
    model = decoder("grouped", feed=feed, packed=np.ones((WIDTH, 1, 16), np.uint8), scales=normal(WIDTH))
    findings = onnxscope.llm(model, estimate=True, machine=machine).findings
    assert ("weights-without-int8" in kinds(findings)) == (level == 0)


def test_an_estimate_needs_no_weights(machine):
    report = run_json("llm", data("models/static_only/phi4_no_weights.onnx"), "--estimate", "--machine", machine)
    assert report["generation"][2]["kv_cache_bytes"] == 2048 * 2 * 2 * 8 * 128 * 4
    assert kinds(report["findings"]) == ["keys-expanded", "cache-copied", "logits-for-whole-prompt"]
    assert not any("--dim" in finding["remedy"] or "Fix" in finding["remedy"] for finding in report["findings"])
    assert "phi4" in run("llm", data("models/static_only/phi4_no_weights.onnx"), status=2).stderr


def test_logits_of_the_last_token_alone_are_no_finding(machine):
    model = decoder("grouped")
    model.graph.node[-1].input[0] = "kept"
    cut = onnx.helper.make_node("Slice", [f"x{LAYERS}", "end", "beyond", "second"], ["kept"])
    model.graph.node.insert(len(model.graph.node) - 1, cut)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.array([n]), name) for name, n in [("end", -1), ("beyond", 9999)]
    )
    assert kinds(onnxscope.llm(model, estimate=True, machine=machine).findings) == []


@pytest.mark.parametrize("engine", ENGINES)
def test_a_sweep_of_the_batch_in_every_format(engine, machine, tmp_path):
    onnx.save(decoder("grouped"), tmp_path / "model.onnx")
    options = ["--sweep", "batch=3,1", "--prompt", 6, "--context", "6,30", "--tokens", 4, "--engine", engine]
    table = run("llm", tmp_path, *options, "--machine", machine, "-o", tmp_path / "run.json").stdout
    report = onnxscope.Report.load(tmp_path / "run.json")
    assert [(row.batch, row.context) for row in report.generation] == [(b, c) for b in (1, 3) for c in (6, 6, 30)]
    assert report.generation[5].tokens_per_s == pytest.approx(3e6 / report.generation[5].median_us)
    assert report.generation[1].generated_ids == report.generation[4].generated_ids
    assert [point.throughput for point in report.sweep.points] == [report.generation[i].tokens_per_s for i in (1, 4)]
    assert (
        table == run("llm", tmp_path / "run.json").stdout and "Kernels of a step at a context of 30, batch 3" in table
    )
    assert [row["context"] for row in csv.DictReader(io.StringIO(report.to_csv()))] == ["6", "6", "30"] * 2
    assert "| decode | 3 | 30 |" in report.to_markdown()


def test_the_configuration_helps_and_is_never_needed(machine, tmp_path):
    for name in "a", "b":
        shutil.copy(data("decoders/lfm2/decoder.onnx"), tmp_path / f"{name}.onnx")
    assert "several decoders. Name one: a.onnx, b.onnx" in run("llm", tmp_path, status=2).stderr
    config, estimate = tmp_path / "genai_config.json", {"estimate": True, "machine": machine}
    config.write_text(json.dumps({"model": {"context_length": 300, "decoder": {"filename": "b.onnx"}}}), "utf-16")
    report = onnxscope.llm(tmp_path, **estimate)
    assert report.model.path.endswith("b.onnx") and report.generation[2].context == 299
    assert onnxscope.llm(tmp_path / "a.onnx", **estimate).generation[2].context == 2048
    assert "genai_config.json" in run("llm", tmp_path, "-o", config, status=2).stderr
    config.write_text("{")
    assert "unread-config" in kinds(onnxscope.llm(tmp_path / "b.onnx", **estimate).warnings)


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"context": 690, "tokens": 20}, "has room for 700 positions, and 20 steps after 690 tokens would need 710"),
        ({"prompt": 7, "values": {"input_ids": PROMPT}}, "given both as 7 and as 5"),
        ({"values": {"input_ids": [VOCABULARY]}}, "50 is no token of 'input_ids'"),
        ({"values": {"input_ids": "hello"}}, "not text"),
        ({"values": {"ids": PROMPT}}, "no input 'ids'"),
        ({"dims": {"past": 4}}, "--context"),
        ({"sweep": ("past", [1, 2])}, "batch or threads"),
        ({"sweep": ("batch", [1, 2]), "batch": 4}, "both given and swept"),
        ({"tokens": 0}, "tokens must be from 1"),
        ({"context": 0}, "a context must be from 1"),
    ],
)
def test_mistakes_are_explained(options, cause):
    with pytest.raises(onnxscope.InputError, match=cause):
        onnxscope.llm(decoder(), engine="builtin", **options)


@pytest.mark.parametrize("name, cause", [("bert_toy", "later state"), ("gtcrn_stream", "tokens or their embeddings")])
def test_other_models_are_told_so(name, cause):
    message = run("llm", data(f"models/{name}.onnx"), status=2).stderr
    assert f"{name}.onnx: this is no decoder with a cache" in message and cause in message
