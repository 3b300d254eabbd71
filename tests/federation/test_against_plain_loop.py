"""The stacked path against one client at a time: uneven clients, short last batches, clipping."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from tests import plain
from tests.support import assert_close, client_weights, experiment, made_up_data, state_of, trained


def plain_fedavg(run, rounds):
    weights = {}
    for number in range(1, rounds + 1):
        sampled = run.method.sample(number).tolist()
        models = [plain.model_of(run, client, weights) for client in sampled]
        for client, model in zip(sampled, models, strict=True):
            plain.train(run, model, client, number, run.method.whole, steps=run.settings.train.steps)
        weights = plain.mean(models, run.method.whole, [len(run.partition.train[c]) for c in sampled])
    return weights


@pytest.mark.parametrize("norm", ["batch", "group", "none"])
@pytest.mark.parametrize("compute", [{"workers": 1}, {"workers": 2}, {"stack": 1}])
def test_fedavg_round(norm, compute):
    train = {"rounds": 1, "participation": 1, "clip_norm": 0.5}
    run = trained(model={"norm": norm}, train=train, compute=compute)
    assert_close(state_of(run).shared, plain_fedavg(run, 1))


@pytest.mark.parametrize(
    "train",
    [
        {"clip_norm": None, "lr": 0.01},
        {"momentum": 0.9, "weight_decay": 0.05, "clip_norm": 1, "lr": 0.01},
        {"lr_schedule": "inverse"},
        {"lr_schedule": "horizon"},
        {"steps": 7, "lr_schedule": "inverse"},
        {"batch_size": 1, "epochs": 1, "lr": 0.001},
        {"batch_size": 1000},
    ],
    ids=str,
)
def test_optimizer_settings(train):
    run = trained(train=train, compute={"workers": 1})
    assert_close(state_of(run).shared, plain_fedavg(run, 2))


def test_clipping_binds_in_these_tests():
    clipped, free = (trained(train={"rounds": 1, "clip_norm": norm}) for norm in (0.5, None))
    assert (state_of(clipped).shared["head.weight"] - state_of(free).shared["head.weight"]).abs().max() > 1e-3


@given(st.lists(st.integers(2, 40), min_size=1, max_size=6), st.integers(2, 17), st.integers(1, 3))
@settings(max_examples=15, deadline=None, derandomize=True)
def test_any_sizes(sizes, batch_size, workers):
    train = {"rounds": 1, "participation": 1, "epochs": 1, "batch_size": batch_size, "lr": 0.01}
    run = trained(data=made_up_data(sizes), train=train, compute={"workers": workers})
    assert_close(state_of(run).shared, plain_fedavg(run, 1))


@pytest.mark.parametrize(
    ("model", "stackable"),
    [("Functional", True), ("perceptron", True), ("down_to_one_pixel", True), ("Concatenating", False)],
)
def test_users_models(model, stackable):
    train = {"rounds": 1, "participation": 1, "batch_size": 32, "lr": 0.01}
    run = trained(model={"name": f"tests.custom_models:{model}"}, train=train, compute={"workers": 1})
    assert run.networks[0].stackable == stackable
    assert_close(state_of(run).shared, plain_fedavg(run, 1))


@pytest.mark.parametrize(
    ("model", "norm"), [("resnet18", "group"), ("resnet18", "batch"), ("vgg11", "batch")]
)
def test_large_models_stacked(model, norm):
    train = {"rounds": 1, "participation": 1, "epochs": 1, "lr": 0.01}
    compute = {"workers": 1, "stack": 2}
    run = trained(
        data=made_up_data((4, 3)), model={"name": model, "norm": norm}, train=train, compute=compute
    )
    assert run.networks[0].stackable
    assert_close(state_of(run).shared, plain_fedavg(run, 1), 5e-4)


@pytest.mark.parametrize("personal", ["head", "extractor", ["extractor.conv1", "extractor.linear2"]], ids=str)
def test_cpfl_follows_algorithm_1(personal):
    run = trained({"name": "cpfl", "personal": personal, "personal_lr": 0.02}, train={"clip_norm": 1})
    models = [plain.model_of(run, client) for client in range(run.members)]
    for number in (1, 2):
        sampled = run.method.sample(number).tolist()
        for client in sampled:
            plain.train(run, models[client], client, number, run.method.personal, epochs=1, lr=0.02)
            plain.train(run, models[client], client, number, run.method.shared)
        shared = plain.mean([models[client] for client in sampled], run.method.shared, [1] * len(sampled))
        for model in models:
            model.load_state_dict(shared, strict=False)
    for client, model in enumerate(models):
        assert_close({name: rows[client] for name, rows in client_weights(run).items()}, plain.tensors(model))


def test_history_scores_every_sample_of_every_client():
    run = trained("fedper", data=made_up_data((150, 70, 33, 5), validation=3))
    for split, name in (
        (run.partition.test, "test"),
        (run.partition.train, "train"),
        (run.partition.validation, "validation"),
    ):
        losses, hits = [], []
        for client, rows in enumerate(split):
            model = plain.model_of(run, client, {k: v[client] for k, v in client_weights(run).items()}).eval()
            images, labels = plain.samples(run, rows)
            losses.append(functional.cross_entropy(model(images), labels, reduction="none").detach())
            hits.append((model(images).argmax(1) == labels).float())
        assert run.history[-1][f"{name}_loss"] == pytest.approx(float(torch.cat(losses).mean()), rel=1e-4)
        assert run.history[-1][f"{name}_accuracy"] == pytest.approx(float(torch.cat(hits).mean()))


def test_augmentation_is_a_crop_of_the_padded_image_then_a_flip():
    images = experiment(start=False).images
    rows, draws = torch.tensor([[3, 5]]), torch.tensor([[[4, 4, 0], [1, 7, 1]]])
    plain_pixels = functional.pad(images.pixels[5], [4] * 4).flip(-1)[:, 1:33, 7:39]
    mean, std = (torch.tensor(values)[:, None, None] for values in (images.info.mean, images.info.std))
    augmented = images.stacked(rows, draws)
    torch.testing.assert_close(augmented[0], images.stacked(rows)[0])
    torch.testing.assert_close(augmented[1], (plain_pixels / 255 - mean) / std)
