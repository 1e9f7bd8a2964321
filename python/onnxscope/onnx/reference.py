"""The onnx package's way of running a model in Python, on the built-in runtime."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnxscope._core.messages import (
    IR_VERSION,
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TypeProto,
    ValueInfoProto,
)
from onnxscope._errors import InputError, UnsupportedError
from onnxscope.onnx import defs, helper
from onnxscope.onnx._files import load_model, load_model_from_string
from onnxscope.onnx._interchange import as_ours
from onnxscope.runtime._session import RuntimeSession

__all__ = ["ReferenceEvaluator"]


def _as_message(proto: Any) -> Any:
    if isinstance(proto, str | os.PathLike):
        return load_model(proto)
    return load_model_from_string(proto) if isinstance(proto, bytes) else copy.copy(as_ours(proto))


def _graph_of(proto: Any) -> GraphProto:
    if isinstance(proto, ModelProto | GraphProto):
        return proto.graph if isinstance(proto, ModelProto) else proto
    if not isinstance(proto, FunctionProto | NodeProto):
        raise TypeError(f"a model, graph, function or node can be run, not a {type(proto).__name__}")
    return GraphProto(
        node=proto.node if isinstance(proto, FunctionProto) else [proto],
        input=[{"name": name} for name in dict.fromkeys(proto.input) if name],
        output=[{"name": name} for name in proto.output if name],
    )


def _type_of(value: Any, declared: TypeProto) -> TypeProto:
    """As in the onnx package, what is fed decides the type, and any shape will do."""
    is_sequence = isinstance(value, list)
    if value is None or declared.HasField("optional_type") or (is_sequence and not value):
        return declared
    dtype = np.asarray(value[0] if is_sequence else value).dtype
    tensor = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), None)
    return helper.make_sequence_type_proto(tensor) if is_sequence else tensor


class ReferenceEvaluator:
    """Runs a model, graph, function or node; a model may also be a path or bytes. `opsets` is for those that have none.

    An operator or a type for which the runtime has no kernel is an `UnsupportedError`, from `run`.
    """

    def __init__(
        self,
        proto: Any,
        opsets: Mapping[str, int] | None = None,
        functions: Sequence[Any] | None = None,
        verbose: int = 0,
        new_ops: Sequence[Any] | None = None,
    ) -> None:
        if new_ops:
            raise UnsupportedError("the runtime takes operators of your own from C++, and not as new_ops")
        self.proto_ = _as_message(proto)
        self._graph = _graph_of(self.proto_)
        own = [each.proto_ if isinstance(each, ReferenceEvaluator) else each for each in functions or ()]
        self._functions = [*getattr(self.proto_, "functions", ()), *own]
        imported = {opset.domain: opset.version for opset in getattr(self.proto_, "opset_import", ())}
        self._opsets = imported or dict(opsets or {"": defs.onnx_opset_version()})
        self._last: tuple[object, RuntimeSession] | None = None

    @property
    def input_names(self) -> list[str]:
        return [value.name for value in self._graph.input]

    @property
    def output_names(self) -> list[str]:
        return [value.name for value in self._graph.output]

    @property
    def input_types(self) -> list[TypeProto]:
        return [value.type for value in self._graph.input]

    @property
    def output_types(self) -> list[TypeProto]:
        return [value.type for value in self._graph.output]

    @property
    def opsets(self) -> dict[str, int]:
        return dict(self._opsets)

    def run(
        self,
        output_names: Sequence[str] | None,
        feed_inputs: Mapping[str, Any],
        attributes: Mapping[str, Any] | None = None,
        intermediate: bool = False,
    ) -> Any:
        """The named values, which may be any node's outputs, as a list. `attributes` are those of a function.

        With `intermediate`, every value by name.
        """
        wanted = self.output_names if output_names is None else list(output_names)
        if intermediate:
            stored = [tensor.name for tensor in self._graph.initializer]
            wanted = [*feed_inputs, *stored, *(name for node in self._graph.node for name in node.output if name)]
        declared = {tensor.name: TypeProto() for tensor in self._graph.initializer}
        declared |= {value.name: value.type for value in self._graph.input}
        feeds = {name: value for name, value in feed_inputs.items() if name in declared}
        inputs = [ValueInfoProto(name=name, type=_type_of(value, declared[name])) for name, value in feeds.items()]
        computed = [name for name in dict.fromkeys(wanted) if name not in feed_inputs]
        arguments = [helper.make_attribute(name, value) for name, value in (attributes or {}).items()]
        request = (inputs, computed, arguments)
        last = self._last
        if last is None or last[0] != request:
            last = self._last = request, RuntimeSession(self._model_for(*request))
        values = {**feed_inputs, **last[1].run(feeds)}
        return values if intermediate else [values[name] for name in wanted]

    def _model_for(self, inputs: list[ValueInfoProto], outputs: list[str], arguments: list[Any]) -> ModelProto:
        imports = [helper.make_opsetid(*opset) for opset in self._opsets.items()]
        model = ModelProto(ir_version=IR_VERSION, opset_import=imports, functions=self._functions)
        fed = [value.name for value in inputs]
        model.graph.input.extend(inputs)
        model.graph.output.extend(ValueInfoProto(name=name) for name in outputs)
        if isinstance(self.proto_, FunctionProto):
            # A call binds the attributes, and leaves out the inputs that were not fed.
            model.functions.append(self.proto_)
            function = model.functions[-1]
            function.output[:] = outputs
            call = helper.make_node(function.name, [name * (name in fed) for name in function.input], outputs)
            call.MergeFrom(NodeProto(domain=function.domain, overload=function.overload, attribute=arguments))
            model.graph.node.append(call)
            return model
        model.graph.node.extend(self._graph.node)
        model.graph.initializer.extend(tensor for tensor in self._graph.initializer if tensor.name not in fed)
        model.graph.sparse_initializer.extend(self._graph.sparse_initializer)
        known = {*fed, *(tensor.name for tensor in self._graph.initializer)}
        read = {name for node in self._graph.node for name in node.input}
        if missing := [name for name in self.input_names if name in read - known]:
            raise InputError(f"no value was fed for the input {missing[0]!r}")
        return model
