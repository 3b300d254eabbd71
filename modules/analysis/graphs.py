"""What a gossip method's graph says about mixing."""

import math
from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy import sparse
from scipy.sparse.linalg import eigsh

from fedloom.analysis.bounds import kappa
from fedloom.federation.topology import adjacency, metropolis_weights
from fedloom.settings.methods import GossipSettings

KAPPA_ALPHA = 0.5  # kappa depends on alpha = 1 - p; graphs are compared at the middle of its range
MOST_EDGES_DRAWN = 5000


def mixing_lambda(weights: np.ndarray, iterative: bool = False) -> float:
    """The second largest absolute eigenvalue. The iterative solver is quick where the gap is wide."""
    if len(weights) == 1:
        return 0.0
    if iterative and len(weights) > 200:
        start = np.random.default_rng(0).random(len(weights))
        value = np.abs(eigsh(sparse.csr_array(weights), 2, v0=start, return_eigenvectors=False)).min()
    else:
        value = np.abs(np.linalg.eigvalsh(weights)[:-1]).max()
    return 0.0 if value < 1e-9 else 1.0 if value > 1 - 1e-9 else float(value)


def graph_figures(graph: GossipSettings, clients: int, seed: int, rounds: int) -> dict[str, float]:
    redrawn = graph.topology == "random"
    matrices = (
        metropolis_weights(adjacency(graph, clients, seed, k + 1)) for k in range(rounds if redrawn else 1)
    )
    value = float(np.mean([mixing_lambda(weights, redrawn and graph.neighbours > 2) for weights in matrices]))
    figures = {"graph_lambda": value, "spectral_gap": 1 - value, "kappa": kappa(value, KAPPA_ALPHA)}
    return {name: figure for name, figure in figures.items() if math.isfinite(figure)}


def draw_graph(graph: GossipSettings, clients: int, seed: int, graph_lambda: float, path: Path) -> None:
    edges = np.argwhere(np.triu(adjacency(graph, clients, seed, 1)))
    name = "random, round 1" if graph.topology == "random" else graph.topology
    title = f"{name}: {clients:,} clients, {len(edges):,} edges"
    if len(edges) > MOST_EDGES_DRAWN:
        edges = np.random.default_rng(0).permutation(edges)[:MOST_EDGES_DRAWN]
        title += f"\n({MOST_EDGES_DRAWN:,} drawn)"
    angles = np.linspace(0, 2 * np.pi, clients, endpoint=False)
    places = np.column_stack([np.sin(angles), np.cos(angles)])
    figure = Figure(figsize=(3.6, 3.9), layout="constrained")
    axes = figure.subplots()
    # Edges bend towards the centre, or those between near clients would hide behind the nodes.
    first, second = places[edges[:, 0], None], places[edges[:, 1], None]
    along = np.linspace(0, 1, 12)[:, None]
    bend = (
        (first + second)
        / 2
        * np.clip(1.15 - 0.75 * np.linalg.norm(first - second, axis=2, keepdims=True), 0, 1)
    )
    curves = (1 - along) ** 2 * first + 2 * along * (1 - along) * bend + along**2 * second
    axes.add_collection(
        LineCollection(list(curves), colors="#5b6b7b", linewidths=min(1.0, 8 / math.sqrt(len(edges) + 1)))
    )
    axes.scatter(places[:, 0], places[:, 1], s=min(170, 4000 / clients), color="#1f6fb2", zorder=2)
    for client, place in enumerate(places if clients <= 24 else []):
        axes.annotate(str(client), place, ha="center", va="center_baseline", color="white", fontsize=7)
    axes.set_title(f"{title}\nλ = {graph_lambda:.3f}, spectral gap {1 - graph_lambda:.3f}", fontsize=9)
    axes.set(xlim=(-1.12, 1.12), ylim=(-1.12, 1.12), aspect="equal")
    axes.set_axis_off()
    figure.savefig(path, dpi=120)
