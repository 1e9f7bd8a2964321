"""The errors of the checker and of shape inference."""

from onnxscope._errors import InputError


class ValidationError(InputError):
    """Names the first thing that is wrong, and where. `code` is its kind, as `onnxscope.check` lists it."""

    code: str | None = None


class InferenceError(InputError):
    """Names the node whose types or shapes contradict each other."""


class CheckedInferenceError(ValidationError, InferenceError):
    """The onnx package's checker lets an InferenceError through, and programs catch either."""


def refuse(problems: list[tuple[str, str]]) -> None:
    if not problems:
        return
    (kind, text), more = problems[0], len(problems) - 1
    is_inferred = kind in ("type-mismatch", "shape-mismatch", "operator-rule", "declaration-mismatch")
    error_class = CheckedInferenceError if is_inferred else ValidationError
    error = error_class(f"{text} (and {more} more, which onnxscope.check lists)" if more else text)
    error.code = kind
    raise error
