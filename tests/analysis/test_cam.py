import gc

import numpy as np
import pytest
import torch
from torch import nn

from fedloom.analysis.cam import Maps, class_maps
from fedloom.analysis.cam_merit import hottest, merits, overlap, spread
from fedloom.federation.saved import ClientModel
from tests.support import assert_identical, experiment, made_up_data

IMAGES, LABELS = torch.rand(3, 3, 32, 32, generator=torch.Generator().manual_seed(0)), torch.tensor([0, 1, 2])


def model_of(method="fedavg", name="lenet5", norm="batch", side=32):
    run = experiment(
        method, data=made_up_data((2,), side=side), model={"name": name, "norm": norm}, start=False
    )
    return ClientModel(run.method.models[0], run.images.info).eval()


def red_detector():
    network = nn.Sequential(
        nn.Conv2d(3, 1, 1, bias=False),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(1, 2, bias=False),
    )
    network[0].weight.data = torch.tensor([1.0, 0, 0]).view(1, 3, 1, 1)
    network[4].weight.data = torch.tensor([[16 / 2.5], [0.0]])
    images = torch.zeros(1, 3, 32, 32)
    images[0, 0, 4:12, 4:12] = 1
    return ClientModel(network, made_up_data((2,))[0].info), images


def test_the_map_and_figures_of_a_detector_of_red():
    model, images = red_detector()
    maps = class_maps(model, images, torch.tensor([0]))
    assert maps["model"].heat[0] == pytest.approx(images[0, 0].numpy(), abs=1e-5)
    figures = {
        name: own.item() for name, own in merits(model, images, torch.tensor([0]), maps, 1 / 16).items()
    }
    # The logit is 1 with the square and 0 without it.
    fall = 1 / (1 + np.exp(-1)) - 0.5
    expected = {
        "blank_share": 0,
        "spread": 1 / 16,
        "regions": 1,
        "confidence_fall": fall,
        "confidence_fall_control": 0,
    }
    assert figures == pytest.approx(expected, abs=1e-5)


def test_a_blank_map_is_counted_and_not_scored():
    model, images = red_detector()
    figures = merits(model, images, torch.tensor([1]), {"model": Maps("", np.zeros((1, 32, 32)))}, 0.2)
    assert (figures["blank_share"].tolist(), len(figures["spread"]), len(figures["confidence_fall"])) == (
        [True],
        0,
        0,
    )


def test_spread_and_overlap_by_hand():
    heat = np.array([[[1.0, 1], [1, 1]], [[1, 0.0], [0, 0]]])
    assert spread(heat) == pytest.approx([1, 0.25])
    first, second = hottest(np.array([[[4.0, 3], [2, 1]]]), 0.5), hottest(np.array([[[4.0, 1], [3, 2]]]), 0.5)
    assert overlap(first, second) == pytest.approx([1 / 3])


def test_frozen_weights_and_inference_mode_give_the_same_maps_and_leave_the_model():
    model = model_of("fedsimsup")
    before = {name: value.clone() for name, value in model.state_dict().items()}
    expected = class_maps(model, IMAGES, LABELS)
    assert all(parameter.grad is None and parameter.requires_grad for parameter in model.parameters())
    with torch.inference_mode():
        found = class_maps(model.requires_grad_(False), IMAGES.clone(), LABELS)
    assert {title: own.layer for title, own in found.items()} == {
        "inter-learning model": "inter.extractor.relu2",
        "supervisor": "supervisor.0.extractor.relu2",
    }
    for title, own in found.items():
        assert own.heat.max() > 0.99
        assert (own.heat == expected[title].heat).all()
    assert_identical(dict(model.state_dict()), before)


def test_a_hundred_clients_leave_no_tensors_behind():
    model = model_of()

    def live_tensors():
        gc.collect()
        return sum(type(value) in (torch.Tensor, nn.Parameter) for value in gc.get_objects())

    class_maps(model, IMAGES, LABELS)
    before = live_tensors()
    for _ in range(100):
        class_maps(model, IMAGES, LABELS)
    assert live_tensors() == before


@pytest.mark.parametrize(
    ("name", "norm", "side", "layer"),
    [
        ("tests.custom_models:down_to_one_pixel", "none", 32, "1"),
        ("resnet18", "none", 32, "extractor.layer4"),
        ("vgg11", "group", 64, "extractor.27"),
    ],
)
def test_the_last_layer_with_spatial_size_is_used(name, norm, side, layer):
    maps = class_maps(model_of(name=name, norm=norm, side=side), torch.rand(1, 3, side, side), LABELS[:1])[
        "model"
    ]
    assert (maps.layer, maps.heat.shape) == (layer, (1, side, side))
    assert np.isfinite(maps.heat).all()


def test_a_model_without_convolutions_has_no_maps():
    assert class_maps(model_of(name="tests.custom_models:perceptron"), IMAGES, LABELS) == {}


def test_the_map_of_an_unpadded_convolution_lies_over_what_it_saw():
    model, images = red_detector()
    model.network[0] = nn.Conv2d(3, 1, 7, bias=False)
    model.network[0].weight.data.zero_()[0, 0, 3, 3] = 1
    heat = class_maps(model, images, torch.tensor([0]))["model"].heat
    assert heat[0] == pytest.approx(images[0, 0].numpy(), abs=1e-5)
