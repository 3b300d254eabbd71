"""Layers that run a stack of clients in one kernel, derived from the ordinary layers.

Maps are [samples, clients x channels, height, width], channels last, so a convolution is a grouped one.
Vectors are [clients, samples, features], so a linear layer is a batched matrix product.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from fedloom.federation.state import Weights


@dataclass(frozen=True)
class Pass:
    """What the layers of one forward pass share."""

    width: int
    weights: Weights  # [clients, ...]
    trained: frozenset[str] = frozenset()  # tensors of the layers that are in training mode
    share: Tensor | None = None  # [clients, samples]: weight in batch statistics, where there is padding
    seed: int = 0  # for random layers


Kernel = Callable[..., Tensor]


def _joined(run: Pass, name: str) -> Tensor | None:
    tensor = run.weights.get(name)
    return None if tensor is None else tensor.flatten(0, 1)


def convolution(layer: nn.Conv2d, name: str, run: Pass, maps: Tensor) -> Tensor:
    weight, bias = run.weights[f"{name}.weight"].flatten(0, 1), _joined(run, f"{name}.bias")
    groups = layer.groups * run.width
    return functional.conv2d(maps, weight, bias, layer.stride, layer.padding, layer.dilation, groups)


def linear(layer: nn.Linear, name: str, run: Pass, vectors: Tensor) -> Tensor:
    # The weight is the left operand so that its gradient comes out in its own layout, with no copy.
    weight = run.weights[f"{name}.weight"]
    if layer.bias is None:
        return torch.bmm(weight, vectors.mT).mT
    return torch.baddbmm(run.weights[f"{name}.bias"].unsqueeze(2), weight, vectors.mT).mT


def group_norm(layer: nn.GroupNorm, name: str, run: Pass, maps: Tensor) -> Tensor:
    weight, bias = _joined(run, f"{name}.weight"), _joined(run, f"{name}.bias")
    return torch.group_norm(maps, layer.num_groups * run.width, weight, bias, layer.eps)


def batch_shares(run: Pass, count: int, channels: int, device: torch.device) -> Tensor:
    """[samples, channels]: weights in the batch statistics. The first sample is never padding."""
    if run.share is None:
        return torch.full((count, channels), 1 / count, device=device)
    return run.share.T.repeat_interleave(channels // run.width, dim=1)


@torch.no_grad()
def update_running_statistics(
    layer: nn.BatchNorm2d, name: str, run: Pass, mean: Tensor, variance: Tensor, values: Tensor
) -> None:
    unbiased = variance * values / (values - 1).clamp(min=1)
    run.weights[f"{name}.running_mean"].view(-1).lerp_(mean, layer.momentum or 0.0)
    run.weights[f"{name}.running_var"].view(-1).lerp_(unbiased, layer.momentum or 0.0)


def batch_norm(layer: nn.BatchNorm2d, name: str, run: Pass, maps: Tensor) -> Tensor:
    weight, bias, mean, variance = (
        run.weights[f"{name}.{key}"].flatten() for key in ("weight", "bias", "running_mean", "running_var")
    )
    momentum, training = layer.momentum or 0.0, f"{name}.running_mean" in run.trained
    count, channels, height, breadth = maps.shape
    if not training or (run.share is None and count * height * breadth > 1):
        return torch.batch_norm(maps, weight, bias, mean, variance, training, momentum, layer.eps, True)

    share = batch_shares(run, count, channels, maps.device)
    maps = maps.float()
    batch_mean = (maps.mean((2, 3)) * share).sum(0)
    centred = maps - batch_mean[:, None, None]
    batch_variance = (centred.square().mean((2, 3)) * share).sum(0)
    update_running_statistics(layer, name, run, batch_mean, batch_variance, height * breadth / share[0])
    scale = weight * (batch_variance + layer.eps).rsqrt()
    return torch.addcmul(bias[:, None, None], centred, scale[:, None, None])


def flatten(run: Pass, values: Tensor) -> Tensor:
    return values if values.dim() == 3 else values.reshape(len(values), run.width, -1).transpose(0, 1)


def add(run: Pass, first: Tensor, second: Tensor) -> Tensor:
    return first + second


def unchanged(function: Callable[[Tensor], Tensor]) -> Kernel:
    """For what treats every channel alike and has no weights: it is its own stacked form."""
    return lambda run, values: function(values)


PER_CHANNEL = (
    *(nn.Identity, nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Tanh, nn.Sigmoid),
    *(nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d),
)


def stacked_layer(layer: nn.Module, name: str, input_dimensions: int) -> Kernel | None:
    """None if the layer has no stacked form. Subclasses have none, since they may compute something else."""
    kind = type(layer)
    if kind in PER_CHANNEL:
        return unchanged(layer.forward)
    if kind is nn.Flatten and (layer.start_dim, layer.end_dim) == (1, -1):
        return flatten
    if type(layer) is nn.Linear and input_dimensions == 2:
        return partial(linear, layer, name)
    if type(layer) is nn.Conv2d and layer.padding_mode == "zeros":
        return partial(convolution, layer, name)
    if type(layer) is nn.GroupNorm and input_dimensions == 4:
        return partial(group_norm, layer, name)
    if type(layer) is nn.BatchNorm2d and layer.affine and layer.track_running_stats:
        return partial(batch_norm, layer, name)
    return None
