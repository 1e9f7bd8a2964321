"""Checks that onnxscope's frames equal those of the original js_profile module, for every combination of options.

Usage: pip install --no-deps onnx-diagnostic; python tools/compare_js_profile.py TRACE...
"""

import ast
import importlib.metadata
import itertools
import json
import sys
import typing
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas

from onnxscope import trace

OPTIONS = ("first_it_out", "agg", "agg_op_name", "with_shape")
ORIGINAL_NAMES = {"_mapping_types", "_process_shape", "post_process_df_profile", "js_profile_to_dataframe"}


def original_module() -> dict[str, Any]:
    """Only the profile reader's definitions are run: importing their module would need PyTorch."""
    source = importlib.metadata.distribution("onnx-diagnostic").locate_file("onnx_diagnostic/helpers/rt_helper.py")
    module = ast.parse(Path(str(source)).read_text("utf-8"))
    module.body = [statement for statement in module.body if defined_name(statement) in ORIGINAL_NAMES]
    names = {"json": json, **vars(typing)}
    exec(compile(module, str(source), "exec"), names)
    return names


def defined_name(statement: ast.stmt) -> str | None:
    return ast.unparse(statement.targets[0]) if isinstance(statement, ast.Assign) else getattr(statement, "name", None)


def compare(original: Callable[..., Any], ours: Callable[..., Any], source: object, **options: bool) -> str:
    try:
        expected = original(source, **options)
    except (KeyError, ValueError):
        return "the original fails"
    actual = ours(source, **options, legacy_iterations=True)
    try:
        if isinstance(expected, list):
            assert [list(row.items()) for row in actual] == [list(row.items()) for row in expected]
        else:
            pandas.testing.assert_frame_equal(actual, expected, check_exact=True)
    except AssertionError:
        return "DIFFERENT"
    return "equal"


def outcomes(original: dict[str, Any], file: str) -> Iterator[str]:
    readers = original["js_profile_to_dataframe"], trace.js_profile_to_dataframe
    processors = original["post_process_df_profile"], trace.post_process_df_profile
    raw = pandas.DataFrame(trace.js_profile_to_dataframe(file, as_df=False))
    yield compare(*readers, file, as_df=False)
    for values in itertools.product([False, True], repeat=len(OPTIONS)):
        options = dict(zip(OPTIONS, values, strict=True))
        yield compare(*readers, file, **options)
        yield compare(*processors, raw, **options)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    original = original_module()
    total: Counter[str] = Counter()
    for file in sys.argv[1:]:
        counts = Counter(outcomes(original, file))
        total += counts
        print(f"{Path(file).name}: {dict(counts)}")
    print(f"in all: {dict(total)}")
    sys.exit(total["DIFFERENT"] > 0)
