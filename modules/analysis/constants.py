"""Estimates of the theory's constants. They are maxima over sampled points, so may fall short of suprema."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fedloom.analysis.bounds import Constants

POWER_ITERATIONS = 50
TOLERANCE = 1e-3


@dataclass(frozen=True)
class Objective:
    """One client's loss at one point. Either part may be empty."""

    u: Tensor
    v: Tensor
    losses: Callable[[Tensor, Tensor, slice], Tensor]  # (u, v, samples) -> a loss for each
    samples: int


@dataclass(frozen=True)
class LocalEstimate:
    constants: dict[str, float]
    loss: float
    gradient_u: Tensor
    gradient_v: Tensor


def operator_norm(
    apply: Callable[[Tensor], Tensor], like: Tensor, transpose: Callable[[Tensor], Tensor] | None = None
) -> float:
    """By power iteration on A^T A, which also converges when eigenvalues of both signs tie."""
    vector = torch.randn(like.shape, generator=torch.Generator().manual_seed(0)).to(like)
    norm = 0.0
    for _ in range(POWER_ITERATIONS):
        image = apply(vector / vector.norm())
        previous, norm = norm, float(image.norm())
        if norm - previous <= TOLERANCE * norm:
            break
        vector = (transpose or apply)(image)
    return norm


def _derivative(of: Tensor, by: Tensor) -> Callable[[Tensor], Tensor]:
    def product(vector: Tensor) -> Tensor:
        if not of.requires_grad:
            return torch.zeros_like(by)
        return torch.autograd.grad(of, by, vector, retain_graph=True, materialize_grads=True)[0]

    return product


def estimate_locally(objective: Objective, batch_size: int) -> LocalEstimate:
    u, v = (part.detach().requires_grad_() for part in (objective.u, objective.v))
    losses = objective.losses(u, v, slice(None))
    mean_u, mean_v = torch.autograd.grad(losses.mean(), (u, v), create_graph=True, materialize_grads=True)
    found = {"U": float(losses.detach().max())}
    if len(u):
        found["L_u"] = operator_norm(_derivative(mean_u, u), u)
    if len(v):
        found["L_v"] = operator_norm(_derivative(mean_v, v), v)
    if len(u) and len(v):
        found["L_uv"] = operator_norm(_derivative(mean_v, u), v, _derivative(mean_u, v))

    means = mean_u.detach(), mean_v.detach()
    largest, scatter = 0.0, torch.zeros(2, dtype=torch.float64)
    for sample in range(objective.samples):
        loss = objective.losses(u, v, slice(sample, sample + 1)).sum()
        gradients = torch.autograd.grad(loss, (u, v), materialize_grads=True)
        largest = max(largest, float(torch.cat(gradients).norm()))
        scatter += torch.stack(
            [(own - mean).square().sum() for own, mean in zip(gradients, means, strict=True)]
        ).cpu()
    sigma_u, sigma_v = (scatter / objective.samples / batch_size).sqrt().tolist()  # of a batch's mean
    return LocalEstimate(
        found | {"G": largest, "sigma_u": sigma_u, "sigma_v": sigma_v}, float(losses.detach().mean()), *means
    )


def combine(points: Sequence[Sequence[LocalEstimate]]) -> Constants:
    """`points` holds the clients' estimates at each of some stages of the training."""
    estimates = [estimate for clients in points for estimate in clients]
    names = dict.fromkeys(name for estimate in estimates for name in estimate.constants)
    largest = {name: max(estimate.constants.get(name, 0.0) for estimate in estimates) for name in names}
    for name in {"L_u", "L_v"} & set(largest):
        largest[name] = max(largest[name], 1e-12)  # the bounds divide by it
    gradients = (torch.stack([estimate.gradient_u for estimate in clients]) for clients in points)
    return Constants(
        **largest, delta_u=max(float((rows - rows.mean(0)).norm(dim=1).max()) for rows in gradients)
    )
