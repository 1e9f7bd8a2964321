"""A cache that the caller owns, against a loop that feeds onnxruntime's presents back by hand."""

import numpy as np
import pytest

import onnxscope
from decoder_support import (
    BUFFER,
    LAYERS,
    SHARED_HEADS,
    SIZE,
    STYLES,
    VOCABULARY,
    PlainLoop,
    decoder,
    parsed,
    recurrent,
    translator,
)
from onnxscope import runtime
from runtime_support import assert_agree, model_of, normal, session_of
from support import data

COPYING = ["tiled", "sliced"]


def state_of(model, capacity=1024, threads=1, **options):
    return runtime.DecoderState(session_of(model.SerializeToString(), threads, **options), capacity)


def ids_of(batch, count, seed=0):
    return np.random.default_rng([seed, count]).integers(0, VOCABULARY, (batch, count))


def follow(state, plain, steps, tolerance=2e-5, name="input_ids", **constants):
    for ids in steps:
        (logits,) = state.run({name: ids, **constants}).values()
        assert_agree({"logits": logits}, {"logits": plain.step(ids)}, tolerance)
    assert state.length == plain.length
    assert_agree(state.caches(), dict(sorted(plain.caches.items())), tolerance)


@pytest.mark.parametrize("batch, prompt, threads", [(1, 5, 1), (3, 1, 1), (2, 530, 2)])
@pytest.mark.parametrize("style", STYLES)
def test_steps_agree_while_the_room_runs_out(style, batch, prompt, threads):
    model = decoder(style)
    state = state_of(model, capacity=prompt + 2, threads=threads)
    follow(state, PlainLoop(model, batch=batch), [ids_of(batch, prompt), *(ids_of(batch, 1, i) for i in range(6))])


@pytest.mark.parametrize("style", STYLES)
def test_a_later_step_may_take_several_tokens(style):
    model = decoder(style)
    follow(state_of(model, fuse=False), PlainLoop(model), [ids_of(1, count) for count in (4, 1, 3, 1, 2)])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("style", STYLES)
def test_a_step_makes_no_plan_and_copies_no_cache(style, dtype):
    state = state_of(decoder(style, dtype))
    for count in 7, 1, 1:
        state.run({"input_ids": ids_of(1, count)})
    for seed in range(20):
        state.run({"input_ids": ids_of(1, 1, seed)})
        assert state.new_plans == 0
        assert (state.copied_bytes > 0) == (style in COPYING)


@pytest.mark.parametrize("style", ["spelled", "joined", "standard", "grouped", "scattered", "sliced"])
def test_half_precision(style):
    model = decoder(style, np.float16)
    follow(state_of(model), PlainLoop(model), [ids_of(1, count) for count in (6, 1, 1)], tolerance=2e-2)


def test_keys_and_values_in_one_tensor():
    path = data("decoders/gpt2/past.onnx")
    state = runtime.DecoderState(session_of(path), capacity=6)
    plain = PlainLoop(path, {f"past_{layer}": f"present_{layer}" for layer in range(5)}, batch=2)
    follow(state, plain, [ids_of(2, count).astype(np.int32) for count in (4, 1, 1, 1, 1)])
    assert (state.new_plans, state.copied_bytes) == (0, 0)


def test_the_encoders_cache_is_made_once():
    model, encoded = translator(), {"encoder_hidden_states": normal(1, 11, 8)}
    plain = PlainLoop(model, {"past_self": "present_self", "past_cross": "present_cross"}, **encoded)
    state = state_of(model)
    follow(state, plain, [ids_of(1, count) for count in (3, 1, 1, 1)], **encoded)
    assert (state.new_plans, state.copied_bytes) == (0, 0)


def test_recurrent_states_start_as_zeros_each_time():
    state = state_of(recurrent())
    for batch in 2, 2, 1:
        state.clear()
        plain = PlainLoop(recurrent(), {"u": "q", "v": "p"}, batch=batch)
        follow(state, plain, [ids_of(batch, count) for count in (5, 1, 1)], name="t")


def test_other_readers_see_the_past_as_it_was():
    """One extends it too, one loops over it, and the last reads a buffer after the step has written into it."""
    model = parsed(
        """(int64[b, n] input_ids, int64[b] start, float[b, past, 2] past_a, float[b, 8, 2] past_b)
           => (float[b, 2] logits, float[b, total, 2] new_a, float[b, 8, 2] new_b) {
             e = Gather(words, input_ids) minus = Neg(e) other = Concat<axis = 1>(past_a, minus)
             new_a = Concat<axis = 1>(past_a, e) new_b = TensorScatter<axis = 1>(past_b, e, start)
             looped = Loop(once, , new_a)
               <body = again (int64 i, bool go, float[b, t, 2] x) => (bool on, float[b, t, 2] y) {
               on = Identity(go) y = Mul(x, other) }>
             s = ReduceSum<keepdims = 0>(looped, second) t = ReduceSum<keepdims = 0>(past_b, second)
             logits = Add(s, t) }""",
        {"words": normal(VOCABULARY, 2), "once": 1, "second": [1]},
    )
    follow(state_of(model), PlainLoop(model), [ids_of(1, count) for count in (2, 1, 3, 1)])


def test_states_share_a_session_and_take_over_each_others_caches():
    model = decoder()
    session = session_of(model.SerializeToString())
    first, second = runtime.DecoderState(session), runtime.DecoderState(session, 4)
    del session
    plain = PlainLoop(model)
    follow(first, plain, [ids_of(1, 9)])
    second.load(first.caches(), first.length)
    first.run({"input_ids": ids_of(1, 2)})
    follow(second, plain, [ids_of(1, 1), ids_of(1, 1, 1)])
    assert first.nbytes == 1024 * LAYERS * 2 * SHARED_HEADS * SIZE * 4 and second.capacity >= 11


def test_a_step_that_fails_adds_nothing():
    model = decoder("grouped")
    state, plain = state_of(model), PlainLoop(model)
    follow(state, plain, [ids_of(1, 3)])
    for inputs, cause in [
        ({"input_ids": np.array([[VOCABULARY]])}, "Gather"),
        ({"input_ids": ids_of(2, 1)}, "clear the state first"),
        ({"input_ids": ids_of(1, 0)}, "is empty"),
        ({"input_ids": ids_of(1, 1), "past_k0": plain.caches["past_k0"]}, "load it"),
        ({}, "'input_ids' is missing"),
    ]:
        with pytest.raises(onnxscope.InputError, match=cause):
            state.run(inputs)
    with pytest.raises(onnxscope.InputError, match="holds 3 positions, not 2"):
        state.load(state.caches(), 2)
    with pytest.raises(onnxscope.InputError, match="no cache 'logits'"):
        state.load({"logits": normal(1)}, 3)
    follow(state, plain, [ids_of(1, 1)])


def test_a_full_buffer_and_a_model_that_is_no_decoder():
    state = state_of(decoder("scattered"))
    state.run({"input_ids": ids_of(1, BUFFER)})
    with pytest.raises(onnxscope.InputError, match=f"do not fit a cache of {BUFFER}"):
        state.run({"input_ids": ids_of(1, 1)})
    with pytest.raises(onnxscope.InputError, match="no decoder"):
        runtime.DecoderState(session_of(model_of("(float[2] x) => (float[2] y) { y = Relu(x) }")))
