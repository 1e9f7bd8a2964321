"""The rewrite command and function: sizes, cutting, inlining, the check, files, and the onnx package's names for it."""

import numpy as np
import onnx
import onnx.inliner
import pytest

import onnxscope
from rewrite_support import assert_same_results, model_of, op_types, rewritten
from runtime_support import assert_agree, normal, reference
from support import data, run, run_json

CHAIN = """(float[batch, seq, 4] x, float[batch, 1, 4] z) => (float[batch, seq, 4] y)
    { a = MatMul(x, w) i = Identity(a) b = Add(i, z) c, d = Split<axis = 2, num_outputs = 2>(b)
    e = Concat<axis = 2>(d, c) y = Relu(e) }"""
FUNCTIONS = """(float[N, 4] x) => (float[N, 4] y, int64[1] s) { a = my.Scale<by = 3.0>(x) b = my.Twice(a)
    y = my.Twice(b) s = Shape<start = 1>(y) }
    <domain: "my", opset_import: ["" : 18]>
    Scale <by> (v) => (r) { k = Constant<value_float: float = @by>() r = Mul(v, k) }
    <domain: "my", opset_import: ["" : 18, "my" : 1]>
    Twice (v) => (r) { t = my.Scale<by = 2.0>(v) r = Sin(t) }"""


def chain():
    return model_of(CHAIN, w=normal(4, 4))


def saved(model, path):
    onnx.save(model, path)
    return path


def declared(infos):
    return {i.name: [dim.dim_param or dim.dim_value for dim in i.type.tensor_type.shape.dim] for i in infos}


def test_only_the_sizes_that_are_given_are_fixed():
    result = rewritten(chain(), dims={"batch": 2})
    assert declared([*result.graph.input, *result.graph.output]) == {
        "x": [2, "seq", 4],
        "z": [2, 1, 4],
        "y": [2, "seq", 4],
    }
    assert_same_results(chain(), result, *({"x": normal(2, n, 4), "z": normal(2, 1, 4)} for n in (1, 5)))
    assert declared(rewritten(chain(), shapes={"x": (3, 5, 4)}).graph.output) == {"y": [3, 5, 4]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": {"bacth": 1}}, "no dimension 'bacth'. Theirs are: batch, seq"),
        ({"shapes": {"x": (1, 2)}}, "cannot have the shape"),
        ({"passes": "fold-constant"}, "no pass 'fold-constant'"),
        ({"skip": ["nothing"]}, "no pass 'nothing'"),
        ({"outputs": "q"}, "no tensor 'q'"),
        ({"outputs": "a", "expose": "e"}, "'e' is not in the part"),
        ({"values": {"x": 1}}, "for the check"),
    ],
)
def test_mistaken_options_are_named(options, message):
    with pytest.raises(onnxscope.InputError, match=message):
        onnxscope.rewrite(chain(), **options)


def test_a_part_gives_what_it_gave_inside_the_model():
    feeds = {"x": normal(2, 3, 4), "z": normal(2, 1, 4)}
    exposed = rewritten(chain(), expose=["a", "c", "e", "y"])
    assert list(declared(exposed.graph.output)) == ["y", "a", "c", "e"]
    values = feeds | reference(exposed.SerializeToString(), feeds)
    for inputs, outputs, needed in (["a"], ["e"], ["a", "z"]), ([], ["a"], ["x"]), (["c"], [], ["c", "x", "z"]):
        part = rewritten(chain(), inputs=inputs, outputs=outputs)
        assert list(declared(part.graph.input)) == needed
        results = reference(part.SerializeToString(), {name: values[name] for name in needed})
        assert_agree(results, {name: values[name] for name in outputs or ["y"]})
    assert declared(rewritten(chain(), inputs=["a"]).graph.input)["a"] == ["batch", "seq", 4]
    assert list(declared(rewritten(chain(), inputs=["w"], outputs=["a"]).graph.input)) == ["w", "x"]


def test_a_tensor_inside_a_subgraph_cannot_be_exposed():
    model = model_of(
        """(float[2] x, bool c) => (float[2] y) { y = If(c) <then_branch = a () => (float[2] t) { t = Sin(x) },
        else_branch = b () => (float[2] e) { e = Cos(x) }> }"""
    )
    with pytest.raises(onnxscope.InputError, match="'t' is inside a subgraph"):
        onnxscope.rewrite(model, expose="t")


def test_calls_stay_unless_they_are_to_be_inlined():
    model = model_of(FUNCTIONS, imports=', "my" : 1')
    kept, inlined = rewritten(model), rewritten(model, inline=True)
    assert (op_types(kept), kept.functions) == ("Scale Twice Twice", model.functions)
    assert (op_types(inlined), len(inlined.functions)) == ("Mul Mul Sin Mul Sin", 0)
    for result in kept, inlined:
        assert_same_results(model, result, {"x": normal(3, 4)})


@pytest.mark.parametrize(("ids", "exclude"), [([], True), ([("my", "Twice")], False), ([("my", "Twice")], True)])
def test_inliner_inlines_the_calls_that_the_onnx_package_does(ids, exclude):
    model = model_of(FUNCTIONS, imports=', "my" : 1')
    ours = onnxscope.onnx.to_onnx(onnxscope.onnx.inliner.inline_selected_functions(model, ids, exclude))
    assert op_types(ours) == op_types(onnx.inliner.inline_selected_functions(model, ids, exclude))
    onnx.checker.check_model(ours, full_check=True)
    assert_same_results(model, ours, {"x": normal(3, 4)})


def test_inliner_on_a_published_model():
    model = onnx.load(data("models/llama_attn_functions.onnx"))
    ours = onnxscope.onnx.to_onnx(onnxscope.onnx.inliner.inline_local_functions(model))
    assert op_types(ours) == op_types(onnx.inliner.inline_local_functions(model))


def test_extract_model_takes_the_nodes_that_the_onnx_package_does(tmp_path):
    source = data("models/yolox_nano.onnx")
    nodes = onnx.load(source).graph.node
    ends = [nodes[12].output[0]], [nodes[60].output[0], nodes[30].output[0]]
    onnx.utils.extract_model(source, tmp_path / "theirs.onnx", *ends)
    onnxscope.onnx.utils.extract_model(source, tmp_path / "ours.onnx", *ends)
    ours, theirs = (onnx.load(tmp_path / f"{name}.onnx").graph for name in ("ours", "theirs"))
    assert (ours.node, ours.input, ours.output) == (theirs.node, theirs.input, theirs.output)
    assert ours.initializer == theirs.initializer
    with pytest.raises(ValueError, match="shall not refer to the input"):
        onnxscope.onnx.utils.extract_model(tmp_path / "ours.onnx", tmp_path / "ours.onnx", *ends)


def test_the_given_model_is_not_changed_through_the_result():
    model = onnxscope.onnx.from_onnx(chain())
    before = model.SerializeToString()
    result = onnxscope.rewrite(model)
    result.graph.node[0].name = result.graph.initializer[0].name = result.graph.input[0].name = "changed"
    assert model.SerializeToString() == before


def test_command_reports_what_it_did(tmp_path):
    source, target = saved(chain(), tmp_path / "m.onnx"), tmp_path / "out.onnx"
    report = run_json("rewrite", source, target, "--dim", "seq=3", "-o", tmp_path / "r.json", "-o", tmp_path / "r.html")
    assert report["rewrites"] == [{"pass": "fix-sizes", "count": 1}, {"pass": "remove-no-ops", "count": 1}]
    assert (report["rewriting"]["nodes_before"], report["rewriting"]["nodes_after"]) == (6, 5)
    assert op_types(onnx.load(target)) == "MatMul Add Split Concat Relu"
    assert onnxscope.Report.load(tmp_path / "r.json").to_dict() == report
    assert "6 → 5" in run("rewrite", source, target).stdout
    assert run("rewrite", source, target, "--format", "csv").stdout == "pass,count\nremove-no-ops,1\n"
    assert run_json("rewrite", target, target)["rewrites"] == []
    assert run_json("rewrite", source, target, "--passes", "none")["rewrites"] == []


def test_command_writes_to_standard_output(tmp_path):
    text = run(
        "rewrite", saved(chain(), tmp_path / "m.onnx"), "-", "--text", "--inputs", "b", "--outputs", "c,d"
    ).stdout
    assert op_types(onnx.parser.parse_model(text)) == "Split"


@pytest.mark.parametrize("engine", ["onnxruntime", "builtin"])
def test_check_runs_both_models_at_two_sizes(tmp_path, engine):
    source = saved(chain(), tmp_path / "m.onnx")
    check = run_json("rewrite", source, tmp_path / "out.onnx", "--check", "--engine", engine)["rewriting"]["check"]
    assert (check["passed"], check["engine"], check["runs"], check["relative_error"]) == (True, engine, 2, 0)


def test_a_model_that_fails_the_check_replaces_nothing(tmp_path):
    text = "(float[8, 64] x) => (float[8, 64] y) { m = MatMul(x, w) y = Mul(m, k) }"
    source = saved(model_of(text, w=normal(64, 64), k=np.float32(0.3)), tmp_path / "m.onnx")
    before = source.read_bytes()
    result = run("rewrite", source, source, "--tolerance", "0", "--engine", "builtin", status=1)
    assert "was not written: its error is" in result.stderr
    assert source.read_bytes() == before
    with pytest.raises(onnxscope.EngineError, match="fails the check: its error is"):
        onnxscope.rewrite(source, tolerance=0, engine="builtin")
    assert len(onnxscope.rewrite(source, engine="builtin", outputs="y").graph.node) == 1


def test_external_weights_stay_external_and_inputs_are_spared(tmp_path):
    onnx.save(
        model_of(CHAIN, w=normal(4, 4)),
        tmp_path / "m.onnx",
        save_as_external_data=True,
        location="w.bin",
        size_threshold=0,
    )
    source = tmp_path / "m.onnx"
    run("rewrite", source, tmp_path / "out.onnx", "--size-threshold", "0")
    assert (tmp_path / "out.onnx.data").read_bytes() == (tmp_path / "w.bin").read_bytes()
    for arguments in [tmp_path / "w.bin"], [tmp_path / "o.onnx", "--location", "w.bin", "--size-threshold", "0"]:
        assert "w.bin" in run("rewrite", source, *arguments, status=2).stderr
    assert "two outputs" in run("rewrite", source, tmp_path / "r.json", "-o", tmp_path / "r.json", status=2).stderr
    run("rewrite", data("models/mnist_ext/mnist.onnx"), tmp_path / "mnist.onnx", "--engine", "builtin")
    assert (tmp_path / "mnist.onnx.data").stat().st_size > 100_000


def test_a_model_whose_weights_are_missing_is_rewritten_but_not_checked(tmp_path):
    source = data("models/static_only/phi4_no_weights.onnx")
    assert run_json("rewrite", source, tmp_path / "out.onnx")["rewriting"]["saved"]
    assert "phi4_no_weights" in run("rewrite", source, tmp_path / "out.onnx", "--check", status=2).stderr
