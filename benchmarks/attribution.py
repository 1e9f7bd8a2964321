"""How much of onnxruntime's kernel time is tied to original nodes, with its optimised model and without."""

import sys
import tempfile
from pathlib import Path

from harness import print_setting, print_table
from runtime_models import WORKLOADS

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "python"))

from attribution_support import alias_distances, profiled, share_agreeing, share_placed

MODELS = ("resnet50", "minilm", "minilm_int8", "gpt2_token")


def row_of(name: str) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        run = profiled(*WORKLOADS[name](), Path(folder))
        exact, inferred = run.report(exact=True), run.report(exact=False)
        distances = alias_distances(run, exact)
    shares = (f"{share:.1%}" for share in (share_placed(exact), share_agreeing(exact, inferred)))
    return [name, len(exact["nodes"]), len(exact["kernels"]), *shares, len(distances), f"{max(distances.values()):.0e}"]


def main() -> None:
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
    print_table(header, [row_of(name) for name in sys.argv[1:] or MODELS])


if __name__ == "__main__":
    main()
