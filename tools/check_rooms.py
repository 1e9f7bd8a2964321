"""Checks that each room includes only the rooms that CMakeLists.txt lists before it, and keeps to its job."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SYSTEM_HEADER = re.compile(r"(sys|linux)/.*|(unistd|fcntl|poll|sched|pthread|dirent|dlfcn|malloc|signal)\.h|csignal")


def violations() -> Iterator[str]:
    rooms = re.findall(r"^add_room\((\w+)", (ROOT / "CMakeLists.txt").read_text(), re.MULTILINE)
    library = ROOT / "src/onnxscope"
    for source in sorted([*library.glob("*/**/*.h"), *library.glob("*/**/*.cpp")]):
        place = source.relative_to(library)
        allowed = rooms[: rooms.index(place.parts[0]) + 1]
        for included in re.findall(r'^#include [<"](.+?)[>"]', source.read_text("utf-8"), re.MULTILINE):
            top, _, rest = included.partition("/")
            if top in ("cli", "bindings") or (top == "onnxscope" and rest.split("/")[0] not in allowed):
                yield f"{place} includes {included}, which comes after it"
            if top == "hwy" and place.parts[:2] != ("kernels", "simd"):
                yield f"{place} includes {included}: vector code belongs in kernels/simd"
            if SYSTEM_HEADER.fullmatch(included) and (place.parts[:2] != ("base", "os") or place.suffix == ".h"):
                yield f"{place} includes {included}: calls of the system belong in the sources of base/os"


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or 0)
