"""Runs clang-tidy on all C++ code, or on the files named: tidy.py BUILD_FOLDER [FILE...].

Most of clang-tidy's time goes into the standard library's headers, so the sources of one folder are checked as one
translation unit. Names in unnamed namespaces must therefore be unique within a folder.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CLANG_TIDY = os.environ.get("CLANG_TIDY", "clang-tidy")


def preprocessor_flags(command: str) -> list[str]:
    words = shlex.split(command)
    flags = [word for word in words if re.match("-(I|D|std=)", word)]
    return flags + [f"-isystem{words[i + 1]}" for i, word in enumerate(words) if word == "-isystem"]


def check(unit: Path, flags: list[str]) -> str:
    command = [CLANG_TIDY, "--quiet", f"--config-file={ROOT}/.clang-tidy", str(unit), "--", *flags]
    result = subprocess.run([*command, "-DHWY_COMPILE_ONLY_STATIC"], capture_output=True, text=True)
    return result.stdout + result.stderr if result.returncode else ""


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    chosen = {Path(name).resolve() for name in sys.argv[2:]}
    groups: dict[Path, dict[Path, list[str]]] = defaultdict(dict)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        ours = source.is_relative_to(ROOT) and not source.is_relative_to(build) and ".venv" not in source.parts
        if ours and (not chosen or source in chosen):
            # A Highway source includes itself once per target, so it must stand alone.
            alone = "HWY_TARGET_INCLUDE" in source.read_text("utf-8") or source.parts[-2] in ("benchmarks", "fuzz")
            groups[source if alone else source.parent][source] = preprocessor_flags(entry["command"])

    units = {}
    for place, sources in sorted(groups.items(), key=lambda group: -len(group[1])):
        unit = build / "tidy" / ("-".join(place.relative_to(ROOT).parts) + ".cpp")
        unit.parent.mkdir(exist_ok=True)
        unit.write_text("".join(f'#include "{source}"\n' for source in sorted(sources)))
        units[unit] = next(iter(sources.values()))
    with ThreadPoolExecutor(int(os.environ.get("JOBS", os.cpu_count() or 1))) as pool:
        findings = "".join(pool.map(check, units, units.values()))
    print(findings or f"clang-tidy: {sum(map(len, groups.values()))} files are clean")
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main())
