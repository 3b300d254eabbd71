"""Models and methods that are written in ordinary ways must train rightly or be refused."""

import pytest
import torch
from torch.nn import functional

from fedloom.errors import UserError
from fedloom.federation.phase import Phase, cross_entropy
from fedloom.planning import plan_study
from fedloom.settings.loading import parse_study
from tests import plain
from tests.support import (
    assert_close,
    assert_identical,
    clients_of,
    experiment,
    made_up_data,
    state_of,
    trained,
)


def model(name):
    return {"name": f"tests.custom_models:{name}"}


@pytest.mark.parametrize("name", ["InPlaceUnderAnotherName", "OptionalArgument"])
def test_what_a_trace_would_get_wrong_runs_as_written(name):
    run = trained("local", model=model(name), train={"rounds": 1, "participation": 1})
    assert not run.networks[0].stackable
    expected = plain.model_of(run, 1)
    plain.train(run, expected, 1, 1, run.method.whole)
    assert_close({key: rows[1] for key, rows in state_of(run).personal.items()}, plain.tensors(expected))


@pytest.mark.parametrize(
    ("name", "layers"), [("HeadDeclaredFirst", {"classifier"}), ("DeepHead", {"head.0", "head.2"})]
)
def test_the_head(name, layers):
    personal = experiment("fedper", model=model(name), start=False).method.personal
    assert {key.rpartition(".")[0] for key in personal} == layers


@pytest.mark.parametrize("name", ["FrozenStatistics", "FrozenStatisticsUnstackable"])
def test_statistics_that_the_model_freezes_stay_frozen(name):
    state = state_of(trained("local", model=model(name))).personal
    assert (state["body.1.running_var"] == 1).all()
    assert (state["body.1.weight"] != 1).any()


def test_dropout_in_a_fixed_part_is_off():
    run = experiment("cpfl", model=model("flat_dropout"))
    clients, expected = clients_of(run, [1]), plain.model_of(run, 1).eval()
    clients.train(run.method.phase(run.method.personal))
    plain.train(run, expected, 1, 1, run.method.personal)
    assert_close({key: rows[0] for key, rows in clients.weights.items()}, plain.tensors(expected))


def test_a_hook_that_a_loss_attaches_acts_once_a_step():
    def hooked(batch):
        batch.weights["head.weight"].register_hook(lambda gradient: gradient / 2)
        return cross_entropy(batch)

    run = experiment("local")
    halved, slower = clients_of(run, [0]), clients_of(run, [0])
    halved.train(Phase(("head.weight",), 3, 0.2, 8, loss=hooked))
    slower.train(Phase(("head.weight",), 3, 0.1, 8))
    assert_close(halved.weights, slower.weights)


def test_an_averaged_loss_is_refused():
    def averaged(batch):
        return functional.cross_entropy(batch.logits.mT, batch.labels)

    run = experiment()
    with pytest.raises(UserError, match="a value for each sample"):
        clients_of(run, [0, 1]).train(run.method.phase(run.method.whole, loss=averaged))


def test_an_anchor_may_have_a_row_for_each_client():
    run = trained("local", train={"participation": 1})
    together, alone = clients_of(run, [0, 3]), clients_of(run, [3])
    for clients in (together, alone):
        clients.train(run.method.phase(run.method.whole, pull=5, anchor=dict(clients.weights)))
    assert_close({key: rows[1:] for key, rows in together.weights.items()}, alone.weights)


def test_an_empty_round_changes_nothing_and_logged_tensors_become_numbers():
    run = experiment()
    run.method.exchange = lambda state, finished: finished.log.update(norm=torch.tensor(2.0))
    assert type(run.advance()["norm"]) is float
    run.method.sample = lambda number: torch.arange(0)
    assert run.advance()["bytes_sent"] == 0
    assert_identical(state_of(run).shared, run.method.initial)


def test_an_upload_that_is_not_the_clients_own_model_is_checked_too():
    exploding = {"model": {"norm": "none"}, "train": {"lr": 1e6, "clip_norm": None}}
    with pytest.raises(UserError, match="round 1: client"):
        experiment({"name": "ditto", "personal_epochs": 0}, **exploding).advance()


def test_unseen_clients_adapt_at_the_full_rate_whatever_the_schedule():
    data = made_up_data(unseen=1)
    runs = [
        experiment("cpfl", data=data, train={"rounds": 200, "lr_schedule": own})
        for own in ("constant", "cosine")
    ]
    assert_identical(*(run.federations["main"].newcomer_models(run.executor, 200)[1].flat() for run in runs))


def test_with_workers_set_the_machines_cores_do_not_matter():
    results = []
    for cores in (1, 6):
        torch.set_num_threads(cores)
        results.append(state_of(trained("fedsimsup")).flat())
    assert_identical(*results)


def test_a_misspelt_personal_layer_is_refused_with_the_plan():
    study = parse_study({"seeds": [0], "runs": {"a": {"method": {"personal": "extractor.conv3"}}}})
    with pytest.raises(UserError, match=r"method\.personal: .* 'extractor\.conv3' .*conv2.* \(run a\)"):
        plan_study(study)
