import gc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fedloom.errors import UserError
from fedloom.federation import memory
from fedloom.federation.batching import counted_blocks, epoch_blocks
from fedloom.federation.checkpoints import load_progress, save_progress
from fedloom.federation.messages import Inbox, Upload
from fedloom.federation.module import FederatedModule, Progress
from fedloom.federation.packing import pack, too_uneven
from fedloom.federation.saved import load_client_model, save_models
from fedloom.federation.schedules import rate_factors
from fedloom.federation.scoring import Scores, score
from fedloom.federation.trainer import make_trainer
from fedloom.settings.methods import METHODS
from fedloom.settings.sections import TrainSettings
from tests.support import (
    assert_close,
    assert_identical,
    experiment,
    made_up_data,
    state_of,
    trained,
    without_timings,
)

quick = settings(max_examples=60, deadline=None, derandomize=True)
sizes_lists = st.lists(st.integers(1, 90), min_size=1, max_size=30)


@pytest.mark.parametrize("method", METHODS)
def test_resume_gives_the_unbroken_runs_bits(method, tmp_path):
    sections = {
        "data": made_up_data(unseen=0, validation=3),
        "stability": {"perturb": "every_client"},
        "train": {"rounds": 3, "epochs": 1, "augment": True, "momentum": 0.5, "select_round": "validation"},
    }
    whole = trained(method, **sections)
    first = experiment(method, **sections)
    first.advance()
    states = {name: federation.state for name, federation in first.federations.items()}
    save_progress(Progress(first.history, states, first.best), tmp_path / "progress")

    module = FederatedModule(experiment(method, start=False, **sections))
    module.resumed = load_progress(tmp_path / "progress")
    make_trainer(whole.settings.compute).fit(module)
    assert without_timings(module.experiment.history) == without_timings(whole.history)
    for name, models in whole.final_models().items():
        assert_identical(module.models[name].flat(), models.flat())


@pytest.mark.parametrize("method", METHODS)
def test_evaluation_and_a_control_twin_change_nothing(method):
    rarely = trained(method, train={"eval_every": 2, "epochs": 1})
    with_twin = trained(method, train={"epochs": 1}, stability={"perturb": "control"})
    assert_identical(state_of(rarely).flat(), state_of(with_twin).flat())
    assert "test_accuracy" not in rarely.history[0]
    assert rarely.history[1]["test_loss"] == with_twin.history[1]["test_loss"]
    assert [(row["parameter_distance"], row["loss_difference_max"]) for row in with_twin.history] == [
        (0, 0)
    ] * 2


@pytest.mark.parametrize("method", METHODS)
def test_saved_models_are_the_ones_that_were_scored(method, tmp_path):
    run = trained(method, data=made_up_data((33, 24, 21, 10, 5, 12, 9), unseen=2), train={"epochs": 1})
    models = run.final_models()
    save_models(tmp_path / "models", run, models)
    losses = []
    for client, rows in enumerate(run.partition.test):
        logits = load_client_model(tmp_path, client)(run.images.pixels[rows] / 255).detach()
        losses.append(
            torch.nn.functional.cross_entropy(
                logits, torch.from_numpy(run.images.labels[rows]), reduction="none"
            )
        )
    assert float(torch.cat(losses[:5]).mean()) == pytest.approx(run.history[-1]["test_loss"], rel=1e-3)
    assert torch.cat(losses[5:]).isfinite().all()
    assert run.rounds_joined()[5:] == [0, 0]


@pytest.mark.parametrize("method", ["fedavg", "dpfl", "fedsimsup", "fedpac"])
def test_unseen_clients_have_no_effect_on_training_and_gain_from_personalizing(method):
    sizes = (33, 24, 21, 10, 5)
    images, partition = made_up_data((*sizes, 60), unseen=1)
    first = trained(method, data=(images, partition), train={"rounds": 1})
    partition.train[5] = partition.train[0]
    second = trained(method, data=(images, partition), train={"rounds": 1})
    assert without_timings(first.history) == without_timings(second.history)

    before, after = (
        second.final_models()[name].restricted(torch.tensor([5]))
        for name in ("unseen_before", "unseen_after")
    )
    for state in (before, after):
        state.owners = {}  # the one row is now client 0's, whose training data it saw
    own = [partition.train[0]]
    assert score(second.executor, after, own).loss < score(second.executor, before, own).loss


@pytest.mark.parametrize("model", ["with_dropout", "FunctionalDropout"])
def test_dropout_is_repeatable_and_active(model):
    sections = {"model": {"name": f"tests.custom_models:{model}"}, "stability": {"perturb": "control"}}
    first = trained(**sections)
    torch.manual_seed(99)
    second = trained(**sections)
    assert not first.networks[0].stackable
    assert_identical(state_of(first).flat(), state_of(second).flat())
    assert first.history[-1]["parameter_distance"] == 0
    again = score(first.executor, state_of(first), first.partition.test)
    assert again.loss == first.history[-1]["test_loss"]


def test_augmentation_does_not_depend_on_the_stack():
    wide, narrow = (
        trained(train={"augment": True, "rounds": 1}, compute=own) for own in ({"workers": 1}, {"stack": 1})
    )
    assert_close(state_of(wide).shared, state_of(narrow).shared)
    assert (
        wide.history[0]["test_loss"]
        != trained(train={"rounds": 1}, compute={"workers": 1}).history[0]["test_loss"]
    )


def test_bfloat16_reaches_the_workers_and_stays_near_float32():
    modules = [
        FederatedModule(experiment(start=False, compute={"precision": p})) for p in ("32", "bf16-mixed")
    ]
    for module in modules:
        make_trainer(module.experiment.settings.compute).fit(module)
    full, mixed = (module.models["main"].shared["head.weight"] for module in modules)
    assert mixed.dtype == torch.float32
    assert 1e-5 < (full - mixed).abs().max() < 0.02


@pytest.mark.parametrize("method", ["fedavg", "dpfl", "fedsimsup", "pfedfda", "fedpac", "fedproto", "fedas"])
def test_divergence_stops_before_it_reaches_anyone(method):
    run = experiment(method, model={"norm": "none"}, train={"lr": 1e6, "clip_norm": None, "epochs": 5})
    with pytest.raises(UserError, match=r"round 1: client \d has non-finite"):
        run.advance()
    assert_identical(state_of(run).flat(), run.method.initial_state().flat())


def test_mean_weights_running_statistics_by_size():
    inbox = Inbox()
    for client, (size, value) in enumerate([(10, 0.0), (30, 4.0)]):
        inbox.add(
            torch.tensor([client]), Upload({"running_mean": torch.tensor([[value]])}, torch.tensor([size]))
        )
    assert inbox.as_round(1).mean["running_mean"].item() == 3


def test_pooled_and_by_client_accuracy():
    correct = torch.tensor([True] * 9 + [False] + [True] * 45 + [False] * 45)
    scores = Scores(torch.zeros(100), correct, [10, 90])
    assert (scores.accuracy, scores.accuracy_by_client) == pytest.approx((0.54, 0.70))


@pytest.mark.parametrize(("rule", "kept"), [("last", 5), ("validation", 2)])
def test_test_data_never_picks_the_round(rule, kept):
    run = experiment(data=made_up_data(validation=3), train={"rounds": 5, "select_round": rule})
    scores = {1: (0.1, 0.1), 2: (0.9, 0.2), 3: (0.5, 0.3), 4: (0.9, 0.9), 5: (0.6, 0.5)}
    run.measure = lambda number, _: dict(
        zip(("validation_accuracy", "test_accuracy"), scores[number], strict=True)
    )
    states = {}
    for number in scores:
        run.advance()
        states[number] = state_of(run).copy()
    assert run.selected_round == kept
    assert_identical(run.final_models()["main"].flat(), states[kept].flat())


def test_memory_estimate_follows_the_personal_state(monkeypatch):
    data = made_up_data((2,) * 500)
    monkeypatch.setattr(memory, "available_bytes", lambda: 8 * 2**30)
    heads = experiment("cpfl", data=data, model={"name": "resnet18"}, start=False)
    assert memory.state_bytes(heads) < 2**26
    memory.require_memory(heads)
    with pytest.raises(UserError, match=r"about 33\.\d GiB .* 500 clients, and 8\.0 GiB"):
        memory.require_memory(experiment("local", data=data, model={"name": "resnet18"}, start=False))


@pytest.mark.parametrize(
    ("schedule", "number", "factor"),
    [
        ("cosine", 1, 1),
        ("cosine", 3, 0.5),
        ("exponential", 3, 0.81),
        ("inverse", 3, 1 / 13),
        ("horizon", 2, 0.1),
    ],
)
def test_schedules(schedule, number, factor):
    train = TrainSettings(rounds=4, lr_schedule=schedule, lr_decay=0.9)
    assert rate_factors(train, number, np.array([2]), np.array([5])) == pytest.approx([factor])


@given(sizes_lists, st.integers(1, 40))
@quick
def test_an_epoch_reads_every_sample_once_in_order(sizes, batch_size):
    sizes = np.array(sorted(sizes, reverse=True))

    def order(client, epoch):
        return np.random.default_rng([client, epoch]).permutation(sizes[client])

    blocks = epoch_blocks(sizes, batch_size, 0, order)
    counted = counted_blocks(sizes, batch_size, len(blocks), order)
    for client, size in enumerate(sizes):
        own = [
            block.samples[client, : block.counts[client]] for block in blocks if client < len(block.counts)
        ]
        assert np.concatenate(own).tolist() == order(client, 0).tolist()
        assert min(map(len, own)) > 1 or 1 in (size, batch_size)
        for batch, block in zip(own, counted, strict=False):
            assert block.samples[client, : block.counts[client]].tolist() == batch.tolist()


@given(sizes_lists, st.integers(1, 5), st.integers(1, 8))
@quick
def test_packing_places_every_client_once(sizes, workers, width):
    kinds = [size % 2 for size in sizes]
    stacks = [stack for lane in pack(sizes, kinds, workers, width) for stack in lane]
    assert sorted(member for stack in stacks for member in stack) == list(range(len(sizes)))
    for stack in stacks:
        assert 1 <= len(stack) <= width
        assert len({kinds[member] for member in stack}) == 1
        assert [sizes[member] for member in stack] == sorted(
            (sizes[member] for member in stack), reverse=True
        )


def test_memory_is_flat_over_a_rounds_clients_and_over_rounds():
    run = experiment(
        "cpfl",
        data=made_up_data((2,) * 60),
        train={"participation": 1, "epochs": 1},
        compute={"workers": 1, "stack": 1},
    )
    update, held = run.method.local_update, []

    def watched(clients):
        if int(clients.ids) in (1, 59):
            storages = (value.untyped_storage() for value in gc.get_objects() if type(value) is torch.Tensor)
            held.append(sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values()))
        return update(clients)

    run.method.local_update = watched
    gc.collect()
    run.advance()
    run.advance()
    assert len(held) == 4
    assert max(held) - min(held) < 2 * 250_000  # two models; sixty were trained


@pytest.mark.parametrize(
    ("sizes", "uneven"), [([100, 90, 50, 45], False), ([100, 10, 10, 10], True), ([7], False)]
)
def test_a_large_model_takes_all_threads_only_where_workers_would_idle(sizes, uneven):
    lanes = [lane for lane in pack(sizes, [0] * len(sizes), 2, 1) if lane]
    assert too_uneven(lanes, sizes) == uneven
