"""Compiles the library and the command for macOS on Apple silicon: compile_for_macos.py BUILD HEADERS [PART ...]

BUILD is a configured build, whose list of sources is used, and HEADERS the folder with the libraries' headers. With a
PART, only the sources whose paths hold it are compiled. The compiler is the Clang of `pip install ziglang`, which
brings Apple's headers. The objects go to BUILD/macos.
"""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMPILER = [sys.executable, "-m", "ziglang", "c++", "-target", "aarch64-macos.14.0"]
FLAGS = ["-std=c++20", "-O0", "-g0", "-fno-sanitize=undefined", "-Wall", "-Wno-sign-compare"]


def main(build: str, headers: str, *parts: str) -> int:
    commands = json.loads(Path(build, "compile_commands.json").read_text())
    sources = [
        Path(entry["file"])
        for entry in commands
        if not any(other in entry["command"] for other in ("/tests/", "nanobind"))
        and (not parts or any(part in entry["file"] for part in parts))
    ]
    objects = Path(build, "macos")
    objects.mkdir(exist_ok=True)
    includes = ["-I", ROOT / "src", "-I", Path(build, "generated"), "-isystem", headers]
    failures = 0
    for number, source in enumerate(sources, 1):
        name = f"{source.parents[1].stem}-{source.stem}"
        print(f"[{number}/{len(sources)}] {name}", flush=True)
        failures += subprocess.call([*COMPILER, *FLAGS, *includes, "-c", source, "-o", objects / f"{name}.o"]) != 0
    print(f"{len(sources) - failures} of {len(sources)} compiled")
    return 1 if failures or not sources else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
