"""Runs the fuzzers from seeds that the tests make, or replays what they once found. `make fuzz` builds them first."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
FUZZER, REPLAYER = (ROOT / f"build/{kind}/bin/onnxscope_fuzz" for kind in ("fuzzer", "address"))
WORK = ROOT / "build/fuzz"
TARGETS = ["runtime", "analysis", "rewrite", "wire", "text", "json", "textproto", "trace", "report", "npy"]
CAPS = ["-timeout=10", "-rss_limit_mb=2048", "-malloc_limit_mb=1000000"]


def replay(target):
    findings = sorted((HERE / "findings" / target).glob("*"))
    if not findings:
        return True
    result = subprocess.run([REPLAYER, f"--target={target}", *CAPS, *findings], capture_output=True, errors="replace")
    print(result.stderr if result.returncode else f"{target}: every finding stays mended ({len(findings)})")
    return result.returncode == 0


def collect_seeds():
    environment = os.environ | {"ONNXSCOPE_SEEDS": str(WORK / "corpus"), "PYTHONPATH": str(HERE)}
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-n", "auto", "-p", "collect_seeds"], cwd=ROOT, env=environment
    )


def fuzz(target, seconds):
    log, corpus = WORK / f"{target}.log", WORK / "corpus" / target
    options = [
        f"-max_total_time={seconds}",
        "-entropic=0",
        "-print_funcs=0",
        "-print_final_stats=1",
        f"-artifact_prefix={WORK}/{target}-",
        *CAPS,
    ]
    with log.open("w") as output:
        status = subprocess.run([FUZZER, f"--target={target}", *options, corpus], stderr=output).returncode
    runs = re.findall(r"number_of_executed_units: (\d+)", log.read_text(errors="replace"))
    print(f"{target}: {int(runs[-1]) if runs else 0:,} executions, {f'a finding in {log}' if status else 'no finding'}")
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["run", "replay"])
    parser.add_argument("targets", nargs="*", help=f"by default all of: {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    arguments = parser.parse_intermixed_args()
    if arguments.action == "run" and not (WORK / "corpus").exists():
        collect_seeds()
    work = partial(fuzz, seconds=arguments.seconds) if arguments.action == "run" else replay
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, arguments.targets or TARGETS)).count(False)


if __name__ == "__main__":
    sys.exit(main())
