"""pFedFDA's classifier: a Gaussian for each class with one covariance, blended from local and global data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

EPSILON = 1e-4
FEWEST_ROWS_TO_FIT = 6


@dataclass(frozen=True)
class Gaussians:
    means: Tensor  # [classes, features]
    covariance: Tensor

    def blended(self, local: Gaussians, beta: tuple[float, float]) -> Gaussians:
        """beta = (1, 1) is purely local."""
        return Gaussians(
            self.means.lerp(local.means, beta[0]), self.covariance.lerp(local.covariance, beta[1])
        )

    def shrunk(self, epsilon: float = EPSILON) -> Gaussians:
        covariance = (1 - epsilon) * self.covariance
        covariance.diagonal().add_(epsilon * self.covariance.diagonal().mean())
        return Gaussians(self.means, covariance)

    def head(self, prior: Tensor, epsilon: float = EPSILON) -> tuple[Tensor, Tensor]:
        """The weight and bias whose softmax is the posterior."""
        weight = torch.linalg.solve(self.shrunk(epsilon).covariance, self.means.T).T
        return weight, prior.log() - (self.means * weight).sum(1) / 2


def estimate(rows: Tensor, labels: Tensor, fallback: Gaussians, ridge: float) -> Gaussians:
    if len(rows) <= 2:
        return fallback
    counts = torch.bincount(labels, minlength=len(fallback.means))[:, None]
    sums = torch.zeros_like(fallback.means).index_add_(0, labels, rows)
    means = torch.where(counts > 0, sums / counts.clamp(min=1), fallback.means)
    centred = rows - means[labels]
    covariance = centred.T @ centred / (len(rows) - 1) + EPSILON
    covariance.diagonal().add_(ridge)
    return Gaussians(means, covariance)


def held_out_loss(
    beta: tuple[float, float],
    shared: Gaussians,
    local: Gaussians,
    prior: Tensor,
    rows: Tensor,
    labels: Tensor,
) -> Tensor:
    """Cross-entropy of the blended head and its two derivatives, from Gaussians that are already shrunk.

    Shrinking is linear, so it commutes with blending. The derivatives are written out because this runs
    some twenty times for each client at each evaluation.
    """
    blend = shared.blended(local, beta)
    factor = torch.linalg.cholesky(blend.covariance)
    weight = torch.cholesky_solve(blend.means.T, factor)
    log_posterior = (rows @ weight + prior.log() - (blend.means.T * weight).sum(0) / 2).log_softmax(1)
    everyone = torch.arange(len(rows))
    error = log_posterior.exp()
    error[everyone, labels] -= 1
    back = torch.cholesky_solve(rows.T @ error / len(rows), factor)
    through_bias = weight * error.mean(0)
    by_means = ((back - through_bias) * (local.means - shared.means).T).sum()
    by_covariance = ((through_bias / 2 - back) * ((local.covariance - shared.covariance) @ weight)).sum()
    return torch.stack([-log_posterior[everyone, labels].mean(), by_means, by_covariance])


def fit_beta(
    rows: Tensor, labels: Tensor, shared: Gaussians, prior: Tensor, ridge: float, single: bool
) -> tuple[float, float] | None:
    """By two-fold cross-validation, stratified by class. None if the search fails."""
    usable = torch.bincount(labels)[labels] >= 2
    rows, labels = rows[usable], labels[usable]
    if len(rows) < FEWEST_ROWS_TO_FIT:
        return 0.0, 0.0
    shuffled = torch.from_numpy(np.random.default_rng(0).permutation(len(rows)))
    by_class = shuffled[labels[shuffled].argsort(stable=True)]
    halves = by_class[0::2], by_class[1::2]
    folds = [
        (estimate(rows[fit], labels[fit], shared, ridge).shrunk(), prior, rows[held], labels[held])
        for fit, held in (halves, halves[::-1])
    ]
    shrunk = shared.shrunk()

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        first, second = (held_out_loss((point[0], point[-1]), shrunk, *fold).numpy() for fold in folds)
        total = first + second
        return total[0], total[1:].sum(keepdims=True) if single else total[1:]

    start = [0.5] if single else [0.5, 0.5]
    try:
        options = {"maxiter": 10, "gtol": 1e-3}
        point = minimize(
            objective, start, jac=True, method="L-BFGS-B", bounds=[(0, 1)] * len(start), options=options
        ).x
    except torch.linalg.LinAlgError:
        return None
    return (float(point[0]), float(point[-1])) if np.isfinite(point).all() else None
