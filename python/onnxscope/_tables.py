"""A report's sections, as Python sees them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from onnxscope._core import report as native
from onnxscope._optional import optional_module


class Record(dict[str, Any]):
    """One of a report's JSON objects, whose fields are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no field '{name}', only {', '.join(self)}")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


class Table:
    """One of a report's lists. Polars, DuckDB and PyArrow read it directly.

    It is no `Sequence`, because Polars would then guess its columns from the first rows.
    """

    def __init__(self, report: native.Report, path: str) -> None:
        self._report = report
        self._path = path

    @cached_property
    def _rows(self) -> list[Record]:
        section, _, field = self._path.partition(".")
        found = _parsed(self._report, section)
        return (found[field] if field else found) or []

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]

    def __iter__(self) -> Iterator[Record]:
        return iter(self._rows)

    def __add__(self, other: Iterable[Record]) -> list[Record]:
        return [*self, *other]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table | list) and self._rows == list(other)

    def __repr__(self) -> str:
        return repr(self._rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return _table_from_json, (self._report.json(), self._path)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._report.arrow_stream(self._path)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each record. Counts stay integers, even beside unknown ones."""
        pandas = optional_module("pandas")
        frame = pandas.DataFrame.from_records(self._rows)
        for column in frame.select_dtypes("float").columns:
            values = [record.get(column) for record in self]
            if None in values and all(isinstance(value, int | None) for value in values):
                frame[column] = pandas.array(values, dtype="Int64")
        return frame


def _table_from_json(text: str, path: str) -> Table:
    return Table(native.parse(text), path)


def _parsed(report: native.Report, section: str) -> Any:
    return json.loads(report.section(section), object_hook=Record).get(section)


def section_of(report: native.Report, name: str) -> Record | None:
    """An object of the report, in which each list of objects is a table."""
    section = _parsed(report, name)
    if section is None:
        return None
    lists = [field for field, value in section.items() if isinstance(value, list) and field != "samples_us"]
    return Record(section | {field: Table(report, f"{name}.{field}") for field in lists})
