import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from fedloom.data.grouping import fill_lowest
from fedloom.data.partitioning import make_partition
from fedloom.data.splits import load_partition, save_partition
from fedloom.errors import UserError
from fedloom.settings.data import DataSettings, PartitionSettings, data_conflicts
from tests.data.made_up import labelled_store

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def deal(store, seed=0, limit=None, notes=None, **keys):
    report = (notes if notes is not None else []).append
    return make_partition(store, PartitionSettings(**keys), seed, limit, report)


def shares(partition):
    return [
        np.concatenate(rows)
        for rows in zip(partition.train, partition.validation, partition.test, strict=True)
    ]


def as_lists(arrays):
    return [rows.tolist() for rows in arrays]


def assert_valid(partition, images, clients, min_samples):
    held = shares(partition)
    assert len(held) == clients
    assert np.array_equal(np.sort(np.concatenate(held)), np.arange(images))
    assert min(map(len, held)) >= min_samples
    assert all(len(rows) and rows.dtype == np.int64 for rows in partition.train + partition.test)


@pytest.mark.parametrize(
    ("class_sizes", "keys"),
    [
        ([6000] * 10, {"clients": 1000, "alpha": 0.1, "min_samples": 40}),
        ([6000] * 10, {"clients": 100, "alpha": 0.0001, "min_samples": 10}),
        ([500, 20, 3], {"clients": 10, "min_samples": 10}),
        ([500, 20, 3], {"clients": 10, "min_samples": 10, "scheme": "pathological"}),
        ([500, 20, 3], {"clients": 52, "min_samples": 10, "scheme": "iid"}),
        ([50, 50], {"clients": 2, "min_samples": 2, "alpha": 1e-300}),
        ([50, 50], {"clients": 10, "min_samples": 10, "alpha": 1e308}),
    ],
)
def test_hard_requests_give_valid_splits(class_sizes, keys):
    partition = deal(labelled_store(class_sizes), **keys)
    assert_valid(partition, sum(class_sizes), keys["clients"], keys["min_samples"])


@quick
@given(
    st.lists(st.integers(0, 60), min_size=2, max_size=6).filter(lambda sizes: sum(sizes) >= 40),
    st.integers(1, 6),
    st.sampled_from([{"scheme": "iid"}, {"alpha": 0.5}, {"alpha": 100}]),
    st.floats(0.01, 0.9),
    st.integers(0, 1000),
)
def test_each_image_goes_to_one_client_and_validation_comes_out_of_train(
    class_sizes, clients, keys, test, seed
):
    store, common = labelled_store(class_sizes), {"clients": clients, "min_samples": 3, "test_fraction": test}
    plain = deal(store, seed, **common, **keys)
    validated = deal(store, seed, validation_fraction=0.09, **common, **keys)
    assert_valid(validated, sum(class_sizes), clients, 3)
    assert all(map(len, validated.validation))
    assert not any(map(len, plain.validation))
    assert as_lists(plain.test) == as_lists(validated.test)


@quick
@given(
    st.lists(st.integers(40, 400), min_size=3, max_size=8),
    st.integers(8, 20),
    st.integers(1, 3),
    st.integers(0, 99),
)
def test_pathological_clients_hold_exactly_their_number_of_classes(class_sizes, clients, held, seed):
    store = labelled_store(class_sizes)
    partition = deal(
        store, seed, scheme="pathological", clients=clients, classes_per_client=held, min_samples=4
    )
    assert_valid(partition, sum(class_sizes), clients, 4)
    assert {len(set(store.labels[rows])) for rows in shares(partition)} == {held}


def test_pathological_pieces_turn_unequal_to_reach_min_samples():
    # Equal halves of the large class would give 70 and 52.
    partition = deal(labelled_store([100, 20, 2]), scheme="pathological", clients=2, min_samples=61)
    assert list(map(len, shares(partition))) == [61, 61]


@quick
@given(st.lists(st.integers(-20, 20), min_size=1, max_size=8), st.integers(0, 60))
def test_fill_lowest_agrees_with_one_unit_at_a_time(levels, amount):
    expected = np.array(levels)
    for _ in range(amount):
        expected[expected.argmin()] += 1
    assert (levels + fill_lowest(np.array(levels), amount)).tolist() == expected.tolist()


def test_alpha_sets_the_skew():
    store = labelled_store([600] * 10)

    def commonest_share(alpha):
        return sum(np.bincount(store.labels[rows]).max() for rows in shares(deal(store, alpha=alpha))) / 6000

    assert commonest_share(0.05) > 0.7
    assert commonest_share(1000) < 0.13


def test_a_client_at_the_mean_size_gets_no_further_class():
    notes = []
    partition = deal(labelled_store([30] * 8), notes=notes, clients=8, alpha=1e-9)
    assert list(map(len, shares(partition))) == [30] * 8
    assert notes == []


def test_the_fewest_samples_move_and_are_counted():
    notes = []
    partition = deal(labelled_store([100, 60]), notes=notes, clients=5, alpha=1e-9, min_samples=20)
    assert sorted(map(len, shares(partition))) == [20, 20, 20, 50, 50]
    assert "moved 60 " in notes[0]


@pytest.mark.parametrize("scheme", ["dirichlet", "pathological", "iid", "natural"])
@pytest.mark.parametrize("limit", [None, 150])
def test_the_source_row_order_has_no_effect(scheme, limit):
    def images(row_order_seed, seed=0):
        store = labelled_store([50] * 4, [25] * 8, row_order_seed)
        partition = deal(store, seed, limit, scheme=scheme, clients=5, validation_fraction=0.1)
        return [
            store.image_digests[rows].tolist()
            for rows in partition.train + partition.validation + partition.test
        ]

    assert images(1) == images(2)
    assert images(1) != images(1, seed=1)


def test_the_limit_is_stratified_and_the_same_for_every_seed():
    store = labelled_store([600, 300, 100, 1])
    first, second = (np.sort(np.concatenate(shares(deal(store, seed, 101, clients=2)))) for seed in (0, 1))
    assert np.bincount(store.labels[first]).tolist() == [60, 30, 10, 1]
    assert np.array_equal(first, second)


def test_split_sizes_follow_the_fractions():
    partition = deal(labelled_store([100, 100]), scheme="iid", clients=2, validation_fraction=0.1)
    assert [len(split[0]) for split in (partition.train, partition.validation, partition.test)] == [
        65,
        10,
        25,
    ]


def test_unseen_clients_are_a_random_choice_moved_to_the_end():
    store = labelled_store([100, 100], [10] * 20)
    everyone = as_lists(deal(store, scheme="natural").test)
    partition = deal(store, scheme="natural", unseen_clients=4)
    assert partition.unseen == 4
    assert sorted(as_lists(partition.test)) == sorted(everyone)
    assert sorted(as_lists(partition.test[-4:])) != sorted(everyone[-4:])


def test_natural_clients_are_the_owners_that_are_large_enough():
    store, notes = labelled_store([40, 35], [30, 3, 20, 12, 10]), []
    partition = deal(store, notes=notes, scheme="natural", clients=None)
    assert [store.owners[rows].tolist() for rows in shares(partition)] == [
        [0] * 30,
        [2] * 20,
        [3] * 12,
        [4] * 10,
    ]
    assert len(deal(store, notes=notes, scheme="natural", clients=2).train) == 2
    assert notes[0].startswith("Took 4 of 5 owners; 1 ")
    assert notes[1].startswith("Took 2 of 5 owners")


@pytest.mark.parametrize(
    ("owner_sizes", "keys", "message"),
    [
        ((), {"clients": 53}, "530 images.* 523"),
        ((), {"scheme": "pathological", "clients": 1}, "cannot cover the 3 classes"),
        ((), {"scheme": "pathological", "classes_per_client": 4}, "at most the 3 classes"),
        ((), {"scheme": "pathological", "classes_per_client": 3}, "too small"),
        ((), {"scheme": "pathological", "classes_per_client": 1}, "min_samples.*smallest class has 3"),
        ((), {"scheme": "natural"}, "needs an owner"),
        ((520, 3), {"scheme": "natural", "clients": 2}, "only 1 of the 2 owners"),
        ((500, 23), {"scheme": "natural", "clients": None, "unseen_clients": 2}, "unseen_clients"),
    ],
)
def test_impossible_requests_are_refused(owner_sizes, keys, message):
    with pytest.raises(UserError, match=message):
        deal(labelled_store([500, 20, 3], owner_sizes), **keys)


@pytest.mark.parametrize(
    ("data", "partition", "key"),
    [
        ({}, {"test_fraction": 0.5, "validation_fraction": 0.5}, "partition.validation_fraction"),
        ({}, {"min_samples": 2, "validation_fraction": 0.1}, "partition.min_samples"),
        ({}, {"unseen_clients": 20}, "partition.unseen_clients"),
        ({}, {"clients": None}, "partition.clients"),
        ({}, {"clients": 180}, "partition.clients"),
        ({"name": "cifar10", "limit": 199}, {}, "partition.clients"),
        ({"name": "cifar10"}, {"scheme": "natural"}, "partition.scheme"),
        ({"name": "cifar100"}, {"scheme": "pathological"}, "partition.classes_per_client"),
        ({"name": "cifar10", "image_size": 64}, {}, "data.image_size"),
        ({"source": "photos"}, {}, "data.source"),
    ],
)
def test_conflicts_show_without_the_data(data, partition, key):
    faults = data_conflicts(DataSettings(**data), PartitionSettings(**partition))
    assert [fault.split(":")[0] for fault in faults] == [key]


def test_requests_at_the_edge_have_no_conflicts():
    assert data_conflicts(DataSettings(), PartitionSettings(clients=179)) == []
    assert (
        data_conflicts(DataSettings(name="femnist"), PartitionSettings(scheme="natural", clients=None)) == []
    )


def test_alpha_zero_is_refused():
    with pytest.raises(ValueError, match="alpha"):
        PartitionSettings(alpha=0)


def test_a_saved_partition_loads_unchanged_and_checks_its_version(tmp_path):
    partition, path = deal(labelled_store([200, 200]), clients=4, unseen_clients=1), tmp_path / "partition"
    save_partition(partition, path)
    loaded = load_partition(path)
    for split in ("train", "validation", "test"):
        assert as_lists(getattr(loaded, split)) == as_lists(getattr(partition, split))
    save_partition(loaded, tmp_path / "again")
    assert loaded.unseen == 1
    assert (tmp_path / "again").read_bytes() == path.read_bytes()

    safetensors.numpy.save_file({"format": np.array([2])}, tmp_path / "newer")
    with pytest.raises(UserError, match="format version 2"):
        load_partition(tmp_path / "newer")
