"""What `make test` built, used from outside the checkout: the wheel, the sdist and the installed C++ library."""

import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest

import onnxscope
from support import ROOT, data

TOOLS = Path(sys.executable).parent


def call(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel():
    wheels = list((ROOT / "build/wheel").glob("*.whl"))
    if not wheels:
        pytest.skip("there is no wheel in build/wheel/: run make install")
    return wheels[0]


def test_auditwheel_finds_the_wheel_complete(wheel, tmp_path):
    environment = os.environ | {"PATH": os.pathsep.join([str(TOOLS), os.environ["PATH"]])}
    call("auditwheel", "repair", "--wheel-dir", tmp_path, wheel, env=environment)
    (repaired,) = tmp_path.glob("*-manylinux_*.whl")
    assert ("-cp312-abi3-" in repaired.name) == (sys.version_info >= (3, 12))

    def files(path):
        with zipfile.ZipFile(path) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        return {entry.filename: entry.CRC for entry in entries if ".dist-info/" not in entry.filename}

    assert files(repaired) == files(wheel)


@pytest.fixture(scope="module")
def bare(wheel, tmp_path_factory):
    """An environment with the wheel, NumPy and ml_dtypes, and nothing else."""
    folder = tmp_path_factory.mktemp("bare environment é")
    venv.create(folder, symlinks=True)
    call(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-index", "--no-deps", wheel)
    (packages,) = folder.glob("lib/python*/site-packages")
    for name in "numpy", "ml_dtypes":
        installed = importlib.metadata.distribution(name)
        for top in {file.parts[0] for file in installed.files} - {".."}:
            (packages / top).symlink_to(installed.locate_file(top))
    return folder


def test_the_wheel_profiles_with_nothing_else_installed(bare):
    (bare / "empty").mkdir()
    environment = {"PATH": str(bare / "empty"), "LC_ALL": "C", "HOME": str(bare)}
    command = [bare / "bin/onnxscope", "profile", data("models/yolox_nano.onnx"), "--runs", "2", "--format", "json"]
    report = json.loads(call(*command, cwd=bare, env=environment))
    assert (report["engine"]["name"], report["totals"]["macs"]) == ("builtin", 522_553_408)

    script = f"""
import onnxscope
report = onnxscope.profile({str(data("models/yolox_nano.onnx"))!r}, runs=2)
print(report.engine.name, report.totals.macs)
try:
    report.kernels.to_pandas()
except ImportError as error:
    print(error)
"""
    result, missing = call(bare / "bin/python", "-c", script, cwd=bare, env=environment).splitlines()
    assert result == "builtin 522553408"
    assert "pip install" in missing and "pandas" in missing


def test_the_wheel_brings_its_libraries_and_stubs(bare):
    of_every_linux = re.compile(r"lib(c|m|dl|rt|pthread|z|gcc_s|stdc\+\+)\.so")
    (package,) = bare.glob("lib/python*/site-packages/onnxscope")
    for binary in bare / "bin/onnxscope", *package.glob("_core.*.so"):
        for name, found in re.findall(r"(\S+) => (.*) \(", call("ldd", binary)):
            assert of_every_linux.match(name) or Path(found).resolve().is_relative_to(bare), name
    assert (package / "py.typed").exists() and (package / "_core/messages.pyi").exists()


def test_the_sdist_holds_all_that_a_build_reads(tmp_path):
    call(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", tmp_path, ROOT)
    with tarfile.open(tmp_path / f"onnxscope-{onnxscope.__version__}.tar.gz") as archive:
        packed = {Path(*Path(name).parts[1:]) for name in archive.getnames()}
    sources = [path for folder in ("src", "cmake", "python") for path in (ROOT / folder).rglob("*.*")]
    needed = {path.relative_to(ROOT) for path in sources if "__pycache__" not in path.parts}
    assert needed | {Path("CMakeLists.txt"), Path("pyproject.toml"), Path("LICENSE")} <= packed
    assert not [path for path in packed if path.parts[0] in ("build", "dist", ".venv")]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Builds a folder of programs against the installed library, and gives the folder of their executables."""
    if not (ROOT / "build/cmake_install.cmake").exists():
        pytest.skip("there is no build in build/: run make install")
    cmake = shutil.which("cmake", path=os.pathsep.join([str(TOOLS), os.environ["PATH"]]))
    prefix = tmp_path_factory.mktemp("prefix")
    call(cmake, "--install", ROOT / "build", "--component", "library", "--prefix", prefix)

    def build(programs):
        folder = tmp_path_factory.mktemp("programs")
        shutil.copytree(ROOT / programs, folder / "source")
        call(cmake, "-S", folder / "source", "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
        call(cmake, "--build", folder)
        return folder

    return build


def test_the_example_builds_against_the_installed_library(built):
    output = call(built("examples/cpp") / "softclip")
    assert "4*batch" in output
    assert re.search(r"^clip +Softclip +~?[\d.]+ [µm]s", output, re.MULTILINE)
    assert output.endswith("y = 0.5, 0.75\n")


def test_programs_of_every_release_still_work(built):
    folder = built("tests/cpp_interface")
    for program in (ROOT / "tests/cpp_interface").glob("*.cpp"):
        call(folder / program.stem, data("traces/generated/1.21.1_basic.json"), cwd=folder)
