"""Settings under which one method must become another."""

import pytest
import torch

from fedloom.federation.state import State
from tests import plain
from tests.support import (
    assert_close,
    assert_identical,
    client_weights,
    experiment,
    made_up_data,
    state_of,
    trained,
)

EVERYONE = {"participation": 1}
ALL_PERSONAL = {"personal": "all", "personal_epochs": 2}

IDENTICAL = {
    "cpfl without v is fedavg": (
        {"name": "cpfl", "personal": []},
        {"name": "fedavg", "weighting": "uniform"},
        {},
    ),
    "cpfl without u is local": ({"name": "cpfl", **ALL_PERSONAL}, "local", {}),
    "dpfl without v is dfedavg": (
        {"name": "dpfl", "personal": [], "topology": "ring"},
        {"name": "dfedavg", "topology": "ring"},
        {},
    ),
    "dpfl without u is local": ({"name": "dpfl", **ALL_PERSONAL}, "local", EVERYONE),
    "dfedavg without edges is local": ({"name": "dfedavg", "topology": "disconnected"}, "local", EVERYONE),
    "fedprox without pull": ({"name": "fedprox", "mu": 0}, "fedavg", {}),
    "fedprox with one step": ({"name": "fedprox", "mu": 5}, "fedavg", {"steps": 1}),
    "fedper without v": ({"name": "fedper", "personal": []}, "fedavg", {}),
    "fedper without u": ({"name": "fedper", "personal": "all"}, "local", {}),
    "fedrep is fedalt": ("fedrep", {"name": "cpfl", "personal_epochs": 2, "weighting": "size"}, {}),
    "fedrep without head epochs is fedbabu": ({"name": "fedrep", "personal_epochs": 0}, "fedbabu", {}),
    "lgfedavg is fedsim": ("lgfedavg", {"name": "fedper", "personal": "extractor"}, {}),
    "lgfedavg sharing all": ({"name": "lgfedavg", "personal": []}, "fedavg", {}),
    "lgfedavg sharing nothing": ({"name": "lgfedavg", "personal": "all"}, "local", {}),
    "fedbn is fedsim": ("fedbn", {"name": "fedper", "personal": "norm"}, {}),
    "ditto without pull is local": ({"name": "ditto", "pull": 0}, "local", {}),
    "fedproto without alignment": ({"name": "fedproto", "alignment": 0}, "local", {}),
    "fedproto in round 1": ("fedproto", "local", {"rounds": 1}),
    "fedpac without its two ideas": (
        {"name": "fedpac", "alignment": 0, "combine_heads": False, "personal_lr": None},
        {"name": "fedrep", "personal_epochs": 1},
        {},
    ),
}


@pytest.mark.parametrize("identity", IDENTICAL)
@pytest.mark.parametrize("stack", [1, None])
def test_identical_bit_for_bit(identity, stack):
    *methods, train = IDENTICAL[identity]
    first, second = (trained(method, train=train, compute={"stack": stack}) for method in methods)
    assert_identical(client_weights(first), client_weights(second))
    assert (
        client_weights(first)["extractor.conv1.weight"] != first.method.initial["extractor.conv1.weight"]
    ).any()


def test_dpfl_on_the_full_graph_is_cpfl_with_everyone():
    gossip, server = trained({"name": "dpfl", "topology": "full"}), trained("cpfl", train=EVERYONE)
    assert_close(client_weights(gossip), client_weights(server))
    assert gossip.history[-1]["consensus_distance"] < 1e-9


def test_dfedavg_on_the_full_graph_is_fedavg_with_equal_clients():
    data = made_up_data((16, 16, 16))
    gossip = trained({"name": "dfedavg", "topology": "full"}, data=data)
    server = trained("fedavg", data=data, train=EVERYONE)
    assert_close(client_weights(gossip), client_weights(server))
    assert gossip.history[-1]["test_accuracy_of_mean_model"] == server.history[-1]["test_accuracy"]


def test_dfedavgm_is_momentum_sgd():
    own = trained({"name": "dfedavg", "momentum": 0.9, "topology": "disconnected"})
    assert_identical(
        client_weights(own), client_weights(trained("local", train=EVERYONE | {"momentum": 0.9}))
    )


@pytest.mark.parametrize(("topology", "clients"), [("ring", 6), ("ring", 60), ("random", 6), ("grid", 6)])
def test_gossip_keeps_the_mean_and_shrinks_the_gap(topology, clients):
    run = experiment(
        {"name": "dpfl", "topology": topology},
        data=made_up_data((2,) * clients),
        model={"norm": "none"},
        train={"lr": 0},
    )
    state = state_of(run)
    for rows in state.personal.values():
        rows.normal_(generator=torch.Generator().manual_seed(0)).mul_(0.1)
    before = state.copy()
    run.advance()
    assert_close(run.method.mean_shared(state), run.method.mean_shared(before))
    assert run.method.measure(state)["consensus_distance"] < run.method.measure(before)["consensus_distance"]
    assert torch.equal(state.personal["head.weight"], before.personal["head.weight"])
    if topology == "ring":
        rows = before.personal["extractor.conv1.bias"]
        torch.testing.assert_close(
            state.personal["extractor.conv1.bias"], (rows.roll(1, 0) + rows + rows.roll(-1, 0)) / 3
        )


def test_one_full_batch_step_of_fedavg_is_a_step_on_the_pooled_data():
    train = EVERYONE | {"rounds": 1, "epochs": 1, "batch_size": 100, "clip_norm": None}
    run = trained(model={"norm": "none"}, train=train)
    model = plain.model_of(run, 0)
    plain.cross_entropy(
        model, *plain.samples(run, [row for own in run.partition.train for row in own])
    ).backward()
    assert_close(
        state_of(run).shared, {name: (p - 0.05 * p.grad).detach() for name, p in model.named_parameters()}
    )


def test_fedavg_at_rate_0_stands_still():
    run = trained(model={"norm": "none"}, train={"lr": 0})
    assert_close(state_of(run).shared, run.method.initial, 1e-6)


def test_fedavg_with_one_client_is_local():
    first, second = (trained(method, data=made_up_data((20,))) for method in ("fedavg", "local"))
    assert_close(client_weights(first), client_weights(second))


def test_local_clients_are_independent_and_silent():
    first = trained("local", train=EVERYONE)
    images, partition = made_up_data()
    images.pixels[partition.train[2]] = 0
    second = trained("local", data=(images, partition), train=EVERYONE)
    same = [
        torch.equal(*pair)
        for pair in zip(*(client_weights(run)["head.weight"] for run in (first, second)), strict=True)
    ]
    assert same == [True, True, False, True, True]
    assert [row["bytes_sent"] for row in first.history] == [0, 0]


@pytest.mark.parametrize("pull", [0, 3])
def test_dittos_global_model_is_fedavgs(pull):
    assert_identical(
        state_of(trained({"name": "ditto", "pull": pull})).shared, state_of(trained("fedavg")).shared
    )


def test_fedas_without_alignment_and_fisher_weights_is_fedper():
    state = state_of(own := trained({"name": "fedas", "alignment_epochs": 0, "weighting": "size"}))
    fedper = trained("fedper")
    heads = {name: state.personal[name] for name in own.method.personal}
    assert_identical(State(state.shared, heads).flat(), state_of(fedper).flat())
    assert own.history[-1]["test_accuracy_with_shared_extractor"] == fedper.history[-1]["test_accuracy"]


def test_bytes_follow_the_messages():
    whole = 4 * (456 + 2416 + 48120 + 10164 + 340)  # LeNet-5 for four classes, without normalisation
    body = whole - 4 * 340
    expected = {  # three of five clients are sampled
        "fedavg": (6 * whole, 6 * whole),
        "cpfl": (6 * body, 6 * body),
        "fedbabu": (6 * body, 6 * body),
        "ditto": (6 * whole, 6 * whole),
        "dpfl": (5 * 4 * body, 2 * 4 * body),
        "fedsimsup": (5 * whole, 5 * whole),
    }
    for method, sent in expected.items():
        row = experiment(method, model={"norm": "none"}).advance()
        assert (row["bytes_sent"], row["busiest_node_bytes"]) == sent, method
