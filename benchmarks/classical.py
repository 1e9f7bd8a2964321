"""Trees, support vector machines and linear models, in the built-in runtime and in onnxruntime.

The first run trains the models, for which it needs scikit-learn and skl2onnx.
"""

import time
from functools import partial
from pathlib import Path

import numpy as np

from harness import cached, isolated, print_setting, print_table
from runtime import Engine, ours, theirs

SAMPLES, FEATURES, CLASSES = 4096, 30, 5
TURNS, SECONDS = 5, 0.1

# What is measured: the module and class in scikit-learn, and its settings.
MODELS = {
    "Random forest, 100 trees": ("ensemble", "RandomForestClassifier", {"random_state": 0}),
    "Boosting, 500 trees": ("ensemble", "HistGradientBoostingClassifier", {"max_iter": 100}),
    "Boosted regression, 100 trees": ("ensemble", "GradientBoostingRegressor", {"random_state": 0}),
    "One decision tree": ("tree", "DecisionTreeClassifier", {"random_state": 0}),
    "SVM, radial, with probabilities": ("svm", "SVC", {"probability": True, "random_state": 0}),
    "SVM regression, polynomial": ("svm", "SVR", {"kernel": "poly"}),
    "Logistic regression": ("linear_model", "LogisticRegression", {}),
}


def samples(seed: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal((SAMPLES, FEATURES), np.float32)


def train(title: str, path: Path) -> None:
    import importlib

    from skl2onnx import to_onnx

    module, name, settings = MODELS[title]
    model = getattr(importlib.import_module(f"sklearn.{module}"), name)(**settings)
    x = samples(0)
    signals = np.sin(x @ np.random.default_rng(1).standard_normal((FEATURES, CLASSES)) / 4)
    classifies = hasattr(model, "predict_proba")
    model.fit(x, signals.argmax(1) if classifies else signals[:, 0])
    converted = to_onnx(model, x[:1], options={"zipmap": False} if classifies else None)
    path.write_bytes(converted.SerializeToString())


def model_paths() -> list[Path]:
    return [cached(f"classical/{name}.onnx", partial(train, title)) for title, (_, name, _) in MODELS.items()]


def measure(engine: Engine, threads: int) -> list[tuple[float, float, np.ndarray]]:
    """For each model: the seconds for one sample and for all, and the scores. Single samples differ from run to run,
    or the processor would learn their paths through the trees."""
    x, results = samples(2), []
    for path in model_paths():
        run = engine()(path, threads)
        least = []
        for batches in np.split(x[:512], 512), [x]:
            times, deadline = [], time.perf_counter() + SECONDS
            while len(times) < 2 or time.perf_counter() < deadline:
                start = time.perf_counter()
                for batch in batches:
                    scores = run({"X": batch})[-1]
                times.append((time.perf_counter() - start) / len(batches))
            least.append(min(times))
        results.append((*least, np.array(scores)))
    return results


def main() -> None:
    print_setting("onnxruntime")
    model_paths()
    header, rows = ["Ours / onnxruntime, µs"], [[title] for title in MODELS]
    for threads in 1, 2:
        turns = [[isolated(measure, engine, threads) for engine in (ours, theirs)] for _ in range(TURNS)]
        header += [f"{batch}, {threads} thread{'s' * (threads > 1)}" for batch in ("1 sample", f"{SAMPLES:,}")]
        for model, row in enumerate(rows):
            our_scores, their_scores = (results[model][2] for results in turns[0])
            np.testing.assert_allclose(our_scores, their_scores, atol=1e-3, err_msg=row[0])
            for batch in 0, 1:
                our, their = (min(turn[engine][model][batch] for turn in turns) * 1e6 for engine in (0, 1))
                digits = 1 if batch == 0 else 0
                row.append(f"{our:,.{digits}f} / {their:,.{digits}f} = **{our / their:.2f}**")
    print_table(header, rows)


if __name__ == "__main__":
    main()
