"""Modules, classes and labels, on models with the names and metadata that exporters and quantisers write."""

import json
import os
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnxruntime import quantization

import onnxscope
from advice_support import kernels_of, traced, write_json, write_trace
from support import COMMAND, ROOT, data, run, run_json

SAVED = ROOT / "tests/python/reports_v1"


class Export:
    """Builds a chain of nodes as PyTorch's current exporter writes them."""

    def __init__(self, shape):
        self.shape, self.nodes, self.weights, self.last = shape, [], [], "x"
        self.random = np.random.default_rng(0)

    def weight(self, name, *shape):
        self.weights.append(numpy_helper.from_array(self.random.normal(size=shape).astype(np.float32), name))
        return name

    def add(self, op_type, operands=(), name=None, scopes=None, operation=None):
        output = f"val_{len(self.nodes)}"
        node = helper.make_node(op_type, [self.last, *operands], [output], name or f"node_{op_type}_{len(self.nodes)}")
        if scopes is not None:
            classes = ["my.Net", *(f"torch.nn.modules.{each}" for each in scopes.values()), "aten.op.default"]
            node.metadata_props.add(key="pkg.torch.onnx.class_hierarchy", value=str(classes))
            node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=str(["", *scopes, operation]))
        self.nodes.append(node)
        self.last = output

    def save(self, path):
        ends = [[helper.make_tensor_value_info(name, 1, self.shape)] for name in ("x", self.last)]
        graph = helper.make_graph(self.nodes, "g", *ends, self.weights)
        onnx.save(helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)]), path)
        return path


@pytest.fixture
def resnet(tmp_path):
    export = Export([1, 4, 8, 8])
    for block in "layer1.0", "layer1.1":
        outer = {"layer1": "Sequential", block: "BasicBlock"}
        for n in 1, 2:
            weights = (
                export.weight(f"{block}.conv{n}.weight", 4, 4, 1, 1),
                export.weight(f"{block}.conv{n}.weight_bias", 4),
            )
            export.add("Conv", weights, None, outer | {f"{block}.bn{n}": "BatchNorm2d"}, "_native_batch_norm_legit")
            export.add("Relu", scopes=outer | {f"{block}.relu": "ReLU"}, operation="relu")
    return export.save(tmp_path / "resnet.onnx")


@pytest.fixture
def transformer(tmp_path):
    export = Export([1, 5, 8])
    for index in range(3):
        block = {"blocks": "Sequential", f"blocks.{index}": "Block"}
        mlp = block | {f"blocks.{index}.mlp": "Sequential"}
        export.add("Softmax", scopes=block | {f"blocks.{index}.attn": "Attention"}, operation="softmax")
        for layer in f"blocks.{index}.mlp.0", f"blocks.{index}.mlp.1":
            scopes = mlp | {layer: "Linear"}
            export.add("MatMul", [export.weight(f"val_w{len(export.nodes)}", 8, 8)], None, scopes, "linear")
            export.add("Add", [export.weight(f"{layer}.bias", 8)], f"node_linear_{len(export.nodes)}", scopes, "linear")
    return export.save(tmp_path / "transformer.onnx")


def modules_with_macs(model):
    return [node.module for node in onnxscope.cost.analyze(model).nodes if node.macs]


def macs_by(source, by, *options, command="cost"):
    groups = run_json(command, source, "--by", by, *options)["groups"]
    return {group["name"]: group["macs"] for group in groups if group["macs"]}


def quantized_statically(model, path, form):
    class Samples(quantization.CalibrationDataReader):
        left = iter([{"x": np.ones((1, 4, 8, 8), np.float32)}])

        def get_next(self):
            return next(self.left, None)

    quantization.quantize_static(model, path, Samples(), quant_format=quantization.QuantFormat[form])
    return path


def test_a_folded_convolution_is_not_its_batch_norm(resnet):
    report = onnxscope.cost.analyze(resnet)
    assert [(node.name, node.label) for node in report.nodes[:4]] == [
        ("node_Conv_0", "/layer1/0/conv1/Conv"),
        ("node_Relu_1", "/layer1/0/relu/Relu"),
        ("node_Conv_2", "/layer1/0/conv2/Conv"),
        ("node_Relu_3", "/layer1/0/relu/Relu_1"),
    ]
    assert {(group.name, group.count) for group in report.grouped("class").groups} == {("Conv2d", 4), ("ReLU", 4)}
    assert macs_by(resnet, "class", "--depth", 2) == {"BasicBlock": 4 * 1024}
    assert macs_by(resnet, "block") == {"/layer1/*/conv1": 2048, "/layer1/*/conv2": 2048}


def test_a_tied_weight_does_not_move_its_user(tmp_path):
    export = Export([1, 8])
    weight = export.weight("embedding.weight", 8, 8)
    export.add("MatMul", [weight], scopes={"head": "Linear"}, operation="linear")
    assert modules_with_macs(export.save(tmp_path / "m.onnx")) == ["/head"]


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_modules_outlast_static_quantisation(resnet, tmp_path, form):
    quantized = quantized_statically(resnet, tmp_path / "q.onnx", form)
    dotted = [module.replace("/", ".")[1:] for module in modules_with_macs(quantized)]
    assert dotted == [f"layer1.{block}.conv{n}" for block in (0, 1) for n in (1, 2)]
    assert macs_by(quantized, "class") == {"Conv2d": 4 * 1024}
    rows = [row for row in run_json("diff", resnet, quantized)["diff"]["kernels"] if row["unit"] == "count"]
    assert [(row["before"], row["after"]) for row in rows] == [(1024, 1024)] * 4


def test_modules_outlast_dynamic_quantisation(transformer, tmp_path):
    quantization.quantize_dynamic(transformer, tmp_path / "q.onnx")
    expected = [f"/blocks/{index}/mlp/{layer}" for index in range(3) for layer in (0, 1)]
    assert modules_with_macs(transformer) == modules_with_macs(tmp_path / "q.onnx") == expected
    kernels = onnxscope.profile(tmp_path / "q.onnx", runs=1, warmup=0, threads=1).kernels
    assert [kernel.label for kernel in kernels if kernel.macs] == [f"{module}/MatMulInteger" for module in expected]


def test_a_transposed_weight_remembers_its_name(tmp_path):
    export = Export([1, 8])
    export.add("MatMul", [export.weight("val_9", 8, 8)], "node_linear", {"mlp": "MLP", "mlp.up": "Linear"}, "linear")
    model = onnx.load(export.save(tmp_path / "m.onnx"))
    model.graph.value_info.append(helper.make_tensor_value_info("val_9", 1, [8, 8]))
    model.graph.value_info[0].metadata_props.add(key="pkg.onnxscript.optimizer.folded_from", value="['mlp.up.weight']")
    quantization.quantize_dynamic(model, tmp_path / "q.onnx")
    assert modules_with_macs(tmp_path / "q.onnx") == ["/mlp/up"]


def test_blocks_are_summed_but_not_their_layers(transformer):
    assert macs_by(transformer, "block") == {"/blocks/*/mlp/0": 960, "/blocks/*/mlp/1": 960}
    groups = onnxscope.cost.analyze(transformer).grouped("block", depth=3).groups
    assert [(group.name, group.class_name, group.count) for group in groups] == [
        ("/blocks/*/mlp", "Sequential", 12),
        ("/blocks/*/attn", "Attention", 3),
    ]


def test_names_of_the_older_exporter_and_of_optimisers(tmp_path):
    export = Export([1, 8])
    for index in 0, 1:
        export.add(
            "MatMul", [export.weight(f"onnx::MatMul_{index}", 8, 8)], f"/h/h.{index}/fc/MatMul/MatMulScaleFusion/"
        )
        export.add("Tanh", name="squash")
        export.add("LayerNormalization", [export.weight(f"h.{index}.ln_1.weight", 8)], f"LayerNormalization_{index}")
    model = export.save(tmp_path / "m.onnx")
    report = onnxscope.cost.analyze(model)
    assert [node.label for node in report.nodes[:3]] == [
        "/h/h.0/fc/MatMul/MatMulScaleFusion/",
        "/h/h.0/squash",
        "/h/h.0/ln_1/LayerNormalization",
    ]
    assert {group.name: group.get("class_name") for group in report.grouped("block").groups} == {
        "/h/h.*/fc": "Linear",
        "/h/h.*": None,
        "/h/h.*/ln_1": "LayerNorm",
    }


@pytest.mark.parametrize(
    ("model", "name", "label"),
    [
        ("mnist_ext/mnist.onnx", "node_Gemm_15", "/fc/Gemm"),
        ("silero_vad_dynamo.onnx", "node_conv1d_1", "/model/encoder.0/reparam_conv/Conv"),
        ("espcn_subpixel.onnx", "Conv_2", "/conv2/Conv"),
        ("bert_toy.onnx", "MatMul_31", "/bert/encoder/layer.0/attention/self/key/MatMul"),
        ("gpt2_past_fp32.onnx", "FullyConnect_MatMul_0", "/transformer/h.0/mlp/c_fc/MatMul"),
        ("static_only/phi4_no_weights.onnx", "linear2", "/model_layers.0/self_attn_qkv_proj/linear2"),
        ("mobius_scatter.onnx", *["model/layers.0/mlp/gate_proj/MatMul_node_16"] * 2),
        ("candy_op7.onnx", "convolution1", "convolution1"),
    ],
)
def test_published_models(model, name, label):
    assert [node.label for node in onnxscope.cost.analyze(data(f"models/{model}")).nodes if node.name == name] == [
        label
    ]


def test_two_exports_line_up_by_their_modules(resnet, tmp_path):
    older = Export([1, 4, 8, 8])
    older.add("Identity", name="/Identity")
    for block in "/layer1/layer1.0", "/layer1/layer1.1":
        for n in 1, 2:
            older.add("Conv", [older.weight(f"onnx::Conv_{len(older.nodes)}", 4, 4, 1, 1)], f"{block}/conv{n}/Conv")
            older.add("Relu", name=f"{block}/relu/Relu_{n}")
    rows = run_json("diff", older.save(tmp_path / "older.onnx"), resnet)["diff"]["kernels"]
    assert [(row["op_type"], row["verdict"]) for row in rows] == [("Conv", "same")] * 4 + [("Relu", "same")] * 4


def test_every_view_uses_labels_and_json_keeps_names(resnet, tmp_path):
    before = write_json(tmp_path / "0.json", traced(tmp_path, kernels_of(resnet), resnet))
    after = write_json(tmp_path / "1.json", traced(tmp_path, kernels_of(resnet, node_Conv_2=9000), resnet))
    for arguments in ["cost", resnet], ["trace", after], ["diff", before, after]:
        for form in "table", "markdown":
            text = run(*arguments, "--format", form).stdout
            assert "/layer1/0/conv2/Conv" in text and "node_Conv" not in text.replace("\\", "")
    change = run_json("diff", before, after)["diff"]["kernels"][0]
    assert (change["name"], change["label"]) == ("node_Conv_2", "/layer1/0/conv2/Conv")


@pytest.mark.parametrize("columns", [50, 80])
def test_shortened_names_stay_apart(tmp_path, columns):
    export = Export([1, 8])
    for layer in 1, 10, 11:
        for part in "attention/attention/query", "attention/attention/key", "intermediate/dense", "output/dense":
            name = f"/vision_model/backbone/encoder/layer.{layer}/{part}/inner_wrapper/base_layer/MatMul"
            export.add("MatMul", [export.weight(f"w{len(export.nodes)}", 8, 8)], name)
    lines = run(
        "cost", export.save(tmp_path / "m.onnx"), env=os.environ | {"COLUMNS": str(columns)}
    ).stdout.splitlines()
    names = [line.split()[0] for line in lines[-12:]]
    assert len(set(names)) == 12 and max(map(len, lines)) <= columns
    assert [re.search(r"\d+", name)[0] for name in names] == ["1"] * 4 + ["10"] * 4 + ["11"] * 4


def test_random_paths_stay_apart(tmp_path):
    random = np.random.default_rng(1)
    words = [["encoder", "decoder"], [f"layers.{n}" for n in range(12)], ["self_attention", "cross_attention", "mlp"]]
    words += [["query_projection", "key_projection", "dense"], ["MatMul", "MatMul_1", "Add_output_0_QuantizeLinear"]]
    for _ in range(20):
        export = Export([1, 8])
        for name in {"/model/" + "/".join(map(random.choice, words)) for _ in range(15)}:
            export.add("Relu", name=name)
        lines = onnxscope.cost.analyze(export.save(tmp_path / "m.onnx")).to_text(width=80).splitlines()
        assert len({line.split()[0] for line in lines[-len(export.nodes) :]}) == len(export.nodes)


def test_names_that_differ_in_one_letter_stay_apart(tmp_path):
    export = Export([1, 8])
    for letter in "ABC":
        export.add("Relu", name="x" * 60 + letter + "y" * 60)
    lines = run("cost", export.save(tmp_path / "m.onnx"), env=os.environ | {"COLUMNS": "80"}).stdout.splitlines()
    assert [re.sub("[xy…]", "", line.split()[0]) for line in lines[-3:]] == list("ABC")


def test_a_cache_is_one_row(tmp_path):
    shape = ["batch_size", 3, "past_sequence_length", "kv_cache_dim"]
    shapes = {f"past_key_values.{layer}.{part}": shape for layer in range(30) for part in ("key", "value")}
    shapes |= {f"state_{layer}": [2] for layer in (0, 1, 2, 3, 7)} | {"state_4": [3], "in1": [1], "in2": [1]}
    inputs = [helper.make_tensor_value_info(name, 1, shape) for name, shape in shapes.items()]
    graph = helper.make_graph([helper.make_node("Relu", ["in1"], ["y"])], "g", inputs, [onnx.ValueInfoProto(name="y")])
    onnx.save(helper.make_model(graph), tmp_path / "m.onnx")
    table = (
        run("inspect", tmp_path / "m.onnx", env=os.environ | {"COLUMNS": "80"}).stdout.split("\n\n")[1].splitlines()[1:]
    )
    assert [row.split()[0] for row in table] == [
        "past_key_values.{0..29}.{key,value}",
        "state_{{0..3},7}",
        "state_4",
        "in1",
        "in2",
    ]
    assert [value["name"] for value in run_json("inspect", tmp_path / "m.onnx")["model"]["inputs"]] == list(shapes)


def test_a_saved_report_stands_in_for_the_model(transformer, tmp_path):
    saved = tmp_path / "saved.json"
    first = run_json("profile", transformer, "--engine", "builtin", "--runs", 2, "--by", "block", "-o", saved)
    costs = run_json("cost", transformer, "--by", "class")["groups"]
    transformer.unlink()
    for command in "profile", "trace":
        assert run_json(command, saved, "--by", "block") == first
    assert "groups" not in run_json("profile", "-", input=saved.read_text("utf-8"))
    assert run_json("cost", saved, "--by", "class")["groups"] == costs
    assert [kernel["op_type"] for kernel in run_json("trace", saved, "--filter", "/attn")["kernels"]] == ["Softmax"] * 3


def test_models_and_traces_still_come_through_a_pipe(resnet, tmp_path):
    trace = write_trace(tmp_path / "t.json", kernels_of(resnet))
    for command, path, section in ("cost", resnet, "nodes"), ("trace", trace, "kernels"):
        result = subprocess.run(
            [COMMAND, command, "-", "--format", "json"], input=path.read_bytes(), capture_output=True
        )
        assert len(json.loads(result.stdout)[section]) == 8


@pytest.mark.parametrize("by", ["op", "module", "block", "class", "shape"])
@pytest.mark.parametrize(
    ("command", "name"), [("cost", "cost"), ("cost", "profile"), ("profile", "profile"), ("trace", "sweep")]
)
def test_reports_of_version_1_are_grouped(command, name, by):
    saved = json.loads((SAVED / f"{name}.json").read_text("utf-8"))
    assert sum(macs_by(SAVED / f"{name}.json", by, command=command).values()) == saved["totals"]["macs"]


@pytest.mark.parametrize(
    ("command", "name", "options", "message"),
    [
        ("profile", "profile", ["--threads", 1, "--dim", "n=1"], "for --dim, --threads, give what it was made from"),
        ("cost", "cost", ["--symbolic"], "for --symbolic"),
        ("trace", "profile", ["--warmup", 1], "for --warmup"),
        ("profile", "cost", [], "`onnxscope cost` shows it"),
        ("cost", "diff", [], "holds no costs"),
    ],
)
def test_what_a_saved_report_cannot_answer(command, name, options, message):
    error = run(command, SAVED / f"{name}.json", *options, status=2).stderr
    assert message in error and f"{name}.json" in error
