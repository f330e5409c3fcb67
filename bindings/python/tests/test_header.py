"""The package keeps up with the header."""

import re
from importlib import metadata
from pathlib import Path

import blockspn
import pytest
from _blockspn import ffi, lib
from blockspn import _c, _errors, _evaluator, _model, _options, _progress, _schema, _variables

PACKAGE = Path(blockspn.__file__).parent
SOURCE = "\n".join(file.read_text(encoding="utf-8") for file in PACKAGE.glob("*.py"))
USED = set(re.findall(r"lib\.(\w+)", SOURCE))


@pytest.fixture(scope="module")
def header(root):
    return re.sub(r"//.*", "", (root / "include/blockspn.h").read_text(encoding="utf-8"))


def test_every_function_is_used(header):
    declared = set(re.findall(r"\b(bspn_\w+)\((?!\*)", header))
    # These only fill in a struct's strides, which NumPy's arrays bring with them.
    shorthands = {"bspn_row_major", "bspn_row_major_mut"}
    assert {name for name in USED if name.startswith("bspn_")} == declared - shorthands


def test_every_constant_has_a_name(header):
    modules = (_c, _errors, _evaluator, _model, _progress, _schema, _variables)
    values = [value for module in modules for value in vars(module).values()]
    enumerations = [
        one for one in [*values, *_options.ENUMERATIONS.values()] if isinstance(one, _c.Enumeration)
    ]
    named = {one.prefix + name.upper() for one in enumerations for name in one.codes}
    assert set(re.findall(r"#define (BSPN_\w+)", header)) - named - USED == set()


@pytest.mark.parametrize(
    "struct, keywords",
    [
        ("bspn_device_options", _options.DeviceOptions),
        ("bspn_structure_options", _options.StructureOptions),
        ("bspn_fit_options", _options.FitOptions),
        ("bspn_progress", blockspn.Progress),
        ("bspn_column", blockspn.Column),
        ("bspn_csv_options", blockspn.read_csv),
    ],
)
def test_every_field_has_a_keyword(struct, keywords):
    internal = {"size", "reserved", "user", "num_labels"}
    renamed = {
        "row_weights": "weights",
        "image_height": "image",
        "image_width": "image",
        "image_channels": "image",
    }
    fields = {renamed.get(name, name) for name, _ in ffi.typeof(struct).fields}
    assert fields - internal - set(keywords.__annotations__) == set()


def test_the_version_is_the_librarys():
    assert blockspn.__version__ == metadata.version("blockspn") == ffi.string(lib.bspn_version()).decode()


def test_type_checkers_are_told_to_read_it():
    assert (PACKAGE / "py.typed").is_file()
