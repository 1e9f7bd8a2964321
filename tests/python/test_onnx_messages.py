"""Our messages against protobuf's, as the onnx package offers them."""

import copy
import gc
import pickle
import re
import subprocess
import sys

import onnx as reference
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from node_cases import node_cases
from onnxscope import InputError, onnx
from onnxscope._core.messages import FIELDS
from support import ROOT, data


def reference_class(ours):
    return type(onnx.to_onnx(ours()))


@pytest.mark.parametrize("ours", FIELDS, ids=lambda ours: ours.__qualname__)
def test_the_schema_is_the_onnx_packages(ours):
    theirs = reference_class(ours).DESCRIPTOR
    assert {(f.name, f.number, f.is_repeated) for f in ours.DESCRIPTOR.fields} == {
        (f.name, f.number, f.is_repeated) for f in theirs.fields
    }
    stub = (ROOT / "python/onnxscope/_core/messages.pyi").read_text()
    assert all(re.search(rf"class {theirs.name}\(.*? {field.name}: ", stub, re.S) for field in theirs.fields)
    for enum in theirs.enum_types:
        assert dict(getattr(ours, enum.name).items()) == {value.name: value.number for value in enum.values}
        assert all(getattr(ours, value.name) == value.number for value in enum.values)


def test_every_message_and_constant_is_offered():
    for name in reference.__all__:
        theirs = getattr(reference, name)
        if isinstance(theirs, int):
            assert getattr(onnx, name) == theirs
        elif hasattr(theirs, "SerializeToString"):
            assert getattr(onnx, name).DESCRIPTOR.full_name == theirs.DESCRIPTOR.full_name
    assert onnx.Version.items() == reference.Version.items()


def test_published_models_serialise_to_the_same_bytes():
    paths = sorted(data("models").rglob("*.onnx"))
    assert len(paths) >= 33
    for path in paths:
        external = path.parent.name != "static_only"
        theirs = reference.load(path, load_external_data=external).SerializeToString()
        for no_copy in (False, True):
            assert onnx.load(path, load_external_data=external, no_copy=no_copy).SerializeToString() == theirs, path


def test_node_cases_serialise_and_print_the_same():
    for case in node_cases():
        ours = onnx.load_from_string(case.model)
        assert ours.SerializeToString() == case.model, case.name
        assert str(ours) == str(reference.load_from_string(case.model)), case.name


def scalars(field):
    by_type = {
        field.TYPE_STRING: st.sampled_from(["", "a", "層", "a long name, past any small buffer", b"bytes"]),
        field.TYPE_BYTES: st.binary(max_size=3),
        field.TYPE_FLOAT: st.floats(allow_nan=False) | st.integers(-2, 2),
        field.TYPE_DOUBLE: st.floats(allow_nan=False),
        field.TYPE_ENUM: st.integers(0, 16),
    }
    return by_type.get(field.type, st.sampled_from([0, 1, -1, 300, 2**31, -(2**63), 2**64 - 1, 1.5, "x"]))


INDEX = st.integers(-3, 3)
SLICE = st.builds(slice, st.none() | INDEX, st.none() | INDEX, st.sampled_from([None, 2, -1]))


def list_edit(draw, field, donor):
    """An edit of a repeated field. Like the others, it takes the message and which library that belongs to."""
    index, part = draw(INDEX), draw(SLICE)
    scalar = None if field.message_type else draw(scalars(field))

    def value(side):
        return donor(side) if field.message_type else scalar

    edits = [
        lambda items, side: items.append(value(side)),
        lambda items, side: items.extend([value(side), value(side)]),
        lambda items, side: items.extend([]),
        lambda items, side: items.insert(index, value(side)),
        lambda items, side: items.pop(index) if -len(items) <= index < len(items) else None,
        lambda items, side: items.remove(items[index]),
        lambda items, side: items.__delitem__(index),
        # Protobuf itself crashes after deleting an empty slice that has a step.
        lambda items, side: items.__delitem__(part if items[part] else slice(0, 0)),
        lambda items, side: items.reverse(),
        lambda items, side: items.sort(key=str),
        lambda items, side: items[index],
        (lambda items, side: items.add()) if field.message_type else (lambda items, side: items[part]),
    ]
    if not field.message_type:
        edits.append(lambda items, side: items.__setitem__(index, scalar) if items else None)
    edit = draw(st.sampled_from(edits))
    return lambda message, side: edit(getattr(message, field.name), side)


def random_edit(draw, held, descriptor):
    def donor_for(wanted):
        pairs = [pair for pair in held if pair[0].DESCRIPTOR is wanted]
        empty = wanted._concrete_class()
        pair = draw(st.sampled_from([*pairs, (empty, onnx.from_onnx(empty))]))
        return lambda side: copy.deepcopy(pair[side])

    field = draw(st.sampled_from(list(descriptor.fields)))
    choice = draw(st.integers(0, 9))
    if choice == 0 and field.containing_oneof:
        # Protobuf would clear a oneof's present member too, if Python held the absent one that is named.
        return lambda message, side: message.ClearField(field.containing_oneof.name)
    if choice == 0:
        return lambda message, side: message.ClearField(field.name)
    if choice == 1:
        donor, method = donor_for(descriptor), draw(st.sampled_from(["CopyFrom", "MergeFrom"]))
        return lambda message, side: getattr(message, method)(donor(side))
    if field.is_repeated:
        return list_edit(draw, field, field.message_type and donor_for(field.message_type))
    if field.message_type:
        return lambda message, side: getattr(message, field.name)
    value = draw(scalars(field))
    return lambda message, side: setattr(message, field.name, value)


def outcome(edit, message, side):
    try:
        return edit(message, side)
    except (TypeError, ValueError, IndexError) as error:
        return type(error)


@settings(max_examples=100, derandomize=True, deadline=None, phases=[Phase.generate], database=None)
@given(st.data(), st.sampled_from(["ModelProto", "ValueInfoProto", "AttributeProto", "TensorProto", "NodeProto"]))
def test_random_edits_give_the_same_bytes(choices, root):
    held = [(getattr(reference, root)(), getattr(onnx, root)())]
    for _ in range(25):
        pair = choices.draw(st.sampled_from(held))
        edit = random_edit(choices.draw, held, pair[0].DESCRIPTOR)
        theirs, ours = (outcome(edit, message, side) for side, message in enumerate(pair))
        if hasattr(theirs, "DESCRIPTOR"):
            held.append((theirs, ours))
        else:
            assert ours == theirs
            if isinstance(theirs, type):
                return  # protobuf may keep half of an edit that failed; we keep none
        for theirs, ours in held:
            assert ours.SerializeToString() == theirs.SerializeToString()
    assert (str(held[0][1]), held[0][1].ByteSize()) == (str(held[0][0]), held[0][0].ByteSize())


@pytest.mark.parametrize("library", [reference, onnx], ids=["onnx", "onnxscope"])
class TestBothLibraries:
    def test_reading_leaves_a_field_absent_and_writing_makes_it_present(self, library):
        value = library.ValueInfoProto()
        shape = value.type.tensor_type.shape
        assert not value.HasField("type")
        assert shape is value.type.tensor_type.shape
        shape.dim.add().dim_value = 0
        assert value.type.WhichOneof("value") == "tensor_type"
        assert value.SerializeToString() == b"\x12\x08\x0a\x06\x12\x04\x0a\x02\x08\x00"

    def test_what_is_held_outlives_its_place(self, library):
        model = library.ModelProto(graph={"node": [{"name": "a"}, {"name": "b"}]})
        first, nodes = model.graph.node[0], model.graph.node
        del nodes[0]
        model.graph.ClearField("node")
        assert len(model.graph.node) == 0
        del model
        gc.collect()
        assert (first.name, [node.name for node in nodes]) == ("a", ["b"])

    def test_copies_are_independent(self, library):
        shape = library.TensorShapeProto.Dimension(dim_param="n")
        for duplicate in (copy.copy(shape), copy.deepcopy(shape), pickle.loads(pickle.dumps(shape))):
            assert duplicate == shape
            duplicate.dim_value = 1
            assert duplicate != shape
            assert duplicate.WhichOneof("value") == "dim_value"

    def test_misuse_is_refused(self, library):
        node = library.NodeProto()
        for error, misuse in [
            (AttributeError, lambda: setattr(node, "input", ["a"])),
            (AttributeError, lambda: setattr(node, "nmae", "a")),
            (TypeError, lambda: setattr(node, "name", 1)),
            (TypeError, lambda: node.attribute.append(node)),
            (TypeError, lambda: node.CopyFrom(library.GraphProto())),
            (TypeError, lambda: hash(node)),
            (ValueError, lambda: library.NodeProto(nmae="a")),
            (ValueError, lambda: node.HasField("input")),
            (ValueError, lambda: node.input.remove("a")),
        ]:
            with pytest.raises(error):
                misuse()

    def test_lists_compare_and_slice(self, library):
        node = library.NodeProto(input=["a", "b", "c"])
        node.input[1:] = ["d"]
        assert node.input == ["a", "d"] == [*reversed(node.input)][::-1]
        assert "d" in node.input and repr(node.input) == "['a', 'd']"

    def test_unknown_fields_and_values_survive(self, library):
        unknown = b"\xa0\x01\x63" + b"\xf8\x07\x05" + b"\xfb\x07\x08\x01\xfc\x07" + b"\x0d\x01\x02\x03\x04"
        attribute = library.AttributeProto.FromString(unknown + b"\x0a\x01\xff" + b"\x42\x02\x01\x02")
        assert (attribute.name, attribute.type) == (b"\xff", 0)
        assert attribute.SerializeToString() == b"\x0a\x01\xff" + b"\x40\x01\x40\x02" + unknown


def test_the_onnx_packages_messages_are_taken_too():
    graph = onnx.GraphProto(node=[reference.NodeProto(name="a")])
    assert onnx.to_onnx(graph) == reference.GraphProto(node=[{"name": "a"}])
    assert onnx.from_onnx(onnx.to_onnx(graph)) == graph


def test_parsing_bytes_copies_no_weights():
    encoded = onnx.TensorProto(data_type=2, dims=[100], raw_data=bytes(100)).SerializeToString()
    options = onnx.ParseOptions()
    options.parallel, options.num_threads = True, 2
    tensor = onnx.TensorProto()
    assert tensor.ParseFromString(encoded, options) == len(encoded)
    assert id(encoded) < onnx.numpy_helper.to_array(tensor).ctypes.data < id(encoded) + sys.getsizeof(encoded)
    assert tensor.SerializeToString(onnx.SerializeOptions(parallel=False)) == encoded


def test_a_mutable_buffer_is_copied():
    encoded = bytearray(onnx.TensorProto(raw_data=b"abc").SerializeToString())
    tensor = onnx.TensorProto.FromString(encoded)
    encoded.clear()
    assert tensor.raw_data == b"abc"


def test_a_long_list_is_parsed_in_order_and_its_errors_surface():
    encoded = reference.GraphProto(node=[{"name": str(i)} for i in range(20_000)]).SerializeToString()
    graph = onnx.GraphProto.FromString(encoded)
    assert graph.SerializeToString() == encoded
    with pytest.raises(InputError, match="corrupt"):
        graph.ParseFromString(encoded.replace(b"\x1a\x0515000", b"\x1a\x0915000"))
    assert len(graph.node) == 20_000


def test_nesting_is_bounded():
    inner = onnx.TypeProto()
    with pytest.raises(InputError, match="nested"):
        for _ in range(1000):
            inner = onnx.TypeProto(sequence_type={"elem_type": inner})
    with pytest.raises(InputError, match="nested"):
        for _ in range(1000):
            inner = inner.optional_type.elem_type
    with pytest.raises(InputError, match="nested"):
        onnx.TypeProto.FromString(b"\xfb\x07" * 100_000)


def test_neither_protobuf_nor_numpy_is_imported_and_modules_are_real():
    script = """
import sys
from onnxscope import onnx
assert not {"numpy", "onnx", "google.protobuf"} & set(sys.modules)
import onnxscope.onnx.helper as oh
kept = oh.make_tensor("w", 2, [1], b"a", raw=True)
assert not {"onnx", "google.protobuf"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stderr == b""


def test_a_repeated_field_matches_a_sequence_pattern():
    match onnx.TensorProto(dims=[2, 3]).dims:
        case [rows, columns]:
            assert (rows, columns) == (2, 3)
        case _:
            pytest.fail("it is not taken for a sequence")
