"""A narrow convolution with its normalisation, 2x2 max-pooling and ReLU, as one compiled CPU operation.

It gives maps whose samples lie side by side in memory, and is fastest on such maps.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fedloom.federation.compiled import block
from fedloom.federation.layers import Pass


def _by_client(maps: Tensor, width: int) -> np.ndarray:
    """[samples, clients x channels, height, width] as [clients, channels, height, width, samples]."""
    count, _, *sides = maps.shape
    return np.ascontiguousarray(maps.float().numpy().transpose(1, 2, 3, 0)).reshape(width, -1, *sides, count)


def _stacked(maps: np.ndarray) -> Tensor:
    return torch.from_numpy(maps.reshape(-1, *maps.shape[2:]).transpose(3, 0, 1, 2))


@cache
def _neutral_norm(shape: torch.Size) -> dict[str, Tensor]:
    """Kept, since every torch call makes the workers queue for the interpreter. Nothing writes to them."""
    zeros, ones = torch.zeros(shape), torch.ones(shape)
    return {"weight": ones, "bias": zeros, "running_mean": zeros, "running_var": ones}


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, plan: block.Plan, counts: np.ndarray, maps: Tensor, filters: Tensor, *vectors: Tensor
    ) -> Tensor:
        clients, channels, _, side, _ = filters.shape
        source = _by_client(maps, clients)
        lined = np.ascontiguousarray(filters.numpy().transpose(0, 1, 3, 4, 2))
        # Running statistics that are being trained are contiguous already, so they change in place.
        bias, gain, offset, mean, variance = (np.ascontiguousarray(vector.numpy()) for vector in vectors)
        sides = [(length + 2 * plan.padding - side + 1) // 2 for length in maps.shape[2:]]
        output = np.empty((clients, channels, *sides, len(maps)), np.float32)
        for_gradient = any(ctx.needs_input_grad)
        kept = block.forward(
            plan, counts, source, lined, bias, gain, offset, mean, variance, for_gradient, output
        )
        ctx.arrays = plan, counts, source, lined, gain, *kept
        return _stacked(output)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        _, _, source, lined, gain, *_ = ctx.arrays
        for_maps = ctx.needs_input_grad[2]
        of_maps, of_filters = np.empty_like(source if for_maps else source[:0]), np.empty_like(lined)
        of_vectors = np.zeros((len(gain), 3, gain.shape[1]), np.float32)
        block.backward(*ctx.arrays, _by_client(gradient, len(source)), of_maps, of_filters, of_vectors)
        of_weights = map(torch.from_numpy, (of_filters.transpose(0, 1, 4, 2, 3), *of_vectors.swapaxes(0, 1)))
        return None, None, _stacked(of_maps) if for_maps else None, *of_weights, None, None


class NarrowBlock:
    def __init__(self, convolution: nn.Conv2d, name: str, norm: nn.Module | None, norm_name: str) -> None:
        self.name, self.norm_name = name, norm_name
        self.plan = block.Plan(
            padding=int(convolution.padding[0]),
            normalised=norm is not None,
            measured=isinstance(norm, nn.GroupNorm),
            groups=getattr(norm, "num_groups", 0),
            epsilon=float(getattr(norm, "eps", 0)),
            momentum=float(getattr(norm, "momentum", 0) or 0),
        )
        self.channels_last = False  # set where torch's layers read the output, since they are fastest so

    def __call__(self, run: Pass, maps: Tensor) -> Tensor:
        filters = run.weights[f"{self.name}.weight"]
        neutral = _neutral_norm(filters.shape[:2])
        of_norm = (run.weights.get(f"{self.norm_name}.{key}", value) for key, value in neutral.items())
        plan = self.plan
        if f"{self.norm_name}.running_mean" in run.trained:
            plan = plan._replace(measured=True)
        counts = (
            np.full(run.width, len(maps)) if run.share is None else np.count_nonzero(run.share.numpy(), 1)
        )
        bias = run.weights.get(f"{self.name}.bias", neutral["bias"])
        maps = _Compiled.apply(plan, counts, maps, filters, bias, *of_norm)
        return maps.contiguous(memory_format=torch.channels_last) if self.channels_last else maps
