"""Rewrites the table of operators at the end of docs/runtime.md from the runtime's own list."""

from itertools import groupby
from pathlib import Path

from onnxscope import runtime

PAGE = Path(__file__).resolve().parents[1] / "docs/runtime.md"
HEADER = "| Domain | Count | Operators |\n| --- | --- | --- |\n"


def current_page() -> str:
    rows = []
    for domain, operators in groupby(sorted(runtime.operators()), key=lambda operator: operator[0]):
        names = [name for _, name in operators]
        rows.append(f"| `{domain or 'ai.onnx'}` | {len(names)} | {', '.join(names)} |\n")
    return PAGE.read_text(encoding="utf-8").partition(HEADER)[0] + HEADER + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
