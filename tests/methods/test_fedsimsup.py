import pytest
import torch

from fedloom.federation.messages import Round
from fedloom.methods.fading import mixing_fade
from tests import plain
from tests.support import assert_close, experiment, made_up_data, state_of, trained

SUPERVISORS = ["lenet5_small", "tests.custom_models:Functional", "none"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"similarity": False},
        {"architecture": "serial"},
        {"supervisor": "none"},
        {"supervisor": SUPERVISORS},
        {"C": 0.25, "gamma": 1},
    ],
    ids=str,
)
def test_against_a_plain_loop(settings):
    run = trained({"name": "fedsimsup", **settings}, train={"clip_norm": 1, "lr": 0.02})
    models = [plain.model_of(run, client) for client in range(5)]
    sizes = [len(own) for own in run.partition.train]
    histograms = [
        torch.bincount(plain.samples(run, own)[1], minlength=4).float() for own in run.partition.train
    ]
    for number in (1, 2):
        sampled = run.method.sample(number).tolist()
        for client in sampled:
            plain.train(run, models[client], client, number, run.method.personal, epochs=2)
            plain.train(run, models[client], client, number, run.method.shared)
        total = sum(sizes[client] for client in sampled)
        for client in set(range(5)) - set(sampled):
            weights = [float(torch.cosine_similarity(histograms[client], histograms[j], 0)) for j in sampled]
            blend = plain.mean(
                [models[j] for j in sampled],
                run.method.shared,
                weights if settings.get("similarity", True) else [1] * 3,
            )
            amount = total / (total + 3 * sizes[client]) * (0.25 if "C" in settings and number == 2 else 1)
            for name, value in blend.items():
                plain.tensors(models[client])[name].lerp_(value, amount)
    for client, model in enumerate(models):
        ours = state_of(run).weights_of(torch.tensor([client]))
        assert_close({name: rows[0] for name, rows in ours.items()}, plain.tensors(model))


def test_mixing_by_hand():
    run = experiment("fedsimsup", data=made_up_data((10, 30, 20, 8)))
    run.method.setup.label_counts[:] = torch.tensor(
        [[10, 0, 0, 0], [18, 24, 0, 0], [20, 0, 0, 0], [0, 0, 8, 0]]
    )
    rows = state_of(run).personal["inter.head.bias"]
    rows[:] = torch.tensor([8.0, 16.0, 1.0, 5.0])[:, None]
    run.method.exchange(state_of(run), Round(1, torch.tensor([0, 1]), {}, {}, 0))
    # Client 2: cosines 1 and 0.6 blend to 11, and a = 40 / (40 + 2 x 20). Client 3 shares no class.
    assert rows[:, 0].tolist() == pytest.approx([8, 16, 6, 5])


def test_fading():
    threshold = 40 * 1000 ** (3 / 7)
    assert threshold == pytest.approx(772.3, abs=0.1)
    assert mixing_fade(772, 1000, 40, 3 / 7) == 1
    assert mixing_fade(999, 1000, 40, 3 / 7) == pytest.approx((threshold / 999) ** 2)
    assert mixing_fade(0, 1000, 0, 3 / 7) == 0


@pytest.mark.parametrize("architecture", ["parallel", "serial"])
def test_the_supervisor_has_about_a_sixth_of_the_parameters(architecture):
    (model,) = experiment({"name": "fedsimsup", "architecture": architecture}, start=False).method.models
    inter, supervisor = (
        sum(p.numel() for p in part.parameters()) for part in (model.inter, model.supervisor)
    )
    assert 1 / 7 < supervisor / inter < 1 / 5


def test_a_supervisor_takes_memory_only_for_its_own_clients():
    state = state_of(experiment({"name": "fedsimsup", "supervisor": SUPERVISORS}))
    assert state.holders("supervisor.1.fc.bias").tolist() == [1, 4]
    assert len(state.personal["supervisor.1.fc.bias"]) == 2
