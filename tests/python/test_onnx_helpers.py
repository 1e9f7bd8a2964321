"""helper, numpy_helper and checker: the same calls through both libraries."""

import numpy as np
import onnx as reference
import pytest

from node_cases import node_cases
from onnxscope import InputError, onnx
from support import data

TYPES = sorted(reference.helper.get_all_tensor_dtypes())
NUMERIC_TYPES = [data_type for data_type in TYPES if data_type != onnx.TensorProto.STRING]


def same_message(make):
    ours, theirs = make(onnx), make(reference)
    assert ours.SerializeToString() == theirs.SerializeToString()
    return ours, theirs


def same_array(ours, theirs):
    ours, theirs = onnx.numpy_helper.to_array(ours), reference.numpy_helper.to_array(theirs)
    assert (ours.dtype, ours.shape, ours.tobytes()) == (theirs.dtype, theirs.shape, theirs.tobytes())


@pytest.mark.parametrize("name", ["np_dtype", "storage_tensor_dtype", "string", "field"])
def test_type_mappings(name):
    assert sorted(onnx.helper.get_all_tensor_dtypes()) == TYPES
    for data_type in TYPES:
        ours, theirs = (getattr(lib.helper, f"tensor_dtype_to_{name}")(data_type) for lib in (onnx, reference))
        assert ours == theirs
        assert name != "np_dtype" or onnx.helper.np_dtype_to_tensor_dtype(ours) == data_type


@pytest.mark.parametrize("data_type", NUMERIC_TYPES)
def test_tensors_of_every_type(data_type):
    dtype = reference.helper.tensor_dtype_to_np_dtype(data_type)
    for shape in [(), (0, 2), (3, 5)]:
        array = np.random.default_rng(0).integers(-9, 9, shape[::-1]).astype(dtype).T
        same_array(*same_message(lambda lib, a=array: lib.numpy_helper.from_array(a, "w")))
        for raw in (False, True):
            same_array(*same_message(lambda lib, a=array, r=raw: lib.helper.make_tensor("w", data_type, a.shape, a, r)))
    if "float" in dtype.name:
        values = [0.0, 0.3, -1e6, 1e-9, 1.5]
        with np.errstate(over="ignore"):
            same_message(lambda lib: lib.helper.make_tensor("w", data_type, [5], values))


def test_strings_and_byte_order():
    for array in (np.array([["a", "層"]]), np.array([["a", "層".encode()]], object)):
        ours, _ = same_message(lambda lib, a=array: lib.numpy_helper.from_array(a))
        assert onnx.numpy_helper.to_array(ours).tolist() == [["a", "層"]]
    same_message(lambda lib: lib.helper.make_tensor("s", 8, [2], ["a", b"b"]))
    assert onnx.numpy_helper.from_array(np.array([1], ">i2")).raw_data == b"\x01\x00"


def test_an_array_is_a_view_that_outlives_its_tensor():
    source = np.arange(4, dtype=np.float32)
    tensor = onnx.numpy_helper.from_array(source)
    source[:] = 9
    view = onnx.numpy_helper.to_array(tensor)
    assert np.shares_memory(view, onnx.numpy_helper.to_array(tensor)) and not view.flags.writeable
    tensor.raw_data = bytes(16)
    del tensor
    assert view.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [2], "raw_data": bytes(7)}, r"raw_data holds 7 bytes, but float32\[2\] needs 8"),
        ({"dims": [2], "float_data": [1]}, "float_data holds 1 values"),
        ({"dims": [2**40, 2**40]}, "overflows"),
        ({"dims": [-1]}, "negative"),
        ({"data_location": 1, "external_data": [{"key": "location", "value": "w.bin"}]}, "'w.bin', which was not"),
    ],
)
def test_a_wrong_payload_is_named(fields, message):
    with pytest.raises(InputError, match=f"tensor 'w': .*{message}"):
        onnx.numpy_helper.to_array(onnx.TensorProto(name="w", data_type=1, **fields))


def test_containers():
    value = [{"a": np.float32(1)}, {"b": np.float32(2)}]
    ours, _ = same_message(lambda lib: lib.numpy_helper.from_optional(value, "o"))
    assert onnx.numpy_helper.to_optional(ours) == [{b"a": 1}, {b"b": 2}]
    same_message(lambda lib: lib.numpy_helper.from_dict({3: np.ones(2)}))
    same_message(lambda lib: lib.numpy_helper.from_optional(None))
    same_message(lambda lib: lib.helper.make_map("m", 7, [1], lib.helper.make_sequence("s", 1, [lib.TensorProto()])))
    same_message(lambda lib: lib.helper.make_optional("o", 1, lib.TensorProto(name="t")))


def model_with_everything(library):
    h = library.helper
    tensor = h.make_tensor("t", 1, [1], [1.5])
    sparse = h.make_sparse_tensor(tensor, h.make_tensor("i", 7, [1], [0]), [4])
    scalar = h.make_tensor_type_proto(1, [])
    values = [
        h.make_tensor_value_info("x", 1, ["n", None, 0], "doc", ["a", "b", "c"]),
        h.make_tensor_value_info("u", 1, None),
        h.make_sparse_tensor_value_info("s", 1, [2]),
        h.make_tensor_sequence_value_info("q", 1, [2]),
        h.make_value_info("m", h.make_optional_type_proto(h.make_map_type_proto(7, scalar))),
        h.make_empty_tensor_value_info("e"),
    ]
    body = h.make_graph([], "body", [], [])
    singles = {"i": 0, "f": np.float32(0), "s": "", "t": tensor, "p": sparse, "g": body, "y": scalar}
    lists = {f"{name}s": [value] for name, value in singles.items()}
    node = h.make_node("Op", ["x"], ["y"], "n", "doc", "", "o", flag=True, no=None, mix=(1, 2.5), **singles, **lists)
    node.attribute.extend([h.make_attribute("e", [], "doc", 7), h.make_attribute_ref("r", 1, ref_attr_name="q")])
    function = h.make_function(
        "d", "F", ["x"], ["y"], [node], [h.make_opsetid("", 1)], ["a"], node.attribute[:1], "doc"
    )
    graph = h.make_graph([node], "g", values, values, [tensor], "doc", values, [sparse])
    model = h.make_model(graph, producer_name="p", functions=[function])
    model.training_info.append(h.make_training_info(body, [("a", "b")], None, None))
    h.set_model_props(model, {"k": ""})
    return model


def test_the_make_functions():
    ours, theirs = same_message(model_with_everything)
    for mine, other in zip(ours.graph.node[0].attribute[:-1], theirs.graph.node[0].attribute, strict=False):
        value = onnx.helper.get_attribute_value(mine)
        rebuilt = onnx.helper.make_attribute(mine.name, value, mine.doc_string, mine.type)
        assert rebuilt.SerializeToString() == other.SerializeToString()
    onnx.helper.strip_doc_string(ours)
    reference.helper.strip_doc_string(theirs)
    assert ours.SerializeToString() == theirs.SerializeToString()


def test_ir_versions():
    for (domain, version), expected in reference.helper.OP_SET_ID_VERSION_MAP.items():
        assert onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid(domain, version)]) == expected


def test_the_checker_accepts_what_the_onnx_package_does():
    for case in node_cases():
        onnx.checker.check_model(case.model)
    for path in data("models").glob("*.onnx"):
        try:
            reference.checker.check_model(path)
        except reference.checker.ValidationError:
            continue
        onnx.checker.check_model(path)


VALID = """<ir_version: 10, opset_import: ["" : 21]>
g (float[2] x, bool c) => (float[2] y) <float[2] w = {1, 2}> {
  a = Add(x, w)
  [soft] b = Softmax <axis = 0> (a)
  y = If(c) <then_branch = t () => (p) { p = Neg(b) }, else_branch = e () => (q) { q = Abs(b) }>
}"""


def add_sparse(model, indices):
    values = {"name": "s", "data_type": 1, "dims": [2], "float_data": [1, 2]}
    model.graph.sparse_initializer.add(
        values=values, indices={"data_type": 7, "dims": [2], "int64_data": indices}, dims=[4]
    )


DAMAGE = {
    "no ir_version": lambda m: m.ClearField("ir_version"),
    "is newer": lambda m: setattr(m, "ir_version", 99),
    "'w' is no input": lambda m: setattr(m, "ir_version", 3),
    "imports no operator set": lambda m: m.ClearField("opset_import"),
    "graph has no name": lambda m: m.graph.ClearField("name"),
    "'x' has no shape": lambda m: m.graph.input[0].type.tensor_type.ClearField("shape"),
    "two inputs": lambda m: m.graph.input.append(m.graph.input[0]),
    "two initializers": lambda m: m.graph.initializer.append(m.graph.initializer[0]),
    "makes its output 'y'": lambda m: m.graph.node.pop(),
    "topologically sorted": lambda m: m.graph.node.reverse(),
    "'a' is already defined": lambda m: m.graph.node.append(m.graph.node[0]),
    r"node 0 \(Abs\): its input 'z'": lambda m: m.graph.node[2].attribute[1].g.node[0].input.__setitem__(0, "z"),
    r"node 'soft' \(Softmax\): its domain": lambda m: setattr(m.graph.node[1], "domain", "other"),
    "two attributes": lambda m: m.graph.node[1].attribute.append(m.graph.node[1].attribute[0]),
    "is of type float": lambda m: setattr(m.graph.node[1].attribute[0], "type", 1),
    "more than one field": lambda m: setattr(m.graph.initializer[0], "raw_data", bytes(8)),
    "float_data holds 0": lambda m: m.graph.initializer[0].ClearField("float_data"),
    "ascending": lambda m: add_sparse(m, [2, 1]),
    "out of range": lambda m: add_sparse(m, [1, 4]),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_the_checker_refuses_what_the_onnx_package_does(message):
    for library in (reference, onnx):
        model = library.parser.parse_model(VALID)
        library.checker.check_model(model)
        DAMAGE[message](model)
        with pytest.raises(library.checker.ValidationError, match=message if library is onnx else None):
            library.checker.check_model(model)
