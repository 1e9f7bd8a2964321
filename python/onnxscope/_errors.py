"""The exceptions that onnxscope raises, beside OSError for files that cannot be read or written."""


class Error(Exception):
    """The base of onnxscope's exceptions."""


class InputError(Error, ValueError):
    """A file, model or argument is wrong, or past a stated limit."""


class UnsupportedError(Error, NotImplementedError):
    """The input is valid, but asks for something that onnxscope does not do."""


class EngineError(Error, RuntimeError):
    """The engine that ran the model failed."""
