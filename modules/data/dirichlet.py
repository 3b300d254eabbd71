"""Label skew by Dirichlet shares (FedSimSup supplement, 7.2).

The paper redraws until every client is large enough, which may never happen. We stop, and move samples.
"""

import numpy as np

from fedloom.data.grouping import fill_lowest, members

MAX_DRAWS = 1000
# Large problems get fewer draws: a count of array cells, so that the result never depends on a clock.
_CELL_BUDGET = 30_000_000
_CELLS_PER_CLASS = 500
# Beyond this range the shares no longer change, while the sampler underflows or overflows.
_ALPHA_RANGE = (1e-12, 1e12)


def _draw(class_sizes: np.ndarray, clients: int, alpha: float, rng: np.random.Generator) -> np.ndarray:
    """A client for each sample, class after class."""
    sizes, total = np.zeros(clients, np.int64), class_sizes.sum()
    dealt = []
    for class_size in class_sizes:
        below_mean = np.flatnonzero(sizes * clients < total)
        shares = rng.dirichlet(np.full(len(below_mean), alpha))
        # The random offset keeps rounding from favouring the same clients in every class.
        ends = np.minimum(np.cumsum(shares) * class_size + rng.random(), class_size).astype(np.int64)
        ends[-1] = class_size
        counts = np.diff(ends, prepend=0)
        sizes[below_mean] += counts
        dealt.append(np.repeat(below_mean, counts))
    return np.concatenate(dealt)


def _lacking(client_of: np.ndarray, clients: int, min_samples: int) -> np.ndarray:
    return np.maximum(min_samples - np.bincount(client_of, minlength=clients), 0)


def _top_up(client_of: np.ndarray, lacking: np.ndarray, rng: np.random.Generator) -> None:
    held = members(client_of, len(lacking))
    given = fill_lowest(-np.array([len(samples) for samples in held]), lacking.sum())
    moved = np.concatenate([rng.permutation(held[donor])[: given[donor]] for donor in np.flatnonzero(given)])
    # Samples lie class after class, so a receiver gets a run of few classes and stays skewed.
    receivers = rng.permutation(len(lacking))
    client_of[np.sort(moved)] = np.repeat(receivers, lacking[receivers])


def deal_dirichlet(
    class_sizes: np.ndarray, clients: int, alpha: float, min_samples: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """A client for each sample, class after class, and how many samples moved to reach `min_samples`."""
    alpha = float(np.clip(alpha, *_ALPHA_RANGE))
    cells = class_sizes.sum() + len(class_sizes) * (clients + _CELLS_PER_CLASS)
    for _ in range(np.clip(_CELL_BUDGET // cells, 1, MAX_DRAWS)):
        client_of = _draw(class_sizes, clients, alpha, rng)
        lacking = _lacking(client_of, clients, min_samples)
        if not lacking.any():
            return client_of, 0
    _top_up(client_of, lacking, rng)
    return client_of, int(lacking.sum())
