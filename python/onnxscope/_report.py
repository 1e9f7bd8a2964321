"""The report that every analysis answers with."""

from __future__ import annotations

import html
import json
import os
import shutil
from typing import Any

from onnxscope._core import profile
from onnxscope._core import report as native
from onnxscope._tables import Table, section_of


class Report:
    """Its attributes are the sections of its JSON. One that does not apply is `None`, or an empty table."""

    command: str
    model: Any
    totals: Any
    memory: Any
    engine: Any
    machine: Any
    latency: Any
    counters: Any
    diff: Any
    sweep: Any
    comparison: Any
    layers: Any
    rewriting: Any
    tuning: Any
    decoder: Any
    dimensions: Table
    types: Table
    findings: Table
    warnings: Table
    groups: Table
    modules: Table
    weights: Table
    nodes: Table
    kernels: Table
    removed_nodes: Table
    timeline: Table
    candidates: Table
    tensors: Table
    rewrites: Table
    generation: Table
    problems: Table

    def __init__(self, data: native.Report) -> None:
        self._native = data

    def __getattr__(self, name: str) -> Any:
        # A section is converted when it is first used, so that the totals of a huge graph cost nothing.
        kind = Report.__annotations__.get(name)
        if kind is None:
            raise AttributeError(f"a report has no section '{name}'")
        self.__dict__[name] = Table(self._native, name) if kind == "Table" else section_of(self._native, name)
        return self.__dict__[name]

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Report:
        """Reads a report that was saved as JSON."""
        return Report(native.load(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .json, .csv, .md or .html file, by the extension."""
        self._native.save(path)

    def save_netron(self, path: str | os.PathLike[str]) -> None:
        """Writes each node's figures as a file to drop onto the model in Netron."""
        profile.save_netron(self._native, path)

    def exceeds(self, fraction: float) -> bool:
        """Of a diff: whether the latency, or for models the MACs, is worse by more than `fraction`, beyond noise.

        Of a comparison: whether a candidate is slower in that way, or could not run.
        """
        return profile.exceeds(self._native, fraction)

    def grouped(self, by: str, depth: int = 0) -> Report:
        """A copy whose `groups` add up its rows by "op", "module", "block", "class", "shape" or "provider".

        A block is a module with its repeats, such as `/blocks/*/attn`. `depth` keeps that many levels of a path.
        """
        return Report(self._native.grouped(by, depth))

    def to_dict(self) -> dict[str, Any]:
        return dict(json.loads(self.to_json()))

    def to_json(self) -> str:
        return self._native.json()

    def to_csv(self) -> str:
        return self._native.csv()

    def to_html(self) -> str:
        """A whole page that works offline."""
        return self._native.html()

    def to_markdown(self, top: int | None = None, symbolic: bool = False) -> str:
        return self._native.markdown(top, symbolic)

    def to_text(self, top: int | None = None, symbolic: bool = False, width: int | None = None) -> str:
        """What the command prints. `top=0` shows every row, and `width=0` shortens nothing."""
        columns = shutil.get_terminal_size((120, 0)).columns if width is None else width
        warnings = "".join(f"warning: {native.printable(warning.message)}\n" for warning in self.warnings)
        return (self._native.table(top, symbolic, columns) + warnings).rstrip("\n")

    def __str__(self) -> str:
        return self.to_text()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        # In a frame, the page and the notebook keep their styles and scripts apart.
        style = "width: 100%; height: 800px; border: 0; resize: vertical"
        page = html.escape(self.to_html())
        return f'<iframe title="onnxscope report" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_json, (self.to_json(),)


def _from_json(text: str) -> Report:
    return Report(native.parse(text))
