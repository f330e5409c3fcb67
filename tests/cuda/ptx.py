"""Compile the kernels to the committed PTX, or check that it is current and assembles with next to no spills."""

import argparse
import ctypes
import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

KERNELS = Path(__file__).resolve().parents[2] / "src/backend/cuda/kernels/kernels.cu"
WHEELS = Path(sysconfig.get_path("platlib")) / "nvidia"
OPTIONS = (b"--std=c++17", b"--device-as-default-execution-space", b"--gpu-architecture=compute_80")
TARGETS = ("sm_80", "sm_90")
# The widest tiles of FAST use every register that their occupancy leaves, and keep their loops' counters on the stack.
MOST_SPILLED = {
    "sums_fast_64x128": 64,
    "sums_fast_32x256": 64,
    "sums_fast_64x256": 64,
    "sums_fast_128x256": 192,
    "counts_fast_128x256": 16,
}


@dataclass(frozen=True)
class Usage:
    """What a kernel takes on one target. All but the registers are in bytes."""

    registers: int
    shared: int
    stack: int
    spilled: int


def c_strings(strings: Sequence[bytes]) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * len(strings))(*strings)


def compile_to_ptx(source: Path) -> str:
    """NVRTC is given the files' names and contents but no path, so every checkout gets the same text."""
    libraries = WHEELS / "cuda_nvrtc/lib"
    # NVRTC opens its builtins by name, which finds them only if they are already loaded.
    ctypes.CDLL(str(next(libraries.glob("libnvrtc-builtins.so.*"))))
    nvrtc = ctypes.CDLL(str(libraries / "libnvrtc.so.12"))
    program = ctypes.c_void_p()

    def call(function: str, *arguments: object) -> None:
        if status := nvrtc[function](*arguments):
            sys.exit(f"{function} failed with status {status}")

    def fetch(what: str) -> str:
        size = ctypes.c_size_t()
        call(f"nvrtcGet{what}Size", program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        call(f"nvrtcGet{what}", program, text)
        return text.value.decode()

    headers = sorted(source.parent.rglob("*.cuh"))
    contents = c_strings([header.read_bytes() for header in headers])
    names = c_strings([header.relative_to(source.parent).as_posix().encode() for header in headers])
    call(
        "nvrtcCreateProgram",
        ctypes.byref(program),
        source.read_bytes(),
        source.name.encode(),
        len(headers),
        contents,
        names,
    )
    status = nvrtc.nvrtcCompileProgram(program, len(OPTIONS), c_strings(OPTIONS))
    sys.stderr.write(fetch("ProgramLog"))
    if status:
        sys.exit(f"{source.name} does not compile")
    return fetch("PTX")


def assemble(ptx: Path, target: str) -> dict[str, Usage]:
    """Each kernel's usage by ptxas's report, with the spills of the functions that it calls."""
    command = [
        str(WHEELS / "cuda_nvcc/bin/ptxas"),
        "--verbose",
        f"--gpu-name={target}",
        "-o",
        os.devnull,
        str(ptx),
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(f"{result.stderr}{ptx.name} does not assemble for {target}")

    def usage(report: str) -> Usage:
        def total(label: str) -> int:
            return sum(map(int, re.findall(rf"(\d+) {label}", report)))

        return Usage(
            total("registers"), total("bytes smem"), total("bytes stack frame"), total("bytes spill stores")
        )

    _, *parts = re.split(r"Compiling entry function '(\w+)'", result.stderr)
    if not parts:
        sys.exit(f"{result.stderr}ptxas reported no kernel")
    return {name: usage(report) for name, report in zip(parts[::2], parts[1::2], strict=True)}


def check_resources(ptx: Path) -> None:
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(lambda target: assemble(ptx, target), TARGETS))

    width = max(len("kernel"), *map(len, reports[0]))
    print(
        f"{'kernel':{width}}" + "".join(f" | {target} registers shared stack spilled" for target in TARGETS)
    )
    for name in sorted(reports[0]):
        usages = (report[name] for report in reports)
        print(
            f"{name:{width}}"
            + "".join(f" | {u.registers:15} {u.shared:6} {u.stack:5} {u.spilled:7}" for u in usages)
        )

    pairs = (pair for report in reports for pair in report.items())
    if spilling := sorted({name for name, usage in pairs if usage.spilled > MOST_SPILLED.get(name, 0)}):
        sys.exit(f"registers spill in {', '.join(spilling)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="ptx", description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, default=KERNELS, help="the PTX lies beside it")
    parser.add_argument("--check", action="store_true", help="write nothing; fail on stale PTX or a spill")
    args = parser.parse_args()

    committed: Path = args.source.with_suffix(".ptx")
    fresh = compile_to_ptx(args.source)
    current = committed.exists() and committed.read_text() == fresh
    if args.check:
        if not current:
            sys.exit(f"{committed.name} is stale: run tests/cuda/ptx")
        check_resources(committed)
    elif not current:  # Rewriting the same text would make cargo rebuild the library.
        committed.write_text(fresh)


if __name__ == "__main__":
    main()
