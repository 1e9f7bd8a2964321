"""Runs clang-tidy on all C++ code, or on the files and folders named: tidy.py BUILD_FOLDER [PATH...].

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
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CLANG_TIDY = os.environ.get("CLANG_TIDY", "clang-tidy")


def preprocessor_flags(command: str) -> list[str]:
    words = shlex.split(command)
    flags = [word for word in words if re.match("-(I|D|std=)", word)]
    return flags + [f"-isystem{words[i + 1]}" for i, word in enumerate(words) if word == "-isystem"]


def compiled_sources(build: Path) -> Iterator[tuple[Path, list[str]]]:
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = Path(entry["file"])
        is_batch = unit.parent.name == "Unity"
        for source in map(Path, re.findall('#include "(.*)"', unit.read_text())) if is_batch else [unit]:
            if source.is_relative_to(ROOT) and not source.is_relative_to(build) and ".venv" not in source.parts:
                yield source, preprocessor_flags(entry["command"])


def check(unit: Path, flags: list[str]) -> bool:
    command = [CLANG_TIDY, "--quiet", f"--config-file={ROOT}/.clang-tidy", str(unit), "--", *flags]
    result = subprocess.run([*command, "-DHWY_COMPILE_ONLY_STATIC"], capture_output=True, text=True)
    print(result.stdout + result.stderr if result.returncode else f"clang-tidy: {unit.stem} is clean", flush=True)
    return result.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    chosen = {Path(name).resolve() for name in sys.argv[2:]}
    groups: dict[Path, dict[Path, list[str]]] = defaultdict(dict)
    for source, flags in compiled_sources(build):
        if not chosen or {source, source.parent} & chosen:
            # A Highway source includes itself once per target, so it must stand alone, as must a whole program.
            alone = re.search(r"HWY_TARGET_INCLUDE|^int main\(", source.read_text("utf-8"), re.MULTILINE)
            groups[source if alone else source.parent][source] = flags

    units = {}
    for place, sources in sorted(groups.items(), key=lambda group: -len(group[1])):
        unit = build / "tidy" / ("-".join(place.relative_to(ROOT).parts) + ".cpp")
        unit.parent.mkdir(exist_ok=True)
        unit.write_text("".join(f'#include "{source}"\n' for source in sorted(sources)))
        units[unit] = next(iter(sources.values()))
    with ThreadPoolExecutor(int(os.environ.get("JOBS", os.cpu_count() or 1))) as pool:
        return list(pool.map(check, units, units.values())).count(False)


if __name__ == "__main__":
    sys.exit(main())
