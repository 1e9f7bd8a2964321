"""How much kernel time is tied to original nodes: in onnxruntime, with and without its optimised model; in OpenVINO.

Arguments choose an engine, and workloads by name. For OpenVINO they may also be paths of models.
"""

import json
import sys
import tempfile
from pathlib import Path

import onnxscope
from harness import print_setting, print_table
from runtime_models import DATA, WORKLOADS, Feeds

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "python"))

from attribution_support import alias_distances, profiled, share_agreeing, share_placed
from runtime_support import random_feeds

MODELS = ("resnet50", "minilm", "minilm_int8", "gpt2_token")


def workload_of(name: str) -> tuple[Path, Feeds | None]:
    if name in WORKLOADS:
        return WORKLOADS[name]()
    case = published_cases().get(name)
    return (DATA / "models" / name, random_feeds(case["inputs"])) if case else (Path(name), None)


def published_cases() -> dict[str, dict]:
    cases = json.loads((DATA / "models" / "cases.json").read_text())
    return {name: case for name, case in cases.items() if case["runs_in_onnxruntime"]}


def openvino_row(name: str) -> list[object]:
    path, feeds = workload_of(name)
    try:
        report = onnxscope.profile(path, engine="openvino", data=feeds, runs=20).to_dict()
    except onnxscope.EngineError:
        return [Path(name).stem, "does not compile", *[""] * 5]
    kernels, macs = report["kernels"], report["totals"]["macs"]
    shares = [
        share_placed(report),
        sum(kernel["share"] for kernel in kernels if kernel["basis"] == "order"),
        sum(kernel["share"] for kernel in kernels if kernel["role"] == "layout"),
    ]
    folded = sum(node["macs"] or 0 for node in report.get("removed_nodes", []) if node["reason"] != "unplaced")
    counted = sum(kernel["macs"] or 0 for kernel in kernels) + folded
    once = "unknown" if macs is None else "all" if counted == macs else f"{counted:,} of {macs:,}"
    return [name.removesuffix(".onnx"), len(report["nodes"]), len(kernels), *(f"{share:.1%}" for share in shares), once]


def print_openvino(names: list[str]) -> None:
    print_setting("openvino")
    header = ["Model", "Nodes", "Kernels", "Time placed", "By order", "Conversions", "MACs counted once"]
    print_table(header, [openvino_row(name) for name in names or [*MODELS, *published_cases()]])


def onnxruntime_row(name: str) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        run = profiled(*WORKLOADS[name](), Path(folder))
        exact, inferred = run.report(exact=True), run.report(exact=False)
        distances = alias_distances(run, exact)
    shares = (f"{share:.1%}" for share in (share_placed(exact), share_agreeing(exact, inferred)))
    return [name, len(exact["nodes"]), len(exact["kernels"]), *shares, len(distances), f"{max(distances.values()):.0e}"]


def print_onnxruntime(names: list[str]) -> None:
    print_setting("onnxruntime")
    header = [
        "Model",
        "Nodes",
        "Kernels",
        "Time placed",
        "Placed alike without",
        "Tensors compared",
        "Worst difference",
    ]
    print_table(header, [onnxruntime_row(name) for name in names or MODELS])


def main() -> None:
    engines = {"onnxruntime": print_onnxruntime, "openvino": print_openvino}
    for engine in [word for word in sys.argv[1:] if word in engines] or engines:
        engines[engine]([word for word in sys.argv[1:] if word not in engines])


if __name__ == "__main__":
    main()
