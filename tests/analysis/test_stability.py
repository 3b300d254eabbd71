import numpy as np
import pytest
import torch

from fedloom.analysis.stability import loss_differences, neighbouring, parameter_distances
from fedloom.federation.state import State
from fedloom.settings.methods import METHODS
from tests import plain
from tests.support import assert_identical, experiment, made_up_data, state_of, trained


@pytest.mark.parametrize(("perturb", "changed"), [("control", 0), ("one_sample", 1), ("every_client", 4)])
def test_neighbours_differ_in_single_samples_taken_from_the_clients_own_tests(perturb, changed):
    _, partition = made_up_data(unseen=1)
    neighbour = neighbouring(perturb, partition.train, partition.test, 4, seed=3)
    replacements = [twin[twin != own] for own, twin in zip(partition.train, neighbour.train, strict=True)]
    assert sorted(map(len, replacements)) == [0] * (5 - changed) + [1] * changed
    assert all(set(new) <= set(test) for new, test in zip(replacements, partition.test, strict=True))
    left_out = np.concatenate(partition.test[:4])[~neighbour.compared.numpy()]
    assert left_out.tolist() == np.concatenate(replacements).tolist()


@pytest.mark.parametrize("method", METHODS)
def test_one_sample_is_invisible_until_it_is_read_and_never_touches_the_main_run(method):
    sections = {"train": {"rounds": 4, "participation": 0.2, "epochs": 1}, "seed": 14}
    run = trained(method, stability={"perturb": "one_sample"}, **sections)
    assert_identical(state_of(run).flat(), state_of(trained(method, **sections)).flat())
    (client,) = [c for c in range(5) if (run.neighbour.train[c] != run.partition.train[c]).any()]
    first = next(number for number in range(1, 5) if client in run.method.sample(number))
    assert first > 1 or method in ("dpfl", "dfedavg")
    moved = [row["parameter_distance"] > 0 for row in run.history]
    assert all(moved[first - 1 :])
    # These read every client's data when they evaluate, and FedSimSup every label at the start.
    if method in ("fedbabu", "perfedavg", "pfedfda"):
        assert all(moved)
    elif method != "fedsimsup":
        assert not any(moved[: first - 1])


def test_with_counted_steps_the_distance_starts_at_the_very_batch():
    train = {"rounds": 12, "participation": 1, "steps": 1, "batch_size": 4}
    run = trained(data=made_up_data((24, 20)), seed=1, train=train, stability={"perturb": "one_sample"})
    (client,) = [c for c in range(2) if (run.neighbour.train[c] != run.partition.train[c]).any()]
    own = run.partition.train[client]
    changed, _ = plain.samples(run, own[own != run.neighbour.train[client]])
    batches = [plain.batches(run, client, number, run.method.whole, 0)[0][0] for number in range(1, 13)]
    read = [bool((batch == changed).flatten(1).all(1).any()) for batch in batches]
    assert read.index(True) > 0
    assert [row["parameter_distance"] > 0 for row in run.history] == np.logical_or.accumulate(read).tolist()


def test_the_twin_is_the_run_that_the_neighbouring_data_would_give():
    run = trained("fedsimsup", stability={"perturb": "every_client"})
    images, partition = made_up_data()
    partition.train[:] = run.neighbour.train
    assert_identical(
        state_of(run, "twin").flat(), state_of(trained("fedsimsup", data=(images, partition))).flat()
    )


def test_distances_by_hand():
    main = State(
        {"u": torch.tensor([3.0]), "statistic": torch.ones(1)}, {"v": torch.tensor([[4.0], [0.0], [7.0]])}
    )
    twin = State({"u": torch.tensor([0.0]), "statistic": torch.zeros(1)}, {"v": torch.zeros(3, 1)})
    assert parameter_distances(main, twin, ["u", "v"], ["v"], members=2) == {
        "parameter_distance": (5 + 3) / 2,
        "parameter_distance_shared": 3,
        "parameter_distance_personal": 2,
        "parameter_distance_relative": 1,
    }
    differences = loss_differences(
        torch.tensor([1.0, 2, 9]), torch.tensor([2.0, 5, 0]), torch.tensor([True, True, False])
    )
    assert differences == {"loss_difference": 2, "loss_difference_max": 3}


def test_consensus_distance_by_hand():
    run = experiment({"name": "dpfl", "topology": "ring"}, data=made_up_data((2, 2)))
    state_of(run).personal["extractor.conv1.bias"][0, 0] += 2
    state_of(run).personal["head.bias"][0] += 5
    assert run.method.measure(state_of(run))["consensus_distance"] == pytest.approx(1)
