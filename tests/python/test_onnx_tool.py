"""The interface of onnx-tool 1.0, beside onnx-tool itself where the two count alike."""

import csv

import numpy as np
import onnx
import onnx_tool
import onnxruntime
import pytest

import onnxscope
from counting_support import FUNCTION, ones, proto_of
from onnxscope import cost

INPUTS = {"x": ones(2, 3, 8, 8)}


@pytest.fixture
def path(tmp_path):
    text = """(float[N, 3, 8, 8] x) => (float[N, 10] y) {
        [conv] c = Conv<pads = [1, 1, 1, 1]>(x, k) r = Relu(c) [flat] f = Reshape(r, rows) [head] y = MatMul(f, w) }"""
    onnx.save(proto_of(text, k=ones(4, 3, 3, 3), rows=np.array([-1, 256]), w=ones(256, 10)), tmp_path / "net.onnx")
    return str(tmp_path / "net.onnx")


def profiled(tool, model, inputs=None):
    model = tool.Model(model)
    model.graph.graph_reorder_nodes()
    model.graph.shape_infer(inputs)
    model.graph.profile()
    return model


def figures(node):
    return node.op_type, node.input, node.macs, node.params, node.memory, node.inshape, node.outshape


def table(file):
    with open(file, newline="") as lines:
        return {row.pop("Name"): row for row in csv.DictReader(lines)}


@pytest.mark.parametrize("opened", [str, onnx.load, onnxscope.onnx.load])
def test_the_node_map_is_onnx_tools(path, opened):
    ours, theirs = profiled(cost, opened(path), INPUTS).graph, profiled(onnx_tool, path, INPUTS).graph
    assert list(ours.nodemap) == list(theirs.nodemap) == ["conv", "Relu_1", "flat", "head"]
    for name in "conv", "head":
        assert figures(ours.nodemap[name]) == figures(theirs.nodemap[name])
    assert ours.nodemap["conv"].pads == ours.nodemap["conv"].attr["pads"] == [1, 1, 1, 1]
    assert (ours.input, ours.output) == (theirs.input, theirs.output)
    assert (ours.macs, ours.params) == ([2 * 256 * 27 + 2 * 2560, 0], 108 + 2560)
    assert ours.memory == 4 * (ours.params + 3 * 512 + 20)


def test_model_profile_writes_onnx_tools_table(path, tmp_path, capsys):
    for tool in cost, onnx_tool:
        tool.model_profile(path, dynamic_shapes=INPUTS, save_profile=str(tmp_path / f"{tool.__name__}.csv"))
    ours, theirs = table(tmp_path / "onnxscope.cost.csv"), table(tmp_path / "onnx_tool.csv")
    assert set(ours) == set(theirs) == {"conv", "Relu_1", "head", "Total"}
    assert list(ours["conv"]) == list(theirs["conv"])
    for column in "Type", "Forward_MACs", "Memory", "Params", "InShape", "OutShape":
        assert ours["conv"][column] == theirs["conv"][column]

    cost.model_profile(path, INPUTS, exclude_ops=["Conv"], hidden_ops=["MatMul"], verbose=True)
    timing, *rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert timing[0] == "Inferred" and [row[0] for row in rows] == ["Name", "Relu_1", "flat", "Total"]
    assert rows[-1][2] == "5,120"


def test_saved_models_have_their_shapes(path, tmp_path):
    model = profiled(cost, path, INPUTS)
    model.graph.shape_infer({"x": ones(5, 3, 8, 8)})
    for name, options in {"whole": {}, "light": {"shape_only": True}, "bare": {"no_shape": True}}.items():
        model.save_model(tmp_path / name, **options)
        onnx.checker.check_model(onnx.load(tmp_path / name), full_check=True)
    whole, light, bare = (onnx.load(tmp_path / name).graph for name in ("whole", "light", "bare"))
    batches = {v.name: v.type.tensor_type.shape.dim[0].dim_value for v in (*whole.value_info, *whole.output)}
    assert batches == dict.fromkeys("crfy", 5)
    assert (len(light.initializer), len(light.value_info), len(bare.value_info)) == (0, 3, 0)
    assert onnxruntime.InferenceSession(tmp_path / "whole").run(None, {"x": ones(5, 3, 8, 8)})[0].shape == (5, 10)


def test_functions_branches_and_unknown_operators():
    text = f"""(float[2, 4] x) => (y, z) {{
        yes = Constant<value = bool {{1}}>() h = my.Project(x, w)
        [choice] y = If(yes) <then_branch = t () => (a) {{ a = MatMul(h, v) }},
                              else_branch = e () => (b) {{ b = Neg(h) }}>
        [odd] z = my.Odd(x) }}
        {FUNCTION} Project (p, q) => (r) {{ r = MatMul(p, q) }}"""
    with pytest.warns(UserWarning, match="Odd"):
        graph = profiled(cost, proto_of(text, w=ones(4, 4), v=ones(4, 4))).graph
    assert [(node.op_type, node.macs[0]) for node in graph.nodemap.values()] == [
        ("Constant", 0),
        ("MatMul", 32),
        ("If", 32),
        ("Odd", None),
    ]
    assert (graph.macs[0], graph.nodemap["choice"].params, graph.nodemap["odd"].memory) == (64, 16, None)


@pytest.mark.parametrize("by_value", [False, True])
def test_a_registered_node_counts_as_in_onnx_tool(by_value):
    text = "(float[2, 4] x) => (float[2, 12] y) { [wide] h = my.Widen<times = 3>(x, table) y = MatMul(h, w) }"
    model = proto_of(text, table=ones(7), w=ones(12, 12))

    def counted(tool):
        class WidenNode(tool.Node):
            def __init__(self, n):
                super().__init__(n)
                self.add_default_value("times", 2)
                self.add_default_value("cost", 5)

            def value_infer(self, intensors, outtensors):
                outtensors[0].update_tensor(np.tile(intensors[0].get_numpy(), self.times))

            def shape_infer(self, intensors, outtensors):
                rows, columns = intensors[0].get_shape()
                outtensors[0].update_shape([rows, columns * self.times])
                outtensors[0].update_dtype(intensors[0].dtype)

            def profile(self, intensors, outtensors):
                return [self.cost * outtensors[0].get_shape()[1], 0]

        if by_value:
            del WidenNode.shape_infer
        WidenNode.__name__ = f"Widen{by_value}Node"  # onnx-tool takes a name only once
        model.graph.node[0].op_type = f"Widen{by_value}"
        tool.NODE_REGISTRY.register()(WidenNode)
        return [figures(node) for node in profiled(tool, model).graph.nodemap.values()]

    try:
        ours = counted(cost)
    finally:
        cost.NODE_REGISTRY.clear()
    assert ours == counted(onnx_tool)
    assert ours[0][2:4] == ([60, 0], 7)


def test_the_weights_file_may_be_missing(path, tmp_path):
    onnx.save(onnx.load(path), tmp_path / "split.onnx", save_as_external_data=True, location="weights")
    (tmp_path / "weights").unlink()
    assert profiled(cost, tmp_path / "split.onnx", INPUTS).graph.params == 2668


def test_mistakes_are_named(path, tmp_path):
    graph = cost.Model(path).graph
    with pytest.raises(onnxscope.InputError, match="call shape_infer before profile"):
        graph.profile()
    with pytest.warns(UserWarning, match="N=1"):
        graph.shape_infer()
    with pytest.raises(onnxscope.InputError, match="before print_node_map"):
        graph.print_node_map()
    graph.profile()
    with pytest.raises(onnxscope.InputError, match="MACs or FLOPs"):
        graph.print_node_map(metric="watts")
    with pytest.warns(UserWarning, match="constant_folding has no effect"):
        cost.Model(path, {"constant_folding": True})
    with pytest.raises(OSError, match=r"absent\.onnx"):
        cost.Model(tmp_path / "absent.onnx")


def test_the_original_keywords(path, capsys):
    graph = onnx.load(path).graph
    assert cost.graph_profile(graph, dynamic_shapes=INPUTS, verbose=True)[:2] == (18_944, 2668)
    assert "Inferred shapes" in capsys.readouterr().out
    with pytest.raises(onnxscope.InputError, match="give one of them"):
        cost.graph_profile(graph, INPUTS, dynamic_shapes=INPUTS)


def test_edits_of_the_proto_are_counted(path):
    model = profiled(cost, path, INPUTS)
    del model.mproto.graph.node[-1]
    model.mproto.graph.output[0].CopyFrom(onnx.helper.make_empty_tensor_value_info("f"))
    with pytest.raises(onnxscope.InputError, match="call shape_infer"):
        model.graph.profile()
    model.graph.shape_infer(INPUTS)
    model.graph.profile()
    assert "head" not in model.graph.nodemap and model.graph.macs[0] == 2 * 4 * 8 * 8 * 27


@pytest.mark.parametrize("edit", [lambda nodes: nodes.pop("head"), lambda nodes: setattr(nodes["flat"], "name", "x")])
def test_edits_of_the_nodemap_are_refused_and_not_lost(path, edit, tmp_path):
    model = profiled(cost, path, INPUTS)
    edit(model.graph.nodemap)
    with pytest.raises(onnxscope.InputError, match="nodemap was edited"):
        model.save_model(tmp_path / "edited.onnx")
