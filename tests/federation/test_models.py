import itertools

import pytest
import torch

from fedloom.errors import UserError
from fedloom.federation import executor, inference
from fedloom.models.factory import build_model
from fedloom.models.parts import part_of
from tests import plain
from tests.support import assert_close, clients_of, experiment, made_up_data

CIFAR = made_up_data((2,))[0].info


@pytest.mark.parametrize(
    ("name", "norm", "count"),
    # The published sizes for ten classes, less six rows of the head.
    [
        ("lenet5", "none", 62_006 - 6 * 85),
        ("resnet18", "batch", 11_173_962 - 6 * 513),
        ("vgg11", "batch", 9_231_114 - 6 * 513),
    ],
)
def test_parameter_counts(name, norm, count):
    assert sum(parameter.numel() for parameter in build_model(name, norm, CIFAR).parameters()) == count


@pytest.mark.parametrize(
    ("name", "norm", "channels", "side"),
    [
        (name, norm, *shape)
        for name in ("lenet5", "resnet18", "vgg11")
        for norm, shape in zip(("batch", "group", "none"), [(1, 32), (3, 64), (3, 40)], strict=True)
    ],
)
def test_every_model_fits_every_shape(name, norm, channels, side):
    model = build_model(name, norm, made_up_data((2,), side=side, channels=channels)[0].info)
    assert model(torch.zeros(1, channels, side, side)).shape == (1, 4)
    assert any("Norm" in type(layer).__name__ for layer in model.modules()) == (norm != "none")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("tests.custom_models:wrong_classes", r"logits of shape \[images, 4\]"),
        ("tests.custom_models:absent", "cannot import tests.custom_models:absent"),
        ("torch.nn:ReLU", "must take channels, size, classes and norm"),
    ],
)
def test_unusable_models_are_refused(name, message):
    with pytest.raises(UserError, match=message):
        build_model(name, "none", CIFAR)


def test_an_unknown_personal_layer_is_refused_with_the_known_ones():
    with pytest.raises(UserError, match=r"no weights in 'conv'.*extractor\.conv1"):
        part_of(build_model("lenet5", "none", CIFAR), ["conv"])


def test_negative_normalisation_scales_pool_like_the_ordinary_module():

    for norm in ("batch", "group"):
        run = experiment(model={"norm": norm})
        run.federations["main"].state.shared["extractor.norm1.weight"][::2] = -0.7
        model = plain.model_of(run, 0, run.federations["main"].state.shared)
        clients = clients_of(run, [0, 2])
        clients.train(run.method.phase(run.method.whole))
        plain.train(run, model, 0, 1, run.method.whole)
        assert_close({name: rows[0] for name, rows in clients.weights.items()}, plain.tensors(model))
        torch.testing.assert_close(
            clients.features().of_member(0).values, plain.features(run, model, 0)[0], atol=1e-3, rtol=1e-3
        )


@pytest.mark.parametrize(
    ("method", "augment"),
    list(itertools.product(["fedrep", "fedsimsup", "fedprox", "perfedavg"], [False, True])),
)
def test_phases_run_on_another_device_without_reading_from_it(method, augment, monkeypatch):
    """Tensors on the meta device have no values, so any wait for a GPU's result fails here."""
    for table in (executor.STACK_FLOATS, executor.WIDEST, inference.PASS_FLOATS):
        monkeypatch.setitem(table, "meta", table["cuda"])
    run = experiment(method, train={"augment": augment, "momentum": 0.5, "epochs": 1}, start=False)
    run.start(torch.device("meta"))
    clients = clients_of(run, [2, 3, 4])
    for phase in run.method.phases(clients):
        clients.train(phase)
    assert {rows.device.type for rows in clients.weights.values()} == {"meta"}
