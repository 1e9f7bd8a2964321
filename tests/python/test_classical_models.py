"""Linear models, support vector machines and the encoders before them agree with onnxruntime."""

import numpy as np
import pytest

from contraction_support import check_node, run_node
from onnxscope import InputError
from runtime_support import normal

ML = "ai.onnx.ml."
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
KERNELS = [("LINEAR", 3), ("POLY", 1), ("POLY", 3), ("POLY", 10), ("RBF", 3), ("SIGMOID", 3)]


def reals(*shape, seed=1):
    return normal(*shape, seed=seed).ravel().tolist()


def linear(scores, features=7):
    return {"coefficients": reals(scores, features), "intercepts": reals(scores)}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(("scores", "classes"), [(1, 2), (2, 2), (5, 5), (40, 40)])
def test_linear_classifier(transform, scores, classes):
    options = {"outputs": 2, "post_transform": transform, "classlabels_ints": range(3, 3 + classes), "multi_class": 1}
    for shape in (7,), (3, 7), (700, 7):
        check_node(ML + "LinearClassifier", normal(*shape), **options, **linear(scores))


@pytest.mark.parametrize("dtype", [np.float64, np.int32, np.int64])
def test_linear_classifier_of_other_types(dtype):
    x = (5 * normal(20, 7)).astype(dtype)
    check_node(ML + "LinearClassifier", x, outputs=2, classlabels_strings=["a", "b", "c"], **linear(3))


@pytest.mark.parametrize("targets", [1, 3, 9])
def test_linear_regressor(targets):
    check_node(ML + "LinearRegressor", normal(300, 7), targets=targets, **linear(targets))
    check_node(ML + "LinearRegressor", normal(1, 7), targets=targets, coefficients=reals(targets, 7))
    assert run_node(ML + "LinearRegressor", normal(0, 7), targets=targets, **linear(targets)).shape == (0, targets)


def machine(vectors, rows, kernel="RBF", degree=3, features=7):
    lists = {"support_vectors": reals(vectors, features), "coefficients": reals(rows, vectors, seed=2)}
    return {"kernel_type": kernel, "kernel_params": [0.1, 0.5, degree], **lists}


def classifier(classes, *kernel, probabilities=False):
    counts, pairs = [20 + 9 * i for i in range(classes)], classes * (classes - 1) // 2
    platt = {"prob_a": reals(pairs, seed=3), "prob_b": reals(pairs, seed=4)} if probabilities else {}
    options = {
        "outputs": 2,
        "vectors_per_class": counts,
        "rho": reals(pairs),
        "classlabels_ints": range(5, 5 + classes),
    }
    return options | platt | machine(sum(counts), classes - 1, *kernel)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_support_vector_kernels(kernel):
    check_node(ML + "SVMClassifier", normal(70, 7), **classifier(4, *kernel))
    check_node(ML + "SVMRegressor", normal(70, 7), n_supports=150, rho=[0.3], **machine(150, 1, *kernel))


@pytest.mark.parametrize("transform", TRANSFORMS[:3])
@pytest.mark.parametrize("classes", [2, 3, 6])
@pytest.mark.parametrize("probabilities", [False, True])
def test_support_vector_scores(transform, classes, probabilities):
    options = classifier(classes, probabilities=probabilities)
    check_node(ML + "SVMClassifier", normal(40, 7), tolerance=1e-4, post_transform=transform, **options)


@pytest.mark.parametrize("count", [1, 100])
def test_many_support_vectors_far_from_the_origin(count):
    options = machine(3000, 1, features=50) | {"support_vectors": (normal(3000, 50) + 1000).ravel().tolist()}
    check_node(ML + "SVMRegressor", normal(count, 50, seed=5) + 1000, n_supports=3000, rho=[0.0], **options)


def test_machines_without_support_vectors_and_of_one_class():
    x, common = normal(30, 7), {"kernel_params": [0.0, 0, 0], "rho": [0.2]}
    check_node(ML + "SVMRegressor", x, coefficients=reals(7), **common)
    check_node(ML + "SVMClassifier", x, outputs=2, coefficients=reals(3, 7), classlabels_strings=list("abc"), **common)
    check_node(ML + "SVMRegressor", x, n_supports=9, one_class=1, rho=[0.1], **machine(9, 1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_one_hot_encoder(dtype):
    check_node(ML + "OneHotEncoder", (3 * normal(50, 3)).astype(dtype), cats_int64s=[2, -1, 0, 4, 2])


def test_one_hot_encoder_of_strings_and_of_what_is_no_category():
    check_node(ML + "OneHotEncoder", np.array([["b", "?"], ["", "a"]], object), cats_strings=["a", "b", ""])
    assert not run_node(ML + "OneHotEncoder", np.float32([np.nan, np.inf, 1e30]), cats_int64s=[0, 2**63 - 1]).any()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
def test_feature_vectorizer_cuts_and_pads(dtype):
    inputs = [(9 * normal(40, width)).astype(dtype) for width in (3, 1, 4)]
    check_node(ML + "FeatureVectorizer", *inputs, fed=3, inputdimensions=[2, 3, 4])
    check_node(ML + "FeatureVectorizer", *(x[0] for x in inputs), fed=3, inputdimensions=[3, 1, 4])


@pytest.mark.parametrize(
    ("op", "options", "message"),
    [
        ("LinearRegressor", linear(1, 6), "6 coefficients for 7 features"),
        ("LinearRegressor", linear(2), "2 scores for 1 targets"),
        ("LinearRegressor", linear(2) | {"intercepts": [1.0], "targets": 2}, "14 coefficients for 1 intercepts"),
        ("LinearClassifier", linear(2) | {"outputs": 2, "classlabels_ints": [1, 2, 3]}, "2 scores for 3 classes"),
        ("LinearClassifier", linear(2) | {"outputs": 2}, "must list the classes"),
        ("SVMClassifier", classifier(3) | {"rho": [1.0]}, "rho has 1 entries, where 3"),
        ("SVMClassifier", classifier(3) | {"coefficients": [1.0]}, "coefficients has 1 entries"),
        ("SVMClassifier", classifier(3) | {"vectors_per_class": [87]}, "1 entries for 3 classes"),
        ("SVMClassifier", classifier(3) | {"vectors_per_class": [-1, 44, 44]}, "must not be negative"),
        ("SVMClassifier", classifier(3) | {"prob_a": [1.0] * 3}, "prob_b has 0 entries"),
        ("SVMRegressor", machine(4, 1) | {"n_supports": 5, "rho": [0.0]}, "28 entries for 5 vectors"),
        ("SVMRegressor", machine(4, 1, features=6) | {"n_supports": 4, "rho": [0.0]}, "6 features, and the samples 7"),
        ("OneHotEncoder", {"cats_int64s": [99], "zeros": 0}, "is not one of the categories"),
        ("OneHotEncoder", {"cats_strings": ["a"]}, "no categories are listed for an input of float32"),
        ("FeatureVectorizer", {"inputdimensions": [3, 4]}, "2 entries for 1 inputs"),
    ],
)
def test_malformed_models(op, options, message):
    with pytest.raises(InputError, match=message):
        run_node(ML + op, normal(3, 7), **options)
