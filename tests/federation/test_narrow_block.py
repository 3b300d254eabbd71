"""The compiled block against torch's own layers, one client at a time and in double precision."""

import copy
import os
import subprocess
import sys

import numba
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch import nn

from fedloom.errors import UserError
from fedloom.federation.compiled.lanes import entry_point
from fedloom.federation.layers import Pass
from fedloom.federation.narrow_block import NarrowBlock
from fedloom.federation.network import Network
from fedloom.models.lenet5 import lenet5
from fedloom.models.parts import tensors_of
from tests.support import made_up_data

NORMS = {
    "none": lambda channels: nn.Identity(),
    "batch": nn.BatchNorm2d,
    "fixed batch": lambda channels: nn.BatchNorm2d(channels).eval(),
    "one group": lambda channels: nn.GroupNorm(1, channels),
    "instance": lambda channels: nn.GroupNorm(channels, channels),
}


def make_block(inputs, outputs, side, padding, norm, bias=True):
    layers = nn.Conv2d(inputs, outputs, side, padding=padding, bias=bias), NORMS[norm](outputs)
    block = nn.Sequential(*layers, nn.ReLU(), nn.MaxPool2d(2))
    with torch.no_grad():
        for name, tensor in tensors_of(block[1]).items():  # gains of both signs
            tensor.uniform_(0.5 if name == "running_var" else -1, 1)
    return block


def run_compiled(blocks, maps, counts):
    """`maps` is [clients, samples, ...], and so is the output."""
    first = blocks[0]
    weights = {name: torch.stack([tensors_of(own)[name] for own in blocks]) for name in tensors_of(first)}
    weights = {name: rows.detach().requires_grad_("running" not in name) for name, rows in weights.items()}
    share = (torch.arange(maps.shape[1]) < torch.tensor(counts)[:, None]).float()
    kernel = NarrowBlock(first[0], "0", None if isinstance(first[1], nn.Identity) else first[1], "1")
    run = Pass(len(blocks), weights, frozenset(weights if first[1].training else ()), share)
    output = kernel(run, maps.transpose(0, 1).flatten(1, 2))
    return output.unflatten(1, (len(blocks), -1)).transpose(0, 1), weights


def assert_near(found, expected):
    torch.testing.assert_close(
        found.double(), expected, rtol=0, atol=2e-4 * (1 + float(expected.abs().max()))
    )


@given(
    counts=st.lists(st.integers(1, 35), min_size=1, max_size=3),
    channels=st.tuples(st.integers(1, 7), st.integers(1, 8)),
    side=st.sampled_from([1, 3, 5]),
    padding=st.integers(0, 4),
    size=st.tuples(st.sampled_from([6, 8, 12]), st.sampled_from([6, 10])),
    norm=st.sampled_from(list(NORMS)),
    bias=st.booleans(),
)
@example(counts=[32, 16], channels=(6, 16), side=5, padding=0, size=(14, 14), norm="batch", bias=True)
@settings(max_examples=80, deadline=None, derandomize=True)
def test_output_gradients_and_running_statistics(counts, channels, side, padding, size, norm, bias):
    torch.manual_seed(0)
    blocks = [make_block(*channels, side, padding % side, norm, bias) for _ in counts]
    maps = torch.randn(len(counts), max(counts), channels[0], *size, requires_grad=True)
    output, weights = run_compiled(blocks, maps, counts)
    output.backward(pull := torch.randn(output.shape))
    for client, count in enumerate(counts):
        block, own = copy.deepcopy(blocks[client]).double(), maps[client, :count].detach().double()
        expected = block(own.requires_grad_())
        expected.backward(pull[client, :count].double())
        assert_near(output[client, :count].detach(), expected.detach())
        assert_near(maps.grad[client, :count], own.grad)
        assert (output[client, count:] == output[client, 0]).all()
        assert not maps.grad[client, count:].any()
        for name, parameter in block.named_parameters():
            assert_near(weights[name].grad[client], parameter.grad)
        for name in weights.keys() & dict(block.named_buffers()):
            assert_near(weights[name][client], block.get_buffer(name))


@pytest.mark.parametrize("norm", list(NORMS))
def test_without_gradients_it_gives_the_same_bits(norm):
    blocks, maps = [make_block(3, 4, 3, 1, norm) for _ in range(2)], torch.randn(2, 40, 3, 8, 8)
    with torch.no_grad():
        output, _ = run_compiled(blocks, maps, [40, 19])
    assert torch.equal(output, run_compiled(blocks, maps, [40, 19])[0])


def test_a_tie_sends_the_gradient_to_the_first_pixel_only():
    block, maps = make_block(1, 1, 1, 0, "none", bias=False), torch.ones(1, 1, 1, 2, 2, requires_grad=True)
    nn.init.constant_(block[0].weight, 3)
    run_compiled([block], maps, [1])[0].sum().backward()
    assert maps.grad.flatten().tolist() == [3, 0, 0, 0]


@pytest.mark.parametrize("pixel", range(4))
def test_nan_is_not_pooled_away(pixel):
    maps = torch.ones(1, 1, 1, 2, 2)
    maps.view(-1)[pixel] = torch.nan
    assert run_compiled([make_block(1, 1, 1, 0, "none")], maps, [1])[0].isnan().all()


@pytest.mark.parametrize(("size", "fused"), [(32, 2), (64, 2), (34, 1), (35, 0)])
def test_only_even_maps_are_fused(size, fused):
    network = Network(lenet5(3, size, 4, "batch"), (3, size, size))
    network.compile_for_cpu()
    assert sum(isinstance(step.kernel, NarrowBlock) for step in network.operations) == fused
    assert network.samples_last == bool(fused)


@pytest.mark.parametrize("channels", [1, 3])
def test_both_orders_in_memory_hold_the_same_images(channels):
    images, _ = made_up_data(channels=channels)
    rows = torch.arange(81).view(3, 27)
    draws = torch.stack([rows // 9, rows % 9, rows // 2 % 2], dim=2)  # every crop
    for augmentations in (None, draws):
        found = images.stacked(rows, augmentations, samples_last=True)
        torch.testing.assert_close(found, images.stacked(rows, augmentations))


def test_without_a_writable_cache_the_error_names_the_cure(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    with pytest.raises(UserError, match="NUMBA_CACHE_DIR"):
        entry_point(lambda: None)


def test_with_eight_lanes(tmp_path):
    """As on a CPU without AVX-512."""
    variables = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "+sse2", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "running_statistics or same_bits"]
    finished = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout
