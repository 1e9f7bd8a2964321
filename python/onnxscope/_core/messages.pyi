from collections.abc import Callable, Iterable, MutableSequence
from typing import Any, ClassVar, Final, TypeVar, overload

from typing_extensions import Self

from onnxscope.onnx._messages import Descriptor, EnumType, FieldDescriptor, ParseOptions, SerializeOptions

_T = TypeVar("_T")

IR_VERSION: int
ENUMS: dict[str, list[str]]
FIELDS: dict[type[Message], tuple[tuple[str, int, bool, type[Message] | None], ...]]

class RepeatedField(MutableSequence[_T]):
    def __len__(self) -> int: ...
    @overload
    def __getitem__(self, index: int) -> _T: ...
    @overload
    def __getitem__(self, index: slice) -> list[_T]: ...
    @overload
    def __setitem__(self, index: int, value: _T) -> None: ...
    @overload
    def __setitem__(self, index: slice, value: Iterable[_T]) -> None: ...
    def __delitem__(self, index: int | slice) -> None: ...
    def insert(self, index: int, value: _T) -> None: ...
    def add(self, **fields: Any) -> _T: ...
    def sort(self, key: Callable[[_T], Any] | None = None, reverse: bool = False) -> None: ...
    def MergeFrom(self, values: Iterable[_T], /) -> None: ...

class Message:
    DESCRIPTOR: ClassVar[Descriptor]
    def __init__(self, **fields: Any) -> None: ...
    @classmethod
    def FromString(cls, serialized: bytes) -> Self: ...
    def ParseFromString(self, serialized: bytes, options: ParseOptions | None = None) -> int: ...
    def MergeFromString(self, serialized: bytes, options: ParseOptions | None = None) -> int: ...
    def SerializeToString(
        self, options: SerializeOptions | None = None, deterministic: bool | None = None
    ) -> bytes: ...
    def ByteSize(self) -> int: ...
    def CopyFrom(self, other: Self, /) -> None: ...
    def MergeFrom(self, other: Self, /) -> None: ...
    def HasField(self, name: str, /) -> bool: ...
    def ClearField(self, name: str, /) -> None: ...
    def WhichOneof(self, name: str, /) -> str | None: ...
    def ListFields(self) -> list[tuple[FieldDescriptor, Any]]: ...
    def Clear(self) -> None: ...
    def SetInParent(self) -> None: ...
    def IsInitialized(self) -> bool: ...
    def DiscardUnknownFields(self) -> None: ...

class AttributeProto(Message):
    AttributeType: ClassVar[EnumType]
    UNDEFINED: Final = 0
    FLOAT: Final = 1
    INT: Final = 2
    STRING: Final = 3
    TENSOR: Final = 4
    GRAPH: Final = 5
    SPARSE_TENSOR: Final = 11
    TYPE_PROTO: Final = 13
    FLOATS: Final = 6
    INTS: Final = 7
    STRINGS: Final = 8
    TENSORS: Final = 9
    GRAPHS: Final = 10
    SPARSE_TENSORS: Final = 12
    TYPE_PROTOS: Final = 14
    name: str
    ref_attr_name: str
    doc_string: str
    type: int
    f: float
    i: int
    s: bytes
    t: TensorProto
    g: GraphProto
    sparse_tensor: SparseTensorProto
    tp: TypeProto
    floats: RepeatedField[float]
    ints: RepeatedField[int]
    strings: RepeatedField[bytes]
    tensors: RepeatedField[TensorProto]
    graphs: RepeatedField[GraphProto]
    sparse_tensors: RepeatedField[SparseTensorProto]
    type_protos: RepeatedField[TypeProto]

class DeviceConfigurationProto(Message):
    name: str
    num_devices: int
    device: RepeatedField[str]

class FunctionProto(Message):
    name: str
    input: RepeatedField[str]
    output: RepeatedField[str]
    attribute: RepeatedField[str]
    attribute_proto: RepeatedField[AttributeProto]
    node: RepeatedField[NodeProto]
    doc_string: str
    opset_import: RepeatedField[OperatorSetIdProto]
    domain: str
    overload: str
    value_info: RepeatedField[ValueInfoProto]
    metadata_props: RepeatedField[StringStringEntryProto]

class GraphProto(Message):
    node: RepeatedField[NodeProto]
    name: str
    initializer: RepeatedField[TensorProto]
    sparse_initializer: RepeatedField[SparseTensorProto]
    doc_string: str
    input: RepeatedField[ValueInfoProto]
    output: RepeatedField[ValueInfoProto]
    value_info: RepeatedField[ValueInfoProto]
    quantization_annotation: RepeatedField[TensorAnnotation]
    metadata_props: RepeatedField[StringStringEntryProto]

class IntIntListEntryProto(Message):
    key: int
    value: RepeatedField[int]

class MapProto(Message):
    name: str
    key_type: int
    keys: RepeatedField[int]
    string_keys: RepeatedField[bytes]
    values: SequenceProto

class ModelProto(Message):
    ir_version: int
    opset_import: RepeatedField[OperatorSetIdProto]
    producer_name: str
    producer_version: str
    domain: str
    model_version: int
    doc_string: str
    graph: GraphProto
    metadata_props: RepeatedField[StringStringEntryProto]
    training_info: RepeatedField[TrainingInfoProto]
    functions: RepeatedField[FunctionProto]
    configuration: RepeatedField[DeviceConfigurationProto]

class NodeDeviceConfigurationProto(Message):
    configuration_id: str
    sharding_spec: RepeatedField[ShardingSpecProto]
    pipeline_stage: int

class NodeProto(Message):
    input: RepeatedField[str]
    output: RepeatedField[str]
    name: str
    op_type: str
    domain: str
    overload: str
    attribute: RepeatedField[AttributeProto]
    doc_string: str
    metadata_props: RepeatedField[StringStringEntryProto]
    device_configurations: RepeatedField[NodeDeviceConfigurationProto]

class OperatorProto(Message):
    op_type: str
    since_version: int
    status: int
    doc_string: str

class OperatorSetIdProto(Message):
    domain: str
    version: int

class OperatorSetProto(Message):
    magic: str
    ir_version: int
    ir_version_prerelease: str
    ir_build_metadata: str
    domain: str
    opset_version: int
    doc_string: str
    operator: RepeatedField[OperatorProto]
    functions: RepeatedField[FunctionProto]

class OptionalProto(Message):
    DataType: ClassVar[EnumType]
    UNDEFINED: Final = 0
    TENSOR: Final = 1
    SPARSE_TENSOR: Final = 2
    SEQUENCE: Final = 3
    MAP: Final = 4
    OPTIONAL: Final = 5
    name: str
    elem_type: int
    tensor_value: TensorProto
    sparse_tensor_value: SparseTensorProto
    sequence_value: SequenceProto
    map_value: MapProto
    optional_value: OptionalProto

class SequenceProto(Message):
    DataType: ClassVar[EnumType]
    UNDEFINED: Final = 0
    TENSOR: Final = 1
    SPARSE_TENSOR: Final = 2
    SEQUENCE: Final = 3
    MAP: Final = 4
    OPTIONAL: Final = 5
    name: str
    elem_type: int
    tensor_values: RepeatedField[TensorProto]
    sparse_tensor_values: RepeatedField[SparseTensorProto]
    sequence_values: RepeatedField[SequenceProto]
    map_values: RepeatedField[MapProto]
    optional_values: RepeatedField[OptionalProto]

class SimpleShardedDimProto(Message):
    dim_value: int
    dim_param: str
    num_shards: int

class ShardedDimProto(Message):
    axis: int
    simple_sharding: RepeatedField[SimpleShardedDimProto]

class ShardingSpecProto(Message):
    tensor_name: str
    device: RepeatedField[int]
    index_to_device_group_map: RepeatedField[IntIntListEntryProto]
    sharded_dim: RepeatedField[ShardedDimProto]

class SparseTensorProto(Message):
    values: TensorProto
    indices: TensorProto
    dims: RepeatedField[int]

class StringStringEntryProto(Message):
    key: str
    value: str

class TensorAnnotation(Message):
    tensor_name: str
    quant_parameter_tensor_names: RepeatedField[StringStringEntryProto]

class TensorProto(Message):
    class Segment(Message):
        begin: int
        end: int

    DataType: ClassVar[EnumType]
    UNDEFINED: Final = 0
    FLOAT: Final = 1
    UINT8: Final = 2
    INT8: Final = 3
    UINT16: Final = 4
    INT16: Final = 5
    INT32: Final = 6
    INT64: Final = 7
    STRING: Final = 8
    BOOL: Final = 9
    FLOAT16: Final = 10
    DOUBLE: Final = 11
    UINT32: Final = 12
    UINT64: Final = 13
    COMPLEX64: Final = 14
    COMPLEX128: Final = 15
    BFLOAT16: Final = 16
    FLOAT8E4M3FN: Final = 17
    FLOAT8E4M3FNUZ: Final = 18
    FLOAT8E5M2: Final = 19
    FLOAT8E5M2FNUZ: Final = 20
    UINT4: Final = 21
    INT4: Final = 22
    FLOAT4E2M1: Final = 23
    FLOAT8E8M0: Final = 24
    UINT2: Final = 25
    INT2: Final = 26
    FLOAT6E2M3: Final = 27
    FLOAT6E3M2: Final = 28
    DataLocation: ClassVar[EnumType]
    DEFAULT: Final = 0
    EXTERNAL: Final = 1
    dims: RepeatedField[int]
    data_type: int
    segment: TensorProto.Segment
    float_data: RepeatedField[float]
    int32_data: RepeatedField[int]
    string_data: RepeatedField[bytes]
    int64_data: RepeatedField[int]
    name: str
    doc_string: str
    raw_data: bytes
    external_data: RepeatedField[StringStringEntryProto]
    data_location: int
    double_data: RepeatedField[float]
    uint64_data: RepeatedField[int]
    metadata_props: RepeatedField[StringStringEntryProto]

class TensorShapeProto(Message):
    class Dimension(Message):
        dim_value: int
        dim_param: str
        denotation: str

    dim: RepeatedField[TensorShapeProto.Dimension]

class TrainingInfoProto(Message):
    initialization: GraphProto
    algorithm: GraphProto
    initialization_binding: RepeatedField[StringStringEntryProto]
    update_binding: RepeatedField[StringStringEntryProto]

class TypeProto(Message):
    class Tensor(Message):
        elem_type: int
        shape: TensorShapeProto

    class Sequence(Message):
        elem_type: TypeProto

    class Map(Message):
        key_type: int
        value_type: TypeProto

    class Optional(Message):
        elem_type: TypeProto

    class SparseTensor(Message):
        elem_type: int
        shape: TensorShapeProto

    class Opaque(Message):
        domain: str
        name: str

    tensor_type: TypeProto.Tensor
    sequence_type: TypeProto.Sequence
    map_type: TypeProto.Map
    optional_type: TypeProto.Optional
    sparse_tensor_type: TypeProto.SparseTensor
    opaque_type: TypeProto.Opaque
    denotation: str

class ValueInfoProto(Message):
    name: str
    type: TypeProto
    doc_string: str
    metadata_props: RepeatedField[StringStringEntryProto]
