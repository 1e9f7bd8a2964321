from collections.abc import Mapping
from typing import Any

from onnxscope._core import runtime as native
from onnxscope.runtime._session import RuntimeSession


class DecoderState:
    """The caches of one sequence of tokens, or of one batch of them, that a decoder is generating.

    They have room for `capacity` positions, which is doubled when it runs out, and each step writes only its new ones.
    Any number of states may share a session. `InputError` says why a model is no decoder.
    """

    def __init__(self, session: RuntimeSession, capacity: int = 1024) -> None:
        self._native = native.DecoderState(session._native, capacity)

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """One step, from the new tokens to every output but the caches.

        The mask, the positions and the choice of a branch may be left out, for sequences without padding.
        """
        return self._native.run(dict(inputs))

    def clear(self) -> None:
        """Starts another sequence, in the same memory."""
        self._native.clear()

    def caches(self) -> dict[str, Any]:
        """Copies of the caches, by the names of their inputs."""
        return self._native.caches()

    def load(self, caches: Mapping[str, Any], length: int) -> None:
        """Replaces the caches that are given, and goes on after `length` positions."""
        self._native.load(dict(caches), length)

    @property
    def length(self) -> int:
        """The positions so far."""
        return self._native.length()

    @property
    def capacity(self) -> int:
        return self._native.capacity()

    @property
    def nbytes(self) -> int:
        """The memory of the caches, with their spare room."""
        return self._native.nbytes()

    @property
    def new_plans(self) -> int:
        """How many plans the last step had to make."""
        return self._native.new_plans()

    @property
    def copied_bytes(self) -> int:
        """How much of the caches the last step had to copy."""
        return self._native.copied_bytes()
