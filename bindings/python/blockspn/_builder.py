"""Structures, layer by layer."""

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from ._arrays import doubles
from ._c import NULL, Function, check, ffi, lib, new_handle
from ._exclusive import Exclusive
from ._model import Model
from ._options import ENUMERATIONS, Product
from ._schema import Key, Schema, position_of
from ._variables import Variable, c_variables


class Builder:
    """A structure under construction. A refused call leaves it as it was.

    Each `add_` method returns the id of a new layer, which is a grid of `[scopes, decompositions]` blocks of
    nodes. The seed decides random decompositions and the parameters that are not set.
    """

    def __init__(self, variables: Iterable[Variable], schema: Schema | None = None, *, seed: int = 0) -> None:
        listed = c_variables(variables)
        handle = new_handle(
            "bspn_builder", lib.bspn_builder_free, lib.bspn_builder_new, listed, len(listed), seed
        )
        self._builder, self._count, self._schema = Exclusive(handle, "builder"), len(listed), schema

    def _add(self, function: Function, *arguments: object) -> int:
        out = ffi.new("bspn_layer *")
        check(self._builder.use(function, *arguments, out))
        return int(out[0])

    def add_leaves(self, columns: Iterable[Key] | None = None, num_components: int = 1) -> int:
        """A block of leaves for each of the columns, or for all. Indicators have a node per value instead."""
        if columns is None:
            return self._add(lib.bspn_add_leaves, NULL, self._count, num_components)
        places = [position_of(column, self._count, self._schema) for column in columns]
        return self._add(lib.bspn_add_leaves, places, len(places), num_components)

    def add_decompositions(self, layer: int, orders: int | Sequence[Sequence[int]]) -> int:
        """So many random orders of the layer's scopes, or those given, as in `[[0, 1, 2], [1, 0, 2]]`."""
        if not isinstance(orders, Iterable):
            return self._add(lib.bspn_add_decompositions, layer, orders, NULL, 0)
        scopes = [scope for order in orders for scope in order]
        if not scopes or len(set(map(len, orders))) > 1:
            raise ValueError("each order must list all the layer's scopes")
        return self._add(lib.bspn_add_decompositions, layer, len(orders), scopes, len(scopes))

    def add_permute_product(self, layer: int, num_factors: int) -> int:
        """The outer products of each `num_factors` adjacent scopes. The last one's node varies fastest."""
        return self._add(lib.bspn_add_permute_product, layer, num_factors)

    def add_reduce_product(self, layer: int, num_factors: int) -> int:
        """The element-wise products of each `num_factors` adjacent, equally wide scopes."""
        return self._add(lib.bspn_add_reduce_product, layer, num_factors)

    def add_sum(self, layer: int, num_sums: int) -> int:
        """`num_sums` weighted sums over each block."""
        return self._add(lib.bspn_add_sum, layer, num_sums)

    def add_merge_decomps(self, layer: int, num_decomps: int = 1) -> int:
        """Concatenates the nodes of adjacent decompositions of one scope, which leaves `num_decomps` of them."""
        return self._add(lib.bspn_add_merge_decomps, layer, num_decomps)

    def add_root_sum(self, layer: int) -> int:
        """One sum over all the nodes of a layer with one scope."""
        return self._add(lib.bspn_add_root_sum, layer)

    def add_class_root(self, layer: int, class_column: Key) -> int:
        """A sum over each decomposition, selected by the class, which lies outside the layer's scope."""
        return self._add(lib.bspn_add_class_root, layer, position_of(class_column, self._count, self._schema))

    def add_stack(self, layers: Sequence[int]) -> int:
        """Layers with equal numbers of scopes, side by side along the decompositions."""
        return self._add(lib.bspn_add_stack, list(layers), len(layers))

    def add_product(self, layers: Sequence[int], product: Product = "auto") -> int:
        """The product of the blocks at each grid position of equally shaped layers."""
        code = ENUMERATIONS["product"].code(product, "product")
        return self._add(lib.bspn_add_product, list(layers), len(layers), code)

    def add_mixture(self, layers: Sequence[int], num_sums: int = 1) -> int:
        """`num_sums` sums over all the blocks at each grid position of equally shaped layers."""
        return self._add(lib.bspn_add_mixture, list(layers), len(layers), num_sums)

    def add_selection(self, blocks: Sequence[tuple[int, int]], num_decomps: int = 1) -> int:
        """A grid that shares blocks, listed scope by scope as `(layer, scope * decompositions + decomposition)`."""
        return self._add(lib.bspn_add_selection, list(blocks), len(blocks), num_decomps)

    def set_parameters(self, layer: int, values: ArrayLike) -> None:
        """In the order of `Model.parameters`. Weights are normalised, and zeros stay zero in training."""
        listed = doubles(values)
        check(self._builder.use(lib.bspn_set_parameters, layer, listed, len(listed)))

    def build(self, root: int) -> Model:
        """The model with this root, checked to be complete and decomposable. The builder can be used further."""
        model = self._builder.use(lambda handle: Model._new(lib.bspn_builder_build, handle, root))
        return model if self._schema is None else model.with_schema(self._schema)
