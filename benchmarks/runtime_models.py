"""The models that benchmarks/runtime.py runs, each with its inputs."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

import trained_models
from harness import cached

Feeds = dict[str, np.ndarray]
Workload = tuple[Path, Feeds]

DATA = Path(os.environ.get("ONNXSCOPE_TEST_DATA", Path(__file__).resolve().parents[2] / "shared"))
TOKENS = 128
WIDTH, HEADS, LAYERS, VOCABULARY, POSITIONS = 768, 12, 12, 50257, 1024


def normal(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def token_ids(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(1000, 30000, (1, count))


def write_classifier(name: str, path: Path) -> None:
    """The onnx package's copy has ConstantOfShape nodes for weights. Random ones keep the activations near 1."""
    model = onnx.load(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx")
    graph = model.graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    nodes = [node for node in graph.node if node.op_type != "ConstantOfShape"]
    factors = {node.input[i] for node in nodes if node.op_type == "BatchNormalization" for i in (1, 4)}
    inputs = [info for info in graph.input if info.name not in stored]
    for seed, node in enumerate(node for node in graph.node if node.op_type == "ConstantOfShape"):
        weight = normal(*stored[node.input[0]], seed=seed)
        if node.output[0] in factors or weight.ndim == 1:
            stored[node.output[0]] = 1 + np.tanh(weight) / 4 if node.output[0] in factors else weight / 10
        else:
            stored[node.output[0]] = weight / np.float32(np.sqrt(weight.size / max(weight.shape[0], 1)))
    used = {name for node in nodes for name in node.input}
    weights = [numpy_helper.from_array(array, name) for name, array in stored.items() if name in used]
    # Softmax leaves little but one class to compare, so its input is an output too.
    scores = [onnx.helper.make_tensor_value_info(n.input[0], 1, None) for n in nodes if n.op_type == "Softmax"]
    graph = onnx.helper.make_graph(nodes, name, inputs, [*graph.output, *scores], weights)
    onnx.save(onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=7), path)


def classifier(name: str, input_name: str) -> Workload:
    return cached(f"random_{name}.onnx", partial(write_classifier, name)), {input_name: normal(1, 3, 224, 224)}


def minilm(file: str) -> Workload:
    from huggingface_hub import hf_hub_download

    ids = token_ids(TOKENS)
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx")), feeds


GPT2_START = """
    tokens = Gather(wte, input_ids)
    places = Gather(wpe, position_ids)
    x0 = Add(tokens, places)
    ids_shape = Shape(input_ids)
    mask_shape = Shape(attention_mask)
    fresh = Slice(ids_shape, one, two)
    total = Slice(mask_shape, one, two)
    seen = Sub(total, fresh)
    rows = Slice(triangle, seen, total, two)
    causal = Slice(rows, zero, total, three)
    mask_4d = Unsqueeze(attention_mask, one_two)
    mask_float = Cast<to = 1>(mask_4d)
    hidden = Sub(unit, mask_float)
    padding = Mul(hidden, lowest)
    rows_shape = Concat<axis = 0>(ids_shape, any)
    heads_shape = Concat<axis = 0>(ids_shape, heads_any)
"""
GPT2_LINEAR = """
    {y}_rows = Reshape({x}, {flat})
    {y}_flat = Gemm({y}_rows, {y}_weight, {y}_bias)
    {y} = Reshape({y}_flat, rows_shape)
"""
GPT2_LAYER = (
    "n# = LayerNormalization(x#, n#_scale, n#_bias)"
    + GPT2_LINEAR.format(x="n#", y="qkv#", flat="any_width")
    + """
    q#, k#, v# = Split<axis = 2>(qkv#)
    q#_split = Reshape(q#, heads_shape)
    k#_split = Reshape(k#, heads_shape)
    v#_split = Reshape(v#, heads_shape)
    q#_heads = Transpose<perm = [0, 2, 1, 3]>(q#_split)
    k#_heads = Transpose<perm = [0, 2, 1, 3]>(k#_split)
    v#_heads = Transpose<perm = [0, 2, 1, 3]>(v#_split)
    present_key# = Concat<axis = -2>(past_key#, k#_heads)
    present_value# = Concat<axis = -2>(past_value#, v#_heads)
    keys# = Transpose<perm = [0, 1, 3, 2]>(present_key#)
    scores# = MatMul(q#_heads, keys#)
    scaled# = Div(scores#, eight)
    visible# = Where(causal, scaled#, lowest)
    masked# = Add(visible#, padding)
    weights# = Softmax<axis = -1>(masked#)
    mixed# = MatMul(weights#, present_value#)
    merged# = Transpose<perm = [0, 2, 1, 3]>(mixed#)
    attended# = Reshape(merged#, rows_shape)
    """
    + GPT2_LINEAR.format(x="attended#", y="out#", flat="any_width")
    + "r# = Add(out#, x#) m# = LayerNormalization(r#, m#_scale, m#_bias)"
    + GPT2_LINEAR.format(x="m#", y="up#", flat="any_width")
    + """
    half# = Mul(up#, half)
    cube# = Pow(up#, exponent)
    bent# = Mul(cube#, bend)
    sum# = Add(up#, bent#)
    angle# = Mul(sum#, slope)
    tanh# = Tanh(angle#)
    gate# = Add(tanh#, unit)
    gelu# = Mul(half#, gate#)
    """
    + GPT2_LINEAR.format(x="gelu#", y="down#", flat="any_wide")
    + "x@ = Add(r#, down#)"
)
GPT2_END = f" last = LayerNormalization(x{LAYERS}, last_scale, last_bias) logits = MatMul(last, head)"


def gpt2_weights() -> Feeds:
    integers = {"zero": [0], "one": [1], "two": [2], "three": [3], "one_two": [1, 2], "any": [-1]}
    integers |= {"heads_any": [HEADS, -1], "any_width": [-1, WIDTH], "any_wide": [-1, 4 * WIDTH]}
    floats = {"unit": 1, "eight": 8, "half": 0.5, "exponent": 3, "bend": 0.044715, "slope": np.sqrt(2 / np.pi)}
    floats["lowest"] = np.finfo(np.float32).min
    shapes = {"wte": (VOCABULARY, WIDTH), "wpe": (POSITIONS, WIDTH), "last_scale": (WIDTH,), "last_bias": (WIDTH,)}
    for layer in range(LAYERS):
        for name, rows, columns in ("qkv", 1, 3), ("out", 1, 1), ("up", 1, 4), ("down", 4, 1):
            shapes[f"{name}{layer}_weight"] = (rows * WIDTH, columns * WIDTH)
            shapes[f"{name}{layer}_bias"] = (columns * WIDTH,)
        shapes |= {f"{name}{layer}_{part}": (WIDTH,) for name in "nm" for part in ("scale", "bias")}
    weights = {
        name: normal(*shape, seed=seed) / 50 + name.endswith("scale")
        for seed, (name, shape) in enumerate(shapes.items())
    }
    weights |= {"head": weights["wte"].T, "triangle": np.tri(POSITIONS, dtype=bool)[None, None]}
    weights |= {name: np.array(value, np.int64) for name, value in integers.items()}
    return weights | {name: np.array(value, np.float32) for name, value in floats.items()}


def write_gpt2(path: Path) -> None:
    """GPT-2 small with a key-value cache and random weights, in the operators that PyTorch exports it to."""
    caches = [f"{part}{layer}" for layer in range(LAYERS) for part in ("key", "value")]
    inputs = ["int64[B, S] input_ids", "int64[B, S] position_ids", "int64[B, T] attention_mask"]
    inputs += [f"float[B, {HEADS}, P, {WIDTH // HEADS}] past_{name}" for name in caches]
    outputs = [f"float[B, S, {VOCABULARY}] logits"]
    outputs += [f"float[B, {HEADS}, T, {WIDTH // HEADS}] present_{name}" for name in caches]
    layers = " ".join(GPT2_LAYER.replace("#", str(layer)).replace("@", str(layer + 1)) for layer in range(LAYERS))
    model = parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : 17]> gpt2 ({", ".join(inputs)}) => ({", ".join(outputs)})'
        f"{{ {GPT2_START} {layers} {GPT2_END} }}"
    )
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in gpt2_weights().items())
    onnx.save(model, path)


def gpt2(past: int, fresh: int) -> Workload:
    feeds = {"input_ids": token_ids(fresh), "position_ids": np.arange(past, past + fresh)[None]}
    feeds["attention_mask"] = np.ones((1, past + fresh), np.int64)
    for layer in range(LAYERS):
        for seed, part in enumerate(("key", "value"), 2 * layer):
            feeds[f"past_{part}{layer}"] = normal(1, HEADS, past, WIDTH // HEADS, seed=seed)
    return cached("random_gpt2.onnx", write_gpt2), feeds


def published(name: str, **feeds: np.ndarray) -> Workload:
    return DATA / "models" / f"{name}.onnx", feeds


def on_a_photograph(model: Callable[[], Path]) -> Workload:
    return model(), dict(np.load(min(trained_models.photographs().iterdir())))


CLASSIFIERS: dict[str, Callable[[], Workload]] = {
    "resnet50": partial(classifier, "resnet50", "gpu_0/data_0"),
    "vgg19": partial(classifier, "vgg19", "data_0"),
    "squeezenet": partial(classifier, "squeezenet", "data_0"),
    "shufflenet": partial(classifier, "shufflenet", "gpu_0/data_0"),
    "densenet121": partial(classifier, "densenet121", "data_0"),
}
WORKLOADS = CLASSIFIERS | {
    "yolox_nano": lambda: published("yolox_nano", images=normal(1, 3, 416, 416)),
    "ppocr_v3_det": lambda: published("ppocr_v3_det", x=normal(1, 3, 320, 448)),
    "silero_vad_v6": lambda: published(
        "silero_vad_v6", input=normal(1, 576), state=normal(2, 1, 128), sr=np.array(16000)
    ),
    "minilm": partial(minilm, "model"),
    "minilm_int8": partial(minilm, "model_quantized"),
    "gpt2_prompt": partial(gpt2, 0, TOKENS),
    "gpt2_token": partial(gpt2, TOKENS, 1),
}
# The trained ResNet-50 needs trained_models.py to have run.
QUANTISED = {
    "resnet50_qdq": partial(on_a_photograph, trained_models.resnet50_qdq),
    "cnn_qdq": lambda: published("cnn_qdq", images=abs(normal(1, 3, 96, 96)) / 3),
    "minilm_int8": WORKLOADS["minilm_int8"],
}
IN_FLOAT = {name: workload for name, workload in WORKLOADS.items() if name not in QUANTISED} | {
    "resnet50": partial(on_a_photograph, trained_models.resnet50)
}
