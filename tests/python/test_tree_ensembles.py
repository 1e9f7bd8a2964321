"""Random forests of every kind agree with onnxruntime, and malformed ones are refused."""

from collections import defaultdict

import numpy as np
import pytest
from onnx.numpy_helper import from_array
from onnx.reference import ReferenceEvaluator

from contraction_support import check_node, node_model, run_node
from onnxscope import InputError
from runtime_support import assert_agree, session_of

REGRESSOR, CLASSIFIER, ENSEMBLE = (f"ai.onnx.ml.TreeEnsemble{kind}" for kind in ("Regressor", "Classifier", ""))
MODES = [f"BRANCH_{mode}" for mode in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
FEATURES = 5
# So few that features often equal thresholds, with the neighbours that tell < from <=.
NUMBERS = np.array([-np.inf, -2, -1, -0.0, 0, 1e-45, 1, np.nextafter(np.float32(1), 2), 2, 3, np.inf], np.float32)


def samples(count, dtype=np.float32):
    rng = np.random.default_rng(count)
    if np.dtype(dtype).kind == "i":
        return rng.integers(-3, 4, (count, FEATURES)).astype(dtype)
    return rng.choice([*NUMBERS, np.nan], (count, FEATURES)).astype(dtype)


def append(table, **row):
    for name, value in row.items():
        table[name].append(value)


def listed_trees(prefix, targets, trees=9, modes=MODES, weights=(-1, 1), dense=False):
    """A leaf votes for all of `targets`, or for one. The ids have gaps."""
    rng = np.random.default_rng(trees)
    table = defaultdict(list)

    def grow(tree, node, depth):
        is_leaf = depth == 0 or rng.random() < 0.15
        append(table, nodes_treeids=tree, nodes_nodeids=node, nodes_modes="LEAF" if is_leaf else str(rng.choice(modes)))
        append(table, nodes_featureids=int(rng.integers(FEATURES)), nodes_values=float(rng.choice([*NUMBERS, np.nan])))
        append(
            table, nodes_truenodeids=0 if is_leaf else 2 * node + 2, nodes_falsenodeids=0 if is_leaf else 2 * node + 1
        )
        append(table, nodes_missing_value_tracks_true=int(rng.integers(2)))
        if not is_leaf:
            grow(tree, 2 * node + 2, depth - 1)
            grow(tree, 2 * node + 1, depth - 1)
            return
        for target in targets if dense else [targets[tree % len(targets)]]:
            vote = {"treeids": tree, "nodeids": node, "ids": target, "weights": rng.uniform(*weights)}
            append(table, **{f"{prefix}_{name}": value for name, value in vote.items()})

    for tree in range(trees):
        grow(tree, 0, 5 if trees < 100 else 2)
    return dict(table)


@pytest.mark.parametrize("modes", [*([mode] for mode in MODES), MODES], ids=[*MODES, "mixed"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_comparison_with_missing_values(modes, dtype):
    check_node(REGRESSOR, samples(300, dtype), opset=1, n_targets=1, **listed_trees("target", [0], modes=modes))


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("dense", [False, True])
def test_aggregates_where_a_target_has_no_votes(aggregate, dense):
    trees = listed_trees("target", [0, 1, 3], dense=dense) | {"n_targets": 4, "aggregate_function": aggregate}
    check_node(REGRESSOR, samples(70), base_values=[1.0, 2, 0, 4], **trees)
    assert (run_node(REGRESSOR, samples(70), base_values=[1.0, 2, 3, 4], **trees)[:, 2] == 3).all()


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("classes", [3, 20])
def test_transforms(transform, classes):
    trees = listed_trees("class", range(1, classes), weights=(0.01, 0.1), dense=True)
    labels = [f"class {i}" for i in range(classes)]
    options = {"outputs": 2, "tolerance": 1e-4, "post_transform": transform, "classlabels_strings": labels}
    check_node(CLASSIFIER, samples(40), **options, **trees)


@pytest.mark.parametrize("count", [0, 1, 2, 31, 33, 600])
def test_scores_do_not_depend_on_the_threads(count):
    model, feeds = node_model(REGRESSOR, [samples(count)], n_targets=2, **listed_trees("target", [0, 1], trees=700))
    alone, shared = (session_of(model, threads).run(feeds)["y0"] for threads in (1, 3))
    assert alone.shape == (count, 2)
    np.testing.assert_array_equal(alone, shared)
    if count > 0:
        check_node(REGRESSOR, samples(count), n_targets=2, **listed_trees("target", [0, 1], trees=700))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float64])
def test_classifier_of_other_types(dtype):
    options = {"outputs": 2, "classlabels_int64s": [7, -1, 2**60 + 1], "base_values": [0.1, 0.2, 0.3]}
    check_node(CLASSIFIER, samples(50, dtype), **options, **listed_trees("class", [0, 1, 2]))


@pytest.mark.parametrize("transform", TRANSFORMS[:3])
@pytest.mark.parametrize("weights", [(0, 0.11), (-1, 1)], ids=["probabilities", "margins"])
@pytest.mark.parametrize(("voted", "base"), [(0, {}), (0, {"base_values": [0.03]}), (1, {})])
def test_two_classes_with_votes_for_one(transform, weights, voted, base):
    trees = listed_trees("class", [voted], weights=weights)
    check_node(CLASSIFIER, samples(60), outputs=2, classlabels_int64s=[5, 7], post_transform=transform, **base, **trees)


@pytest.mark.parametrize("base", [{}, {"base_values": [0.5, -0.5]}])
def test_two_classes_with_votes_for_both_follow_the_reference(base):
    trees = listed_trees("class", [0, 1], modes=MODES[:4], dense=True)
    x = np.nan_to_num(samples(60))
    model, feeds = node_model(CLASSIFIER, [x], outputs=2, classlabels_int64s=[5, 7], **base, **trees)
    assert_agree(
        session_of(model).run(feeds), dict(zip(["y0", "y1"], ReferenceEvaluator(model).run(None, feeds), strict=True))
    )


def stump(**changes):
    """Gives 1 where the first feature is at most a half, and else 2."""
    nodes = {"treeids": [0, 0, 0], "nodeids": [0, 1, 2], "featureids": [0, 0, 0], "values": [0.5, 0, 0]}
    nodes |= {"modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0]}
    votes = {"target_treeids": [0, 0], "target_nodeids": [1, 2], "target_ids": [0, 0], "target_weights": [1.0, 2.0]}
    return {f"nodes_{name}": value for name, value in nodes.items()} | votes | {"n_targets": 1} | changes


def test_a_single_target_is_transformed_too():
    y = run_node(REGRESSOR, np.float32([[0], [1]]), **stump(post_transform="LOGISTIC"))
    np.testing.assert_allclose(y.ravel(), 1 / (1 + np.exp([-1, -2])), rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("mode", MODES)
def test_thresholds_in_double_are_not_rounded(dtype, mode):
    x = np.array([np.nextafter(dtype(0.1), 0), 0.1, np.nextafter(dtype(0.1), 1)], dtype)
    trees = stump(nodes_modes=[mode, "LEAF", "LEAF"], nodes_values=None, target_weights=None)
    tensors = {"nodes_values": [0.1, 0, 0], "target_weights": [1, 2], "base_values": [10]}
    trees |= {f"{name}_as_tensor": from_array(np.float64(values)) for name, values in tensors.items()}
    holds = [np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal][MODES.index(mode)]
    np.testing.assert_array_equal(run_node(REGRESSOR, x[:, None], **trees).ravel(), 12 - holds(np.float64(x), 0.1))


def ladder(length, mode, shares):
    """Rung i compares the feature with i, and goes on to the next if false. `shares` says where it goes if true."""
    rungs = list(range(length))
    return stump(
        nodes_treeids=[0] * (length + 2),
        nodes_nodeids=[*rungs, length, length + 1],
        nodes_featureids=[0] * (length + 2),
        nodes_values=[*map(float, rungs), 0, 0],
        nodes_modes=[mode] * length + ["LEAF"] * 2,
        nodes_truenodeids=[*map(shares, rungs), 0, 0],
        nodes_falsenodeids=[*(i + 1 for i in rungs), 0, 0],
        nodes_missing_value_tracks_true=[int(i == 3) for i in range(length + 2)],
        target_nodeids=[length, length + 1],
    )


@pytest.mark.parametrize("mode", ["BRANCH_EQ", "BRANCH_GT"])
def test_very_deep_trees_with_shared_nodes(mode):
    x, length = np.float32([[-1], [0], [7], [7.5], [19999], [20000], [np.nan]]), 20000
    y = run_node(REGRESSOR, x, **ladder(length, mode, lambda _: length + 1))
    assert y.ravel().tolist() == ([1, 2, 2, 1, 2, 1, 2] if mode == "BRANCH_EQ" else [1, 1, 2, 2, 2, 2, 2])
    assert run_node(REGRESSOR, x, **ladder(200, mode, lambda i: i + 1)).ravel().tolist() == [1] * 7  # 2^200 paths


def ensemble(dtype, targets=3):
    rng = np.random.default_rng(targets)
    table, children = defaultdict(list), {}

    def grow(depth):
        """Returns whether it is a leaf, and its position."""
        if depth == 0 or (depth < 4 and rng.random() < 0.2):
            append(table, leaf_targetids=int(rng.integers(targets)), leaf_weights=rng.uniform(0.01, 0.1))
            return 1, len(table["leaf_weights"]) - 1
        node = len(table["nodes_modes"])
        mode = min(6, rng.integers(9))
        append(table, nodes_modes=mode, nodes_splits=rng.choice(NUMBERS), nodes_featureids=int(rng.integers(FEATURES)))
        append(table, nodes_missing_value_tracks_true=int(rng.integers(2)))
        if mode == 6:  # onnxruntime takes only integers, and the reference ends a set at zero
            table["membership_values"] += [*rng.choice([-2, -1, 1, 2, 3], rng.integers(1, 6), replace=False), np.nan]
        children[node] = *grow(depth - 1), *grow(depth - 1)
        return 0, node

    roots = [grow(4)[1] for _ in range(8)]
    for _, (true_leaf, true_id, false_leaf, false_id) in sorted(children.items()):
        append(table, nodes_trueleafs=true_leaf, nodes_truenodeids=true_id)
        append(table, nodes_falseleafs=false_leaf, nodes_falsenodeids=false_id)
    types = {"nodes_modes": np.uint8, "nodes_splits": dtype, "leaf_weights": dtype, "membership_values": dtype}
    tensors = {name: from_array(np.array(table[name], kind)) for name, kind in types.items()}
    return {**table, **tensors, "tree_roots": roots, "n_targets": targets}


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("aggregate", [0, 1])
def test_tree_ensemble_with_sets_follows_the_reference(dtype, aggregate):
    model, feeds = node_model(ENSEMBLE, [samples(80, dtype)], aggregate_function=aggregate, **ensemble(dtype))
    expected = {"y0": ReferenceEvaluator(model).run(None, feeds)[0]}
    assert_agree(session_of(model).run(feeds), expected, 3e-3 if dtype == np.float16 else 1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("aggregate", "transform"), [(2, 0), (3, 0), (0, 3), (1, 4)])
def test_tree_ensemble_numbers_its_options_as_onnxruntime_does(dtype, aggregate, transform):
    options = {"aggregate_function": aggregate, "post_transform": transform, "tolerance": 1e-4}
    check_node(ENSEMBLE, samples(80, np.int32).astype(dtype), **options, **ensemble(dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tree_ensemble_numbers_softmax_and_logistic_as_the_specification_does(dtype):
    plain, softmax, logistic = (
        run_node(ENSEMBLE, samples(9, dtype), post_transform=i, **ensemble(dtype)) for i in range(3)
    )
    tolerance = 10 * np.finfo(dtype).eps
    np.testing.assert_allclose(softmax, np.exp(plain) / np.exp(plain).sum(1, keepdims=True), tolerance)
    np.testing.assert_allclose(logistic, 1 / (1 + np.exp(-plain)), tolerance)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "cycle"),
        ({"nodes_modes": ["BRANCH_EQ"] * 3, "nodes_truenodeids": [2] * 3, "nodes_falsenodeids": [1, 0, 2]}, "cycle"),
        ({"nodes_falsenodeids": [9, 0, 0]}, "tree 0 has no node 9"),
        ({"nodes_nodeids": [0, 1, 1]}, "two nodes with the id 1"),
        ({"target_treeids": [0, 4]}, "tree 4 has no node 2"),
        ({"target_ids": [0, 1]}, r"target_ids holds 1, which is not in \[0, 1\)"),
        ({"target_ids": [0]}, "target_ids has 1 entries, where 2"),
        ({"nodes_values": [0.5]}, "nodes_values has 1 entries, where 3"),
        ({"nodes_missing_value_tracks_true": [1]}, "tracks_true has 1 entries"),
        ({"nodes_featureids": [-1, 0, 0]}, "nodes_featureids holds -1"),
        ({"nodes_featureids": [5, 0, 0]}, "read 6 features, and the samples have 5"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "'BRANCH', which is no mode"),
        ({"base_values": [1.0, 2.0]}, "2 base values for 1"),
    ],
)
def test_malformed_listed_trees(changes, message):
    with pytest.raises(InputError, match=message):
        run_node(REGRESSOR, samples(3), **stump(**changes))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("tree_roots", lambda roots: [*roots, 10**6], "tree_roots holds 1000000"),
        ("nodes_trueleafs", lambda flags: flags[1:], "nodes_trueleafs has"),
        ("nodes_truenodeids", lambda ids: [-1, *ids[1:]], "nodes_truenodeids holds -1"),
        ("leaf_targetids", lambda ids: [3, *ids[1:]], "leaf_targetids holds 3"),
        ("membership_values", lambda _: from_array(np.float32([1, np.nan])), "membership_values has 1 sets"),
        ("nodes_modes", lambda modes: from_array(np.full(modes.dims, 7, np.uint8)), "nodes_modes holds 7"),
    ],
)
def test_malformed_tree_ensemble(name, change, message):
    trees = ensemble(np.float32)
    with pytest.raises(InputError, match=message):
        run_node(ENSEMBLE, samples(3), **trees | {name: change(trees[name])})
