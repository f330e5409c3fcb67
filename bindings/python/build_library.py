"""Adds the package `_blockspn` to the wheel: the shared library, and cffi's reading of its header."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import cffi
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parents[2]

LOADER = """\
import os

from .declarations import ffi

lib = ffi.dlopen(os.path.join(os.path.dirname(__file__), {library!r}))
"""


def build_library() -> Path:
    """This is the command that CMake and Julia use, so all three share one build. maturin's would not."""
    cargo = os.environ.get("CARGO", "cargo")
    if not shutil.which(cargo):
        raise RuntimeError("building blockspn needs Rust's cargo on PATH; or install a wheel instead")
    command = [cargo, "build", "--lib", "--locked", "--release", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    artifacts = [message for message in messages if message["reason"] == "compiler-artifact"]
    files = [
        Path(file) for one in artifacts if "cdylib" in one["target"]["kind"] for file in one["filenames"]
    ]
    return next(file for file in files if file.suffix in (".so", ".dylib", ".dll"))


def declarations() -> str:
    """The header as cffi can read it: without C++'s lines, and with no directives but the constants."""
    header = (ROOT / "include/blockspn.h").read_text(encoding="utf-8")
    header = re.sub(r"(?s)#ifdef __cplusplus.*?#endif", "", header)
    return re.sub(r"(?m)^#(?!define BSPN_).*", "", header)


def write_package(folder: Path, library: Path) -> None:
    shutil.copy(library, folder)
    (folder / "__init__.py").write_text(LOADER.format(library=library.name))
    ffi = cffi.FFI()
    ffi.cdef(declarations())
    ffi.set_source("declarations", None)
    ffi.emit_python_code(str(folder / "declarations.py"))


class Hook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        write_package(Path(self.folder.name), build_library())
        build_data["force_include"][self.folder.name] = "_blockspn"
        build_data["extra_metadata"][str(ROOT / "LICENSE")] = "LICENSE"
        # Nothing is compiled against Python, so one wheel serves all its versions.
        build_data["tag"] = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
