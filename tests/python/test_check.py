"""The checker and the schemas against the onnx package's, and the command that lists every problem."""

import copy
import csv
import io
import json
import random
import runpy

import numpy as np
import onnx as reference
import pytest

import onnxscope
from node_cases import node_cases
from onnxscope import cost, onnx
from onnxscope.onnx import checker, defs, helper, shape_inference
from support import ROOT, data, run, run_json

BROKEN = """g (float[4, 3] x, int64[3] n, bool c) => (float[4, 3] y, float[5] z) {
  [sum] a = Add(x, n)
  b = Relu <slope = 1> (a)
  m = ReduceMean <axes = [0]> (x)
  p = MatMul(x, x)
  q = Neg(typo)
  y = If(c) <then_branch = t () => (u) { u = Concat(x, x) }, else_branch = e () => (v) { v = Not(x) }>
  z = Abs(x)
}"""


def model_of(text, opset=21, library=onnx):
    return library.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]> {text}')


def kinds(model):
    return [problem.kind for problem in onnxscope.check(model).problems]


def their_verdict(model, full_check):
    try:
        reference.checker.check_model(model, full_check)
    except (reference.checker.ValidationError, reference.shape_inference.InferenceError) as error:
        return type(error).__name__
    return None


def facts_of(schema):
    def parameters(items):
        fields = "name", "type_str", "types", "option", "is_homogeneous", "min_arity", "differentiation_category"
        return [[getattr(item, field) for field in fields] for item in items]

    plain = "min_input", "max_input", "min_output", "max_output", "deprecated", "support_level", "non_deterministic"
    return [
        [getattr(schema, name) for name in plain],
        schema.node_determinism.name,
        parameters(schema.inputs),
        parameters(schema.outputs),
        [(item.type_param_str, item.allowed_type_strs) for item in schema.type_constraints],
        {
            key: (a.name, a.type, a.required, a.default_value.SerializeToString())
            for key, a in schema.attributes.items()
        },
    ]


@pytest.mark.skipif(reference.__version__ != onnx.__version__, reason="the table is of another release of onnx")
def test_every_schema_is_the_onnx_packages():
    for listing in "get_all_schemas", "get_all_schemas_with_history":
        ours, theirs = (
            {(each.domain, each.name, each.since_version): facts_of(each) for each in getattr(library.defs, listing)()}
            for library in (onnx, reference)
        )
        assert ours == theirs
    tool = runpy.run_path(str(ROOT / "tools/write_schemas.py"))
    assert tool["table"]() == tool["TABLE"].read_text()


def test_finding_a_schema():
    assert [defs.get_schema("Conv", opset).since_version for opset in (1, 10, 11, 21)] == [1, 1, 11, 11]
    assert defs.get_schema("ZipMap", "ai.onnx.ml").name == defs.get_schema("ZipMap", domain="ai.onnx.ml").name
    assert defs.has("Gelu") and defs.has("Gelu", 20) and not defs.has("Gelu", 19) and not defs.has("ZipMap")
    with pytest.raises(defs.SchemaError, match="'Gelu', 19"):
        defs.get_schema("Gelu", 19)


def damage(node, rng):
    choice = rng.randrange(6)
    if choice == 0 and node.attribute:
        del node.attribute[rng.randrange(len(node.attribute))]
    elif choice == 1:
        name = rng.choice([*(attribute.name for attribute in node.attribute), "axis", "axes", "__private"])
        kept = [copy.copy(attribute) for attribute in node.attribute if attribute.name != name]
        del node.attribute[:]
        node.attribute.extend([*kept, reference.helper.make_attribute(name, rng.choice([1, 1.0, "a", [1]]))])
    elif choice == 2 and node.input:
        node.input[rng.randrange(len(node.input))] = ""
    elif choice == 3:
        node.input.append("more") if rng.random() < 0.5 or not node.input else node.input.pop()
    elif choice == 4:
        node.output.append("more")


def test_damaged_nodes_are_judged_as_the_onnx_package_judges_them():
    rng, refused = random.Random(0), 0
    graphs = [reference.load_from_string(case.model).graph for case in node_cases()]
    nodes = [graph.node[0] for graph in graphs if len(graph.node) == 1]
    nodes = [node for node in nodes if not node.domain and not any(each.HasField("g") for each in node.attribute)]
    for _ in range(5000):
        node, opset, verdicts = copy.copy(rng.choice(nodes)), rng.randrange(7, 30), []
        damage(node, rng)
        for library in reference, onnx:
            context = library.checker.C.CheckerContext()
            context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": opset}
            try:
                library.checker.check_node(node, context)
                verdicts.append(None)
            except library.checker.ValidationError as error:
                verdicts.append(error.code)
        assert verdicts[0] == verdicts[1], (opset, node)
        refused += verdicts[0] is not None
    assert 1000 < refused < 4000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g (float[2] x, int64[2] n) => (float[2] y) { y = Add(x, n) }", "B is int64, but must be float32, as A is"),
        ("g (int64[2] x) => (int64[2] y) { y = Sqrt(x) }", "X is int64, but in this opset it takes only float32"),
        ("g (float[2] x, double[2] w) => (float[4] y) { y = Concat <axis = 0> (x, w) }", "as the first of them is"),
        ("g (seq(float[2]) x) => (float[2] y) { y = Identity(x) }", "declared as float32, but is sequence<float32>"),
        ("g (float[2] x) => (float[2] y) <float[3] x = {1, 2, 3}> { y = Neg(x) }", r"'x' is declared as \[2\]"),
        ("g (float[3] x) => (float[?] y, int64[?] i) <int64[1] k = {0}> { y, i = TopK(x, k) }", "k must be positive"),
        ('g (float[2, 3] x, float[3] w) => (float[2] y) { y = Einsum <equation = "...i,...i"> (x, w) }', "ellipsis"),
        ("g (float[1, 8, 2] x) => (float[?, ?, ?] y) { y = DFT <onesided = 1> (x) }", "takes real numbers"),
        ("g (float[2] x, float s, int8 z) => (uint8[2] y) { y = QuantizeLinear <output_dtype = 2> (x, s, z) }", "int8"),
        ("g (float[2, 2] x, int64[2, 0] i) => (float[?, ?, ?] y) { y = GatherND(x, i) }", "greater than 0"),
    ],
)
def test_what_only_the_full_check_finds(text, message):
    for library in reference, onnx:
        model = model_of(text, library=library)
        library.checker.check_model(model)
        with pytest.raises(library.shape_inference.InferenceError, match=message if library is onnx else None):
            library.checker.check_model(model, full_check=True)
        with pytest.raises(library.shape_inference.InferenceError):
            library.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    shape_inference.infer_shapes(model)
    assert len(kinds(model)) == 1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("f (a) => (b) { b = local.f(a) }", "'f' lead into a cycle"),
        ("f (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }", "does not declare"),
        ("f <slope: int = 1> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }", "the default is int"),
        ("f <slope, slope: float = 1.0> (a) => (b) { b = Neg(a) }", "duplicate attributes"),
        ("f (a) => (b) { b = ReduceMax(a) }", "imports opset 17 and the model 21"),
    ],
)
def test_local_functions(function, message):
    header = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'
    text = f"g (float[1] x) => (float[1] y) {{ y = local.f(x) }} {header} {function}"
    assert their_verdict(model_of(text, library=reference), False) == "ValidationError"
    with pytest.raises(checker.ValidationError, match=message):
        checker.check_model(model_of(text))


def test_published_models_are_judged_as_the_onnx_package_judges_them():
    for path in sorted(data("models").rglob("*.onnx")):
        assert bool(kinds(path)) == bool(their_verdict(path, True)), path
        assert not {"type-mismatch", "shape-mismatch", "operator-rule"} & set(kinds(path)), path
        assert "invalid-model" not in [warning.kind for warning in cost.inspect(path).warnings], path


def test_a_signal_as_pytorch_exports_it():
    text = "g (float[1, 64] x) => (float[1, ?, 5, 2] y) <int64 a = {4}, int64[1] b = {8}> { y = STFT(x, a, , b) }"
    assert kinds(model_of(text)) == []


def test_every_problem_is_listed_once(tmp_path):
    onnx.save(model_of(BROKEN), tmp_path / "broken.onnx")
    report = run_json("check", tmp_path / "broken.onnx", status=1)
    assert [(problem["kind"], problem["place"]) for problem in report["problems"]] == [
        ("node-schema-mismatch", "node 1 (Relu)"),
        ("node-schema-mismatch", "node 2 (ReduceMean)"),
        ("input-not-defined", "node 4 (Neg)"),
        ("node-schema-mismatch", "node 5 (If) > then_branch > node 0 (Concat)"),
        ("type-mismatch", "node 'sum' (Add)"),
        ("shape-mismatch", "node 3 (MatMul)"),
        ("type-mismatch", "node 5 (If) > else_branch > node 0 (Not)"),
        ("declaration-mismatch", "node 6 (Abs)"),
    ]
    assert "no attribute 'axes' since opset 18" in report["problems"][1]["message"]
    assert onnxscope.check(tmp_path / "broken.onnx").to_dict() == report
    assert kinds(model_of(BROKEN, library=reference)) == kinds(model_of(BROKEN).SerializeToString())
    with pytest.raises(checker.ValidationError, match="and 7 more") as refusal:
        checker.check_model(tmp_path / "broken.onnx", full_check=True)
    assert refusal.value.code == "node-schema-mismatch"


def test_a_sound_model_and_a_file_that_is_none(tmp_path):
    onnx.save(model_of("g (float[2] x) => (float[2] y) { y = local.Mine(x) }"), tmp_path / "m.onnx")
    result = run("check", tmp_path / "m.onnx")
    assert "no problems" in result.stdout and "not checked: local.Mine" in result.stderr
    assert run_json("check", tmp_path / "m.onnx")["problems"] == []
    with pytest.raises(checker.ValidationError, match="no such operator"):
        checker.check_model(tmp_path / "m.onnx", check_custom_domain=True)
    (tmp_path / "page.onnx").write_text("<!doctype html>")
    assert "page.onnx: the file is an HTML page" in run("check", tmp_path / "page.onnx", status=2).stderr


def test_weights_files_are_checked_at_any_size(tmp_path):
    model = model_of("g () => (uint8[?] y) { y = Concat <axis = 0> (whole, cut, lost, away) }")
    for name, file in {"whole": "w.bin", "cut": "w.bin", "lost": "lost.bin", "away": "../w.bin"}.items():
        entries = [{"key": "location", "value": file}, {"key": "offset", "value": str(int(name == "cut"))}]
        model.graph.initializer.add(name=name, data_type=2, dims=[5 << 30], data_location=1, external_data=entries)
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    with open(tmp_path / "w.bin", "wb") as weights:
        weights.truncate(5 << 30)
    assert [(problem.kind, problem.place) for problem in onnxscope.check(tmp_path / "m.onnx").problems] == [
        ("external-data-file-missing", None),
        ("external-data-out-of-range", "tensor 'cut'"),
        ("external-data-location-invalid", "tensor 'away'"),
    ]


@pytest.mark.parametrize(
    "entries", [{"location": "..\\w"}, {"location": "a/.. "}, {"offset": 2**63 - 1}, {"length": 7}]
)
def test_references_are_checked_without_their_files(entries):
    model = model_of("g () => (float[2] y) { y = Neg(w) }")
    pairs = [{"key": key, "value": str(value)} for key, value in ({"location": "w.bin"} | entries).items()]
    model.graph.initializer.add(name="w", data_type=1, dims=[2], data_location=1, external_data=pairs)
    assert [kind.startswith("external-data") for kind in kinds(model)] == [True]
    with pytest.raises(reference.checker.ValidationError):
        reference.checker.check_model(onnx.to_onnx(model), check_external_data_files=False)


def test_a_damaged_tensor_or_name_hides_nothing_else():
    model = model_of("g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { a = Neg(w) a = Neg(x) y = Not(x) }")
    model.graph.initializer[0].dims[0] = 3
    assert kinds(model) == ["tensor-invalid", "not-ssa", "type-mismatch"]
    cycle = onnxscope.check(model_of("g () => (float[2] y) { a = Neg(y) y = Neg(a) }"))
    assert (len(cycle.problems), cycle.warnings[0].kind) == (1, "shapes-unchecked")
    assert "text-invalid" in kinds(model.SerializeToString().replace(b"local", b"loca\xff"))


def test_names_stay_text_in_every_format(tmp_path):
    model = model_of("g (float[2] x) => (float[2] y) { y = Not(x) }")
    model.graph.node[0].name = "=1|<script>\x1b[2J"
    report = onnxscope.check(model)
    assert "\x1b" not in str(report) and "<script>" not in report.to_markdown() and "|<script>" not in report.to_html()
    assert [row["kind"] for row in csv.DictReader(io.StringIO(report.to_csv()))] == ["type-mismatch"]
    assert model.graph.node[0].name in json.loads(report.to_json())["problems"][0]["place"]


@pytest.mark.parametrize("body", ["y = Add(x, n)", "y = Relu <slope = 1> (x)"])
def test_cost_and_inspect_go_on_and_warn(body):
    model = model_of(f"g (float[2] x, int64[2] n) => (float[2] y) {{ {body} }}")
    for report in cost.analyze(model), cost.inspect(model):
        assert report.totals.flops == 2
        assert [warning.kind for warning in report.warnings] == ["invalid-model"]


def test_inferring_one_node_or_function():
    def inferred(library):
        make = library.helper.make_tensor_type_proto
        node, shape = library.helper.make_node("Reshape", ["x", "s"], ["y"]), np.array([0, 3, 2])
        types, values = {"x": make(1, ["N", 6]), "s": make(7, [3])}, {"s": library.numpy_helper.from_array(shape)}
        function = library.parser.parse_function(
            '<domain: "local", opset_import: ["" : 21]> f <to> (a) => (b) { b = Cast <to: int = @to> (a) }'
        )
        arguments = [make(1, [2, None])], [library.helper.make_attribute("to", 7)]
        found = library.shape_inference.infer_node_outputs(library.defs.get_schema("Reshape"), node, types, values)
        return found["y"], library.shape_inference.infer_function_output_types(function, *arguments)[0]

    assert inferred(onnx) == tuple(map(onnx.from_onnx, inferred(reference)))
    with pytest.raises(checker.ValidationError, match="1 input, but takes 2"):
        known = {"x": helper.make_tensor_type_proto(1, [2])}
        shape_inference.infer_node_outputs(defs.get_schema("Add"), helper.make_node("Add", ["x"], ["y"]), known)


@pytest.mark.parametrize("bounds", [(-(2**63), 2**63 - 1, 2**63 - 1), (2**63 - 1, -(2**63), -(2**63)), (3, 3, -1)])
def test_a_range_between_the_furthest_integers(bounds):
    text = "g () => (y) <int64 a = {{{}}}, int64 b = {{{}}}, int64 c = {{{}}}> {{ y = Range(a, b, c) }}"
    output = shape_inference.infer_shapes(model_of(text.format(*bounds)), strict_mode=True).graph.output[0]
    assert output.type.tensor_type.shape.dim[0].dim_value == len(range(*bounds))


@pytest.mark.parametrize("fault", ["Concat<axis = 5>(x, x)", "Transpose<perm = [0, 0, 7]>(x)", "MatMul(x, x)"])
def test_a_branch_that_may_be_taken_must_fit_its_inputs(fault):
    text = f"""<ir_version: 8, opset_import: ["" : 17]> g (bool c, float[2, 3] x) => (float[2, 3] y) {{
      y = If(c) <then_branch = t () => (a) {{ a = Relu(x) }}, else_branch = e () => (b) {{ b = {fault} }}> }}"""
    for library in reference, onnx:
        with pytest.raises(library.shape_inference.InferenceError):
            library.checker.check_model(library.parser.parse_model(text), full_check=True)
    (problem,) = onnxscope.check(onnx.parser.parse_model(text)).problems
    assert "else_branch" in problem.place
