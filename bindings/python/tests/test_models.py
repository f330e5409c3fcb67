"""Building, inspecting and storing models."""

import copy
import multiprocessing
import pickle

import blockspn
import numpy as np
import pytest
from blockspn import Builder, Layer, Model, Variable
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

BIT = Variable("categorical", 2)


def test_a_mixture_by_hand():
    builder = Builder([BIT, BIT])
    leaves = [builder.add_leaves([column], 2) for column in (0, 1)]
    builder.set_parameters(leaves[0], [[0.9, 0.1], [0.2, 0.8]])
    builder.set_parameters(leaves[1], [[0.7, 0.3], [0.4, 0.6]])
    product = builder.add_product(leaves, "reduce")
    root = builder.add_mixture([product])
    builder.set_parameters(root, [1, 3])
    model = builder.build(root)

    assert np.exp(model.log_likelihood([1, 0])) == approx(0.25 * 0.1 * 0.7 + 0.75 * 0.8 * 0.4)
    assert np.exp(model.layer_log_values([1, 0], product)) == approx([0.1 * 0.7, 0.8 * 0.4])
    assert np.exp(model.layer_log_gradients([1, 0], product)) == approx([0.25, 0.75])
    assert (model.root, model.num_parameters, model.variables) == (root, 10, (BIT, BIT))
    assert model.layers[product] == Layer("product", tuple(leaves), 1, 1)
    assert model.with_parameters(root, [1, 1]).parameters(root) == approx([0.5, 0.5])
    assert model.parameters(root) == approx([0.25, 0.75])


def test_the_other_layers():
    builder = Builder([BIT] * 5, seed=1)
    leaves = builder.add_leaves(range(4), 2)
    given = builder.add_decompositions(leaves, [[0, 2, 1, 3]])
    pairs = builder.add_permute_product(given, 2)
    first = builder.add_sum(builder.add_reduce_product(pairs, 2), 3)
    random = builder.add_reduce_product(builder.add_decompositions(leaves, 2), 4)
    second = builder.add_root_sum(builder.add_merge_decomps(random))
    stack = builder.add_stack([first, builder.add_selection([(second, 0)])])
    model = builder.build(builder.add_class_root(stack, -1))

    assert model.block_scope(pairs, 1) == [1, 3] and model.block_width(pairs, 1) == 4
    assert (model.layers[stack].scopes, model.layers[stack].decompositions) == (1, 2)
    assert np.exp(model.log_likelihood(np.indices([2] * 5).reshape(5, -1).T)).sum() == approx(1, rel=1e-4)


def test_a_refused_layer_leaves_the_builder_usable():
    builder = Builder([BIT] * 2)
    leaves = builder.add_leaves()
    with pytest.raises(blockspn.Error) as caught:
        builder.add_root_sum(99)
    assert caught.value.row is None
    with pytest.raises(ValueError, match="each order"):
        builder.add_decompositions(leaves, [[0], [1, 0, 1]])
    assert builder.add_sum(leaves, 1) == leaves + 1


def test_ready_made_structures(bits):
    assert Model([BIT] * 3, bits, structure="hidden_chow_liu", width=5).block_width(0) == 5
    image = Model([BIT] * 13, image=(2, 3, 2), class_column=-1, width=2)
    assert image.layers[image.root].kind == "class_root"
    with pytest.raises(blockspn.Error):
        Model([BIT] * 13, image=(2, 3), class_column=-1)


def test_inferred_variables_and_bins(model, people):
    assert blockspn.infer_variables(people) == (BIT, Variable("histogram"), Variable("categorical", 6))
    edges, step = model.bins(1)
    assert step == 1 and (edges % 1 == 0.5).all() and (np.diff(edges) > 0).all()
    assert "histogram" in model.summary().lower()


def test_copies_are_equal(model, tmp_path):
    model.save(tmp_path / "é.bspn")
    assert (tmp_path / "é.bspn").read_bytes() == model.to_bytes()
    loaded = blockspn.load(tmp_path / "é.bspn")
    for other in (loaded, pickle.loads(pickle.dumps(model)), copy.copy(model), copy.deepcopy(model)):
        assert other.to_bytes() == model.to_bytes()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_other_processes_can_query(model, people, method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert_array_equal(pool.apply_async(model.impute, [people]).get(60), people)


def test_exchange(untrained, bits, tmp_path):
    untrained.export_deeprob(tmp_path / "model.json")
    imported = blockspn.import_deeprob(tmp_path / "model.json")
    assert_allclose(imported.log_likelihood(bits), untrained.log_likelihood(bits), atol=1e-4)
    imported.export_dot(tmp_path / "model.dot")
    assert "digraph" in (tmp_path / "model.dot").read_text()


def test_bad_files(model, tmp_path):
    with pytest.raises(OSError, match="absent.bspn"):
        blockspn.load(tmp_path / "absent.bspn")
    with pytest.raises(ValueError, match="NUL"):
        model.save(f"{tmp_path}/a\0b")
    with pytest.raises(blockspn.Error) as caught:
        Model.from_bytes(model.to_bytes()[:-1])
    assert caught.value.code == "format"
