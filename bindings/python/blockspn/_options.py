"""Keyword arguments as the library's option structs. None leaves an option to the library."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TextIO, TypeAlias, TypedDict

from numpy.typing import ArrayLike

from ._arrays import Floats
from ._c import Enumeration, Function, Pointer, ffi, lib
from ._progress import Progress
from ._rows import Data
from ._schema import Key, Schema, position_of

Device: TypeAlias = Literal["auto", "cpu", "cuda"]
Precision: TypeAlias = Literal["full", "fast"]
Product: TypeAlias = Literal["auto", "permute", "reduce"]
Structure: TypeAlias = Literal["auto", "random_trees", "hidden_chow_liu", "chain", "quad_tree", "quad_graph"]
Method: TypeAlias = Literal["em", "em_blend", "hard_em", "discriminative"]
Init: TypeAlias = Literal["auto", "keep", "random"]
Allreduce: TypeAlias = Callable[[Floats], object]

ENUMERATIONS = {
    "device": Enumeration("BSPN_DEVICE_", Device),
    "precision": Enumeration("BSPN_PRECISION_", Precision),
    "product": Enumeration("BSPN_PRODUCT_", Product),
    "structure": Enumeration("BSPN_STRUCTURE_", Structure),
    "method": Enumeration("BSPN_METHOD_", Method),
    "init": Enumeration("BSPN_INIT_", Init),
}


class DeviceOptions(TypedDict, total=False):
    device: Device
    cuda_index: int
    threads: int | None
    memory_limit: int | None
    precision: Precision


class Seed(TypedDict, total=False):
    seed: int


class StructureOptions(Seed, total=False):
    structure: Structure
    product: Product
    width: int | None
    repetitions: int | None
    depth: int | None
    image: tuple[int, int] | tuple[int, int, int] | None
    """Height, width and perhaps channels."""
    class_column: Key | None


class UpdateOptions(Seed, DeviceOptions, total=False):
    method: Method
    init: Init
    pseudocount: float | None
    target_column: Key | None
    dropout: float | None


class LoopOptions(TypedDict, total=False):
    num_iter: int | None
    batch_size: int | None
    batch_fraction: float | None
    step_size: float | None
    max_seconds: float | None
    weights: ArrayLike | None
    """How many times each row counts."""
    validation: Data | None
    progress: bool | TextIO | None
    """Whether or where to draw a bar. By default it goes to stderr, in a terminal or a notebook."""
    callback: Callable[[Progress], object] | None
    """Called after every update, and once at the end. A true result stops training."""


class TeamOptions(TypedDict, total=False):
    allreduce: Allreduce | None
    """Replaces the contents of an array by their sum over all workers."""
    rank: int
    num_workers: int


class TrainerOptions(UpdateOptions, TeamOptions):
    pass


class FitOptions(UpdateOptions, LoopOptions, TeamOptions):
    pass


class LearnOptions(StructureOptions, UpdateOptions, LoopOptions):
    pass


Options: TypeAlias = Mapping[str, Any]
# These are not numbers, and their users set them.
NOT_FIELDS = {"image", "weights", "validation", "progress", "callback", "allreduce"}


def refuse_unknown(options: Options, known: type) -> None:
    for name in options:
        if name not in known.__annotations__:
            raise TypeError(f"{name} is not one of the options {', '.join(known.__annotations__)}")


def defaults(c_type: str, initialize: Function) -> Pointer:
    struct = ffi.new(f"{c_type} *")
    initialize(struct, ffi.sizeof(c_type))
    return struct


def set_field(struct: Pointer, name: str, value: object) -> None:
    try:
        setattr(struct, name, ENUMERATIONS[name].code(value, name) if name in ENUMERATIONS else value)
    except OverflowError:
        raise ValueError(f"{name} is {value!r}, which is out of range") from None
    except TypeError as error:
        raise TypeError(f"{name} is {value!r}: {error}") from None


def set_fields(struct: Pointer, options: Options, count: int = 0, schema: Schema | None = None) -> Pointer:
    """Sets the fields that the options name. Columns are looked up among `count`."""
    for name, value in options.items():
        if value is not None and name not in NOT_FIELDS and hasattr(struct, name):
            set_field(struct, name, position_of(value, count, schema) if name.endswith("_column") else value)
    return struct


def device_options(options: Options) -> Pointer:
    return set_fields(defaults("bspn_device_options", lib.bspn_device_options_init), options)


def structure_options(options: Options, count: int, schema: Schema | None) -> Pointer:
    struct = defaults("bspn_structure_options", lib.bspn_structure_options_init)
    if (image := options.get("image")) is not None:
        if not isinstance(image, tuple | list) or len(image) not in (2, 3):
            raise ValueError(f"image is {image!r}, not (height, width) or (height, width, channels)")
        for name, side in zip(("image_height", "image_width", "image_channels"), image, strict=False):
            set_field(struct, name, side)
    return set_fields(struct, options, count, schema)
