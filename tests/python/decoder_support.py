"""Tiny decoders in the styles of real exports, and a plain loop over onnxruntime as their oracle."""

import numpy as np
import onnx
import onnxruntime

from runtime_support import normal

VOCABULARY, POSITIONS, HEADS, SHARED_HEADS, SIZE, LAYERS, BUFFER = 50, 700, 4, 2, 8, 2, 640
WIDTH = HEADS * SIZE

HEADS_FIRST = """
    q4$ = Reshape(q$, split) qh$ = Transpose<perm = [0, 2, 1, 3]>(q4$)
    k4$ = Reshape(k$, split) kh$ = Transpose<perm = [0, 2, 1, 3]>(k4$)
    v4$ = Reshape(v$, split) vh$ = Transpose<perm = [0, 2, 1, 3]>(v4$)"""
JOINED = HEADS_FIRST + "new_k$ = Concat<axis = -2>(past_k$, kh$) new_v$ = Concat<axis = 2>(past_v$, vh$)"
REPEATED = "".join(
    f"""
    {x}5$ = Unsqueeze(new_{x}$, two) {x}e$ = Expand({x}5$, repeats) {x}b$ = Shape<end = 1>(new_{x}$)
    {x}s$ = Concat<axis = 0>({x}b$, merged) {x}r$ = Reshape({x}e$, {x}s$)"""
    for x in "kv"
)
MERGED = "ot$ = Transpose<perm = [0, 2, 1, 3]>(o$) a$ = Reshape(ot$, join)"
SCORES = """
    kt$ = Transpose<perm = [0, 1, 3, 2]>(kr$) kc$ = Mul(kt$, scale) s$ = MatMul(qh$, kc$) m$ = Add(s$, causal)
    p$ = Softmax(m$)"""
GUARDED = "nan$ = IsNaN(p$) g$ = Where(nan$, nought, p$) o$ = MatMul(g$, vr$)"
COUNTS = f"<q_num_heads = {HEADS}, kv_num_heads = {SHARED_HEADS}, is_causal = 1>"

# From q$, k$, v$ and the past to a$ and the present, where $ is the layer.
STYLES = {
    "spelled": JOINED + REPEATED + SCORES + GUARDED + MERGED,
    "fusable": JOINED + REPEATED + SCORES + "o$ = MatMul(p$, vr$)" + MERGED,
    "joined": JOINED + "o$ = Attention(qh$, new_k$, new_v$, causal)" + MERGED,
    "standard": f"a$, new_k$, new_v$ = Attention{COUNTS}(q$, k$, v$, , past_k$, past_v$)",
    "grouped": f"""a$, new_k$, new_v$ = com.microsoft.GroupQueryAttention
        <num_heads = {HEADS}, kv_num_heads = {SHARED_HEADS}>(q$, k$, v$, past_k$, past_v$, last, total32)""",
    "windowed": f"""a$, new_k$, new_v$ = com.microsoft.GroupQueryAttention
        <num_heads = {HEADS}, kv_num_heads = {SHARED_HEADS}, local_window_size = 9>
        (q$, k$, v$, past_k$, past_v$, last, total32)""",
    "scattered": f"""new_k$ = TensorScatter<axis = 1>(past_k$, k$, start)
        new_v$ = TensorScatter<axis = 1>(past_v$, v$, start)
        a$ = Attention{COUNTS}(q$, new_k$, new_v$, , , , filled)""",
    # These two cannot do without a copy: Tile has no view, and the present is not the tensor that was extended.
    "tiled": JOINED + "kr$ = Tile(new_k$, twice) vr$ = Tile(new_v$, twice)" + SCORES + GUARDED + MERGED,
    "sliced": JOINED.replace("new_", "all_")
    + "o$ = Attention(qh$, all_k$, all_v$, causal)"
    + MERGED
    + " new_k$ = Slice(all_k$, first, far, two) new_v$ = Slice(all_v$, first, far, two)",
}


def decoder(style="spelled", dtype=np.float32, feed="y$ = MatMul(r$, w$)", **more_weights):
    """`feed` is each layer's last part, from r$ to y$."""
    real = "float16" if dtype == np.float16 else "float"
    is_buffer = style == "scattered"
    past = f"batch, {BUFFER}, {SHARED_HEADS * SIZE}" if is_buffer else f"batch, {SHARED_HEADS}, past, {SIZE}"
    caches = [f"{x}{layer}" for layer in range(LAYERS) for x in "kv"]
    inputs = ["int64[batch, seq] input_ids", "int64[batch, total] attention_mask", "int64[batch, seq] position_ids"]
    if is_buffer:
        inputs[1:2] = ["int64[batch] start", "int64[batch] filled"]
    inputs += [f"{real}[{past}] past_{name}" for name in caches]
    outputs = [f"{real}[batch, seq, {VOCABULARY}] logits"]
    outputs += [f"{real}[{past.replace('past', 'total')}] new_{name}" for name in reversed(caches)]
    body = "e = Gather(words, input_ids) p = Gather(places, position_ids) x0 = Add(e, p)"
    if not is_buffer:
        body += """
            lengths = Shape(attention_mask) total = Gather(lengths, one) total32 = Cast<to = 6>(total)
            counts = ReduceSum<keepdims = 0>(attention_mask, second) last64 = Sub(counts, one)
            last = Cast<to = 6>(last64)
            keys = Range(zero, total, one) queries = Unsqueeze(position_ids, around) seen = LessOrEqual(keys, queries)
            causal = Where(seen, nought, hidden)"""
    weights = {
        "words": normal(VOCABULARY, WIDTH),
        "places": normal(POSITIONS, WIDTH),
        "head": normal(WIDTH, VOCABULARY),
    }
    weights |= {"scale": SIZE**-0.5, "nought": 0.0, "hidden": -1e4}
    for layer in range(LAYERS):
        text = (
            f" q$ = MatMul(x$, wq$) k$ = MatMul(x$, wk$) v$ = MatMul(x$, wv$) {STYLES[style]} r$ = Add(x$, a$) {feed}"
        )
        body += text.replace("$", str(layer)) + f" x{layer + 1} = Tanh(y{layer})"
        for seed, (name, heads) in enumerate([("wq", HEADS), ("wk", SHARED_HEADS), ("wv", SHARED_HEADS), ("w", HEADS)]):
            weights[f"{name}{layer}"] = normal(WIDTH, heads * SIZE, seed=4 * layer + seed) / 4
    weights = {name: np.asarray(value, dtype) for name, value in weights.items()} | more_weights
    weights |= {"zero": 0, "one": 1, "first": [0], "second": [1], "two": [2], "far": [10**6], "around": [1, 3]}
    weights |= {"split": [0, 0, -1, SIZE], "join": [0, 0, -1], "merged": [HEADS, -1, SIZE], "twice": [1, 2, 1, 1]}
    weights |= {"repeats": [1, 1, HEADS // SHARED_HEADS, 1, 1]}
    return parsed(
        f"({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {body} logits = MatMul(x{LAYERS}, head) }}", weights
    )


def parsed(graph, weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 24, "com.microsoft" : 1]> g {graph}')
    text = onnx.printer.to_text(model).replace(",", " ").replace("(", " ").replace(")", " ").split()
    used = [(name, value) for name, value in weights.items() if name in text]
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in used)
    return model


def anonymous(model):
    """With names that tell nothing, also of the dimensions."""
    names = {}
    for value in [*model.graph.input, *model.graph.output]:
        value.name = names.setdefault(value.name, f"t{len(names)}")
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param:
                dim.dim_param = names.setdefault(f"size {dim.dim_param}", f"s{len(names)}")
    for node in model.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    return model


def translator():
    """As Optimum merges them: one branch makes the encoder's cache, and the other leaves a placeholder in its place."""
    attend = """
        e$ = Gather(words, input_ids) q$ = Unsqueeze(e$, second) {}
        s$ = Attention(q$, k$, k$) c$ = Attention(s$, {cross}, {cross}) r$ = Add(c$, q$)
        o$ = Squeeze(r$, second) l$ = MatMul(o$, head)"""
    later = attend.format(
        "k$ = Concat<axis = 2>(past_self, q$) none = Constant<value = float[0, 1, 1, 8] {}>()", cross="past_cross"
    )
    first = attend.format(
        "k$ = Identity(q$) m = MatMul(encoder_hidden_states, w) made = Unsqueeze(m, second)", cross="made"
    )
    return parsed(
        f"""(int64[batch, seq] input_ids, float[batch, frames, 8] encoder_hidden_states,
             float[batch, 1, past, 8] past_self, float[batch, 1, frames, 8] past_cross, bool[1] use_cache_branch)
            => (float[batch, seq, {VOCABULARY}] logits, float[batch, 1, total, 8] present_self,
                float[batch, 1, frames, 8] present_cross) {{
              logits, present_self, present_cross = If(use_cache_branch) <
                then_branch = later () => (l1, k1, none) {{ {later.replace("$", "1")} }},
                else_branch = first () => (l0, k0, made) {{ {first.replace("$", "0")} }}> }}""",
        {"words": normal(VOCABULARY, 8), "head": normal(8, VOCABULARY, seed=1), "w": normal(8, 8), "second": [1]},
    )


def recurrent():
    """A state that is computed, and a convolution's window, under names that tell nothing."""
    return parsed(
        f"""(int64[b, n] t, float[b, 8] u, float[b, 3, 8] v)
            => (float[b, 3, 8] p, float[b, 8] q, float[b, {VOCABULARY}] r) {{
              e = Gather(words, t) all = Concat<axis = 1>(v, e) p = Slice(all, back, far, second)
              s = ReduceSum<keepdims = 0>(p, second) kept = MatMul(u, w) a = Add(kept, s) q = Tanh(a)
              r = MatMul(q, head) }}""",
        {"words": normal(VOCABULARY, 8), "head": normal(8, VOCABULARY, seed=1), "w": normal(8, 8)}
        | {"back": [-3], "far": [10**6], "second": [1]},
    )


class PlainLoop:
    """Feeds each present back by hand. `pairs` has the present for each past."""

    def __init__(self, model, pairs=None, batch=1, **constants):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        self.session, self.length = onnxruntime.InferenceSession(source, options), 0
        self.inputs = {given.name: given for given in self.session.get_inputs()}
        self.pairs = pairs or {name: name.replace("past", "new") for name in self.inputs if name.startswith("past")}
        self.caches, self.constants = {}, constants
        for name in self.pairs:
            sizes = [
                size if isinstance(size, int) else 0 if "past" in size else batch for size in self.inputs[name].shape
            ]
            self.caches[name] = np.zeros(sizes, self.dtype(name))

    def dtype(self, name):
        return np.dtype(
            self.inputs[name].type[len("tensor(") : -1].replace("float16", "half").replace("float", "single")
        )

    def step(self, ids):
        batch, total = len(ids), self.length + ids.shape[1]
        feeds = {
            next(iter(self.inputs)): ids,
            "attention_mask": np.ones((batch, total)),
            "position_ids": np.tile(np.arange(self.length, total), (batch, 1)),
            "start": np.full(batch, self.length),
            "filled": np.full(batch, total),
            "use_cache_branch": np.array([self.length > 0]),
        }
        feeds = {name: value.astype(self.dtype(name)) for name, value in feeds.items() if name in self.inputs}
        names = [output.name for output in self.session.get_outputs()]
        outputs = dict(zip(names, self.session.run(None, feeds | self.caches | self.constants), strict=True))
        presents = {past: outputs.pop(present) for past, present in self.pairs.items()}
        self.caches |= {past: present for past, present in presents.items() if present.size > 0}
        self.length = total
        return next(iter(outputs.values()))

    def generate(self, prompt, count):
        ids, chosen = np.array([prompt]), []
        for _ in range(count):
            logits = self.step(ids)
            chosen.append(int(logits.reshape(-1, logits.shape[-1])[-1].argmax()))
            ids = np.array([chosen[-1:]])
        return chosen
