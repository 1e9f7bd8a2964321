from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from onnxscope._core import runtime as native
from onnxscope._errors import InputError
from onnxscope.runtime._regions import ParallelRegionCollector, ParallelRegionReport, report_from
from onnxscope.runtime._values import NamedValues


@dataclass
class RuntimeParameters:
    """`threads` 0 means the cores that this process may really use, by its affinity and its cgroup."""

    threads: int = 0


@dataclass
class RuntimeSessionOptions:
    """With `override_initializers`, a run may replace the initializers that the graph also lists as inputs."""

    parameters: RuntimeParameters = field(default_factory=RuntimeParameters)
    parallel_region_collector: ParallelRegionCollector | None = None
    fuse: bool = True
    override_initializers: bool = False


class KernelInfo(NamedTuple):
    """What a run executes. `nodes` are the ids of the model's nodes that it computes, as in a report."""

    name: str
    op_type: str
    nodes: tuple[int, ...]


def _maps_of(name: str, keys: Sequence[object], matrix: Any) -> list[dict[object, float]]:
    if np.ndim(matrix) not in (1, 2) or np.shape(matrix)[-1] != len(keys):
        raise InputError(f"'{name}' has {len(keys)} keys, but values of the shape {list(np.shape(matrix))}")
    return [dict(zip(keys, row, strict=True)) for row in np.atleast_2d(matrix).tolist()]


class RuntimeSession:
    """A model that is ready to run. Shapes may change between runs, and several threads may run it at once.

    `model` is a path, `bytes` or a `ModelProto`. `UnsupportedError` lists all that it needs and that has no kernel.
    """

    def __init__(self, model: Any, options: RuntimeSessionOptions | None = None) -> None:
        options = options or RuntimeSessionOptions()
        collector = options.parallel_region_collector
        self._native = native.Session(
            model,
            options.parameters.threads,
            collector._native if collector else None,
            options.fuse,
            options.override_initializers,
        )
        self._input_names = tuple(self._native.input_names())
        self._output_names = tuple(self._native.output_names())
        keys = {name: self._native.map_keys(index) for index, name in enumerate(self._output_names)}
        self._map_keys = {name: found for name, found in keys.items() if found is not None}

    @property
    def input_names(self) -> tuple[str, ...]:
        return self._input_names

    @property
    def output_names(self) -> tuple[str, ...]:
        return self._output_names

    @property
    def threads(self) -> int:
        return self._native.threads()

    @property
    def kernels(self) -> tuple[KernelInfo, ...]:
        """What is left of the model after constants were folded and nodes fused."""
        return tuple(map(KernelInfo._make, self._native.kernels()))

    def run(self, inputs: Mapping[str, Any] | NamedValues) -> dict[str, Any]:
        """Every output by name. A tensor is an array, a sequence a list of arrays, and an empty optional `None`.

        Given a `RuntimeContext`, it takes the inputs from there and adds the outputs to it.
        """
        if isinstance(inputs, NamedValues):
            outputs = self.run({name: inputs.get(name) for name in self._input_names if name in inputs})
            for name, value in outputs.items():
                inputs.set(name, value)
            return outputs
        outputs = dict(zip(self._output_names, self._native.run(dict(inputs)), strict=True))
        for name, keys in self._map_keys.items():
            outputs[name] = _maps_of(name, keys, outputs[name])
        return outputs

    def parallel_region_report(self) -> ParallelRegionReport:
        """What the options' collector has recorded so far."""
        return report_from(*self._native.parallel_region_report())


def operators() -> list[tuple[str, str]]:
    """The domain and name of every operator that the runtime runs. The domain of `ai.onnx` is empty."""
    return native.operators()
