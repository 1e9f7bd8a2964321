"""Single-node models for the tests of convolutions, pools and matrix products."""

import numpy as np
import onnx
from onnx import helper

from runtime_support import assert_agree, reference, session_of


def node_model(op, inputs, fed=1, outputs=1, opset=21, **attributes):
    """The first `fed` inputs are the graph's, and the rest are stored. Returns the model and its feeds."""
    domain, _, name = op.rpartition(".")
    names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
    arrays = {name: np.asarray(array) for name, array in zip(names, inputs, strict=True) if name}
    feeds = {name: arrays.pop(name) for name in names[:fed] if name}
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(name, names, results, domain=domain, **attributes)],
        "g",
        [helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape) for n, a in feeds.items()],
        [helper.make_empty_tensor_value_info(result) for result in results],
        [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    if domain == "ai.onnx.ml":
        imports = [
            helper.make_opsetid("", 21),
            helper.make_opsetid(domain, min(opset, 5 if name == "TreeEnsemble" else 3)),
        ]
    return helper.make_model(graph, opset_imports=imports, ir_version=10).SerializeToString(), feeds


def run_node(op, *inputs, **options):
    model, feeds = node_model(op, inputs, **options)
    return session_of(model).run(feeds)["y0"]


def check_node(op, *inputs, tolerance=1e-5, **options):
    """Against onnxruntime, twice on each session: weights may be packed between the runs."""
    model, feeds = node_model(op, inputs, **options)
    expected = reference(model, feeds)
    for threads in (1, 3):
        session = session_of(model, threads)
        for _ in range(2):
            assert_agree(session.run(feeds), expected, tolerance)


def floats(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def levels(rng, dtype, *shape):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def sizes(rng, count, least, most):
    return rng.integers(least, most, count, endpoint=True).tolist()
