"""A decoder's loop in onnxruntime, for bound_generation.cpp.

As in onnxruntime-genai, the caches are bound, and never pass through Python: a present is the past's own memory where
the model allows that, and otherwise becomes the next past.
"""

from __future__ import annotations

import time
from typing import Any, NamedTuple


class Cache(NamedTuple):
    past: str
    present: str | None  # None where no step makes it
    dtype: str
    shape: list[int]  # at the start of a sequence
    axis: int | None  # of the positions
    shared: bool
    made_once: bool  # by the first step; later ones leave a placeholder in the present


class Generation:
    def __init__(
        self, driver: Any, tokens: Any, logits: str, vocabulary: int | None, caches: list[Any], given: dict[str, Any]
    ) -> None:
        self.driver, self.np = driver, driver.np
        self.tokens, self.logits, self.vocabulary = tokens, logits, vocabulary
        self.caches = [Cache(**cache) for cache in caches]
        self.device = "cuda" if driver.providers[0].name.startswith(("CUDA", "Tensorrt")) else "cpu"
        self.device_id = int(driver.options_of(driver.providers[0]).get("device_id", 0))
        self.empty = {cache.past: self.first_value(cache, given) for cache in self.caches}
        self.clear()

    def first_value(self, cache: Cache, given: dict[str, Any]) -> Any:
        # Memory that was never written is all one page, and too quick to read.
        is_given = cache.past in given
        return self.on_device(
            self.driver.read(given[cache.past]) if is_given else self.np.full(cache.shape, 0, cache.dtype)
        )

    def on_device(self, array: Any) -> Any:
        return self.driver.engine.OrtValue.ortvalue_from_numpy(array, self.device, self.device_id)

    def clear(self) -> None:
        self.values, self.length, self.binding = dict(self.empty), 0, None

    def resize(self, length: int) -> None:
        """Also lets go of the session, which its outputs would keep alive."""
        for cache in self.caches:
            held = self.values[cache.past].numpy()
            if cache.axis is None:
                self.values[cache.past] = self.on_device(held.copy())
                continue
            room = held.shape[cache.axis]
            is_buffer = cache.shape[cache.axis] > 0
            resized = held.take(self.np.arange(room if is_buffer else length) % min(self.length, room), cache.axis)
            if cache.shared:
                self.values[cache.past].update_inplace(resized)
            else:
                self.values[cache.past] = self.on_device(resized)
        self.length, self.binding = length, None

    def bind_session(self) -> None:
        self.binding = self.driver.session.io_binding()
        self.renewed = [cache for cache in self.caches if cache.present and not cache.shared]
        self.bind_renewed_outputs()  # first, so that these are the first of the binding's outputs
        for cache in self.caches:
            self.binding.bind_ortvalue_input(cache.past, self.values[cache.past])
            if cache.shared:
                self.binding.bind_ortvalue_output(cache.present, self.values[cache.past])

    def bind_renewed_outputs(self) -> None:
        self.binding.bind_output(self.logits)
        for cache in self.renewed:
            self.binding.bind_output(cache.present, self.device, self.device_id)

    def step(self, inputs: dict[str, Any]) -> list[Any]:
        """Chooses the next tokens, and returns the presents that are not shared."""
        binding = self.binding
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        if self.tokens["name"] not in inputs:
            binding.bind_cpu_input(
                self.tokens["name"], self.chosen.astype(self.tokens["dtype"]).reshape(self.tokens["shape"])
            )
        self.bind_renewed_outputs()
        self.driver.session.run_with_iobinding(binding)
        logits, *presents = binding.get_outputs()[: 1 + len(self.renewed)]
        scores = logits.numpy()
        if scores.dtype.kind == "f":
            scores = scores.reshape(self.tokens["batch"], -1, scores.shape[-1])
            self.chosen = scores[:, -1, : self.vocabulary].argmax(-1)
        else:
            self.chosen = scores.reshape(self.tokens["batch"], -1)[:, -1].copy()
        return presents

    def advance(self, presents: list[Any], tokens: int) -> None:
        for cache, present in zip(self.renewed, presents):  # noqa: B905, as an older Python lacks `strict`
            if not cache.made_once or self.length == 0:
                self.values[cache.past] = self.on_device(present.numpy().copy()) if cache.made_once else present
                self.binding.bind_ortvalue_input(cache.past, self.values[cache.past])
        self.length += tokens

    def run(self, common: dict[str, Any], repeats: bool, steps: list[Any]) -> dict[str, list[int]]:
        common = {name: self.driver.read(value) for name, value in common.items()}
        feeds = [common | {name: self.driver.read(value) for name, value in step.items()} for step in steps]
        if self.binding is None:
            self.bind_session()
        times, chosen, last_heartbeat = [], [], time.perf_counter_ns()
        for inputs in feeds:
            given = inputs.get(self.tokens["name"])
            start = time.perf_counter_ns()
            presents = self.step(inputs)
            if not repeats or inputs is feeds[-1]:
                self.advance(presents, 1 if given is None else given.shape[self.tokens["axis"]])
            end = time.perf_counter_ns()
            times.append(end - start)
            chosen.append(int(self.chosen[0]))
            if end - last_heartbeat > self.driver.heartbeat_ns:
                self.driver.say({"working": True})
                last_heartbeat = end
        return {"times": times, "chosen": chosen}
