"""Every client holds exactly the same number of classes (FedSimSup supplement, 7.2)."""

import heapq

import numpy as np

from fedloom.data.grouping import fill_lowest
from fedloom.errors import UserError


def _holder_counts(class_sizes: np.ndarray, clients: int, held: int) -> np.ndarray:
    """How many clients share each class: one at least, and more where that leaves the largest pieces."""
    most = np.minimum(class_sizes, clients)
    if most.sum() < clients * held:
        raise UserError(
            f"partition.classes_per_client: the classes are too small to give {clients} clients {held} "
            f"each (the smallest has {class_sizes.min()} images); lower classes_per_client or clients"
        )
    counts = np.ones(len(class_sizes), np.int64)
    pieces = [(-size / 2, label) for label, size in enumerate(class_sizes) if most[label] > 1]
    heapq.heapify(pieces)
    for _ in range(clients * held - len(class_sizes)):
        _, label = heapq.heappop(pieces)
        counts[label] += 1
        if counts[label] < most[label]:
            heapq.heappush(pieces, (-class_sizes[label] / (counts[label] + 1), label))
    return counts


def _choose_holders(counts: np.ndarray, clients: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Always taking the clients with the fewest classes ends with the same number for all."""
    taken = np.zeros(clients)
    holders = {}
    for label in rng.permutation(len(counts)):
        holders[label] = np.argsort(taken + rng.random(clients))[: counts[label]]
        taken[holders[label]] += 1
    return [holders[label] for label in range(len(counts))]


def _guaranteed_pieces(
    class_sizes: np.ndarray, holders: list[np.ndarray], clients: int, held: int, min_samples: int
) -> list[np.ndarray]:
    """Pieces that bring every client to `min_samples`, as a flow from the classes to their holders."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_flow

    counts = np.array([len(group) for group in holders])
    class_nodes, client_nodes = clients + np.arange(len(holders)), np.arange(clients)
    source, sink = class_nodes[-1] + 1, class_nodes[-1] + 2
    givers, takers = np.repeat(class_nodes, counts), np.concatenate(holders)
    beyond_one_each = min_samples - held
    tails = np.concatenate([np.full(len(holders), source), givers, client_nodes])
    heads = np.concatenate([class_nodes, takers, np.full(clients, sink)])
    capacities = np.concatenate([class_sizes - counts, np.full(len(takers) + clients, beyond_one_each)])
    network = csr_array((capacities.astype(np.int32), (tails, heads)), shape=(sink + 1, sink + 1))
    result = maximum_flow(network, source, sink)
    if result.flow_value < clients * beyond_one_each:
        raise UserError(
            f"partition.min_samples: with {held} classes a client, some client's classes cannot give it "
            f"{min_samples} images (the smallest class has {class_sizes.min()}); lower min_samples or "
            "clients, or raise classes_per_client"
        )
    return np.split(1 + result.flow[givers, takers].astype(np.int64), np.cumsum(counts)[:-1])


def _evened_out(class_sizes: np.ndarray, least: list[np.ndarray]) -> list[np.ndarray]:
    return [
        pieces + fill_lowest(pieces, size - pieces.sum())
        for size, pieces in zip(class_sizes, least, strict=True)
    ]


def deal_pathological(
    class_sizes: np.ndarray, clients: int, held: int, min_samples: int, rng: np.random.Generator
) -> np.ndarray:
    """A client for each sample, class after class. Holders get equal pieces if `min_samples` allows."""
    holders = _choose_holders(_holder_counts(class_sizes, clients, held), clients, rng)
    takers = np.concatenate(holders)
    pieces = _evened_out(class_sizes, [np.ones(len(group), np.int64) for group in holders])
    if np.bincount(takers, np.concatenate(pieces)).min() < min_samples:
        pieces = _evened_out(
            class_sizes, _guaranteed_pieces(class_sizes, holders, clients, held, min_samples)
        )
    return np.repeat(takers, np.concatenate(pieces))
