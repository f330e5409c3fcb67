#!/usr/bin/env python3
"""Fails unless the imports in src/ run one way, and its folders stay small.

- Under the crate root and under backend/cpu, a module imports only from those that its parent declares before it.
- Among the modules of any other folder, imports form no cycle.
- Nothing is imported through the crate root, which would hide the direction, and no file of backend/cpu imports
  from a mod.rs.

Paths count wherever they stand in the code, but not in comments, so documentation may link in any direction.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Module = tuple[str, ...]

ORDERED: tuple[Module, ...] = ((), ("backend", "cpu"))
EXPLICIT: Module = ("backend", "cpu")
MAX_FILES = 13
# A file for each part of the C API.
MAY_BE_LARGE = "ffi"

COMMENT_OR_STRING = re.compile(r'//[^\n]*|"(?:[^"\\]|\\.)*"', re.DOTALL)
PATH_START = re.compile(r"(?<![\w:])(?=(?:crate|super)::)")
INLINE_TESTS = re.compile(r"#\[cfg\(test\)\]\s*mod \w+ \{.*", re.DOTALL)
SEGMENT = re.compile(r"\s*(\w+|\*)(::)?(?:\s+as\s+\w+)?")


@dataclass(frozen=True)
class Import:
    """One module's use of an item of another."""

    file: Path
    source: Module
    target: Module


def module_of(file: Path, root: Path) -> Module:
    parts = file.relative_to(root).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


def parse_tree(code: str, at: int, prefix: Module = ()) -> tuple[list[Module], int]:
    """The paths of the path or `use` tree at an offset, and the offset after it."""
    if code[at] == "{":
        paths: list[Module] = []
        while code[at] != "}":
            more, at = parse_tree(code, at + 1, prefix)
            paths += more
            at += len(code[at:]) - len(code[at:].lstrip())
        return paths, at + 1
    segment = SEGMENT.match(code, at)
    if segment is None:
        return [], at
    path = (*prefix, segment[1])
    if segment[2] and code[segment.end()] != "<":
        return parse_tree(code, segment.end(), path)
    return [path], segment.end()


def resolve(path: Module, source: Module, modules: set[Module]) -> Module:
    """The innermost module that a path leads through."""
    module = () if path[0] == "crate" else source
    for name in path[path[0] == "crate" :]:
        if name == "super":
            module = module[:-1]
        elif (*module, name) in modules:
            module = (*module, name)
        else:
            break
    return module


def find_imports(files: dict[Module, Path]) -> Iterator[Import]:
    for source, file in files.items():
        code = INLINE_TESTS.sub("", COMMENT_OR_STRING.sub("", file.read_text()))
        for start in PATH_START.finditer(code):
            for path in parse_tree(code, start.start())[0]:
                yield Import(file, source, resolve(path, source, set(files)))


def find_faults(root: Path) -> Iterator[str]:
    files = {module_of(file, root): file for file in sorted(root.rglob("*.rs"))}
    graphs: dict[Module, TopologicalSorter[str]] = {}
    for found in find_imports(files):
        source, target = found.source, found.target
        if not target:
            yield f"{found.file}: imports through the crate root"
        if source[: len(EXPLICIT)] == target[: len(EXPLICIT)] == EXPLICIT and files[target].name == "mod.rs":
            yield f"{found.file}: imports from {files[target]}"
        depth = next(
            (depth for depth, (a, b) in enumerate(zip(source, target, strict=False)) if a != b), None
        )
        if depth is None:
            continue
        folder, importer, imported = source[:depth], source[depth], target[depth]
        if folder in ORDERED:
            order = re.findall(r"mod (\w+);", files[folder].read_text())
            if order.index(imported) > order.index(importer):
                yield f"{found.file}: imports from {imported}, which {files[folder]} puts after {importer}"
        else:
            graphs.setdefault(folder, TopologicalSorter()).add(importer, imported)

    for folder, graph in graphs.items():
        try:
            graph.prepare()
        except CycleError as error:
            yield f"{root.joinpath(*folder)}: these import each other in a cycle: {', '.join(error.args[1][1:])}"

    for directory in [root, *(path for path in root.rglob("*") if path.is_dir())]:
        count = sum(path.is_file() for path in directory.iterdir())
        if count > MAX_FILES and directory.name != MAY_BE_LARGE:
            yield f"{directory}: {count} files are more than {MAX_FILES}; group some in a folder"


def main() -> None:
    faults = sorted(set(find_faults(Path(sys.argv[1] if len(sys.argv) > 1 else "src"))))
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
