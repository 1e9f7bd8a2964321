from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from onnxscope._core import runtime as native

CounterStatus = Literal[
    "disabled", "unsupported", "permission_denied", "multiplexed", "overflowed", "valid", "out_of_descriptors"
]


class WorkerShare(NamedTuple):
    """One thread's part in a region. Worker 0 is the thread that called `run`."""

    worker: int
    start_delay_ns: int
    busy_time_ns: int
    cpu_time_ns: int
    iterations: int


@dataclass(frozen=True, slots=True)
class ParallelRegionEvent:
    """One parallel loop. `None` means unavailable, and never zero."""

    file_name: str
    line: int
    function_name: str
    label: str
    region_id: int
    parent_region_id: int | None
    run_id: int
    node: int | None
    total_iterations: int
    grain_size: int
    requested_threads: int
    admitted_threads: int
    observed_threads: int
    start_ns: int
    wall_time_ns: int
    cpu_utilization: float | None
    imbalance: float | None
    workers: tuple[WorkerShare, ...]
    page_faults: int
    context_switches: int
    counter_status: CounterStatus
    counter_time_enabled: int | None
    counter_time_running: int | None
    cpu_cycles: int | None
    retired_instructions: int | None
    llc_references: int | None
    llc_misses: int | None
    ipc: float | None
    llc_miss_rate: float | None


@dataclass(frozen=True, slots=True)
class ParallelRegionReport:
    """What a collector held at one moment. `counter_note` says why counters are missing, and what would enable them."""

    events: tuple[ParallelRegionEvent, ...]
    dropped_events: int
    counter_note: str | None


def report_from(events: list[dict[str, Any]], dropped_events: int, counter_note: str) -> ParallelRegionReport:
    for fields in events:
        fields["workers"] = tuple(map(WorkerShare._make, fields["workers"]))
    return ParallelRegionReport(
        tuple(ParallelRegionEvent(**fields) for fields in events), dropped_events, counter_note or None
    )


class ParallelRegionCollector:
    """Records up to `capacity` regions, and counts those that it then drops. Sessions and threads may share one."""

    def __init__(self, capacity: int = 4096, hardware_counters: bool = False) -> None:
        self._native = native.Collector(capacity, hardware_counters)
        self._capacity = capacity
        self._hardware_counters = hardware_counters

    @property
    def capacity(self) -> int:
        return self._capacity

    @property
    def hardware_counters(self) -> bool:
        return self._hardware_counters

    def report(self) -> ParallelRegionReport:
        return report_from(*self._native.report())

    def clear(self) -> None:
        """Makes room again. No run may be using the collector."""
        self._native.clear()
