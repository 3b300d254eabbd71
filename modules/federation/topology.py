"""Graphs of the gossip methods, and their mixing matrices."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from fedloom.errors import UserError
from fedloom.randomness import derived_seed
from fedloom.settings.graphs import graph_conflicts

if TYPE_CHECKING:
    from fedloom.settings.methods import GossipSettings


def adjacency(graph: GossipSettings, clients: int, seed: int, round_number: int) -> np.ndarray:
    if faults := graph_conflicts(graph, clients):
        raise UserError("\n".join(faults))
    nodes = np.arange(clients)
    linked = np.full((clients, clients), graph.topology == "full")
    offsets: list[int] = []
    edges = list(graph.edges)
    match graph.topology:
        case "ring":
            offsets = [1]
        case "exponential":
            offsets = [2**power for power in range((clients - 1).bit_length())]
        case "regular":  # an odd degree is completed by the client opposite
            offsets = [*range(1, graph.neighbours // 2 + 1), *[clients // 2] * (graph.neighbours % 2)]
        case "grid":
            height = max(side for side in range(1, math.isqrt(clients) + 1) if clients % side == 0)
            torus = nodes.reshape(height, -1)
            linked[torus, np.roll(torus, 1, axis=0)] = linked[torus, np.roll(torus, 1, axis=1)] = True
        case "random":
            import networkx

            draw = derived_seed(seed, "graph", round_number)
            edges = list(networkx.random_regular_graph(graph.neighbours, clients, seed=draw).edges)
    for offset in offsets:
        linked[nodes, (nodes + offset) % clients] = True
    for first, second in edges:
        linked[first, second] = True
    linked |= linked.T
    linked[nodes, nodes] = False
    return linked


def metropolis_weights(linked: np.ndarray) -> np.ndarray:
    """Symmetric and doubly stochastic on any graph."""
    degrees = linked.sum(1)
    weights = linked / (1 + np.maximum.outer(degrees, degrees))
    np.fill_diagonal(weights, 1 - weights.sum(1))
    return weights
