import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedloom.analysis.graphs import graph_figures, mixing_lambda
from fedloom.errors import UserError
from fedloom.federation.topology import adjacency, metropolis_weights
from fedloom.settings.methods import TOPOLOGIES, GossipSettings


def graph(topology, **more):
    return GossipSettings(topology=topology, **more)


@given(st.sampled_from(TOPOLOGIES[:-1]), st.integers(5, 40))
@settings(max_examples=80, deadline=None, derandomize=True)
def test_weights_are_symmetric_and_doubly_stochastic(topology, clients):
    linked = adjacency(graph(topology), clients, 0, 1)
    weights = metropolis_weights(linked)
    assert (weights == weights.T).all()
    assert weights.sum(0) == pytest.approx(1)
    assert ((weights > 0) == (linked | np.eye(clients, dtype=bool))).all()


@pytest.mark.parametrize(
    ("settings", "clients", "neighbours_of_0"),
    [
        (graph("ring"), 6, [1, 5]),
        (graph("ring"), 2, [1]),
        (graph("regular"), 8, [1, 2, 6, 7]),
        (graph("regular", neighbours=3), 8, [1, 4, 7]),
        (graph("exponential"), 16, [1, 2, 4, 8, 12, 14, 15]),
        (graph("grid"), 20, [1, 4, 5, 15]),
        (graph("edges", edges=[[2, 0], [1, 2]]), 4, [2]),
        (graph("disconnected"), 3, []),
    ],
)
def test_neighbours(settings, clients, neighbours_of_0):
    assert np.flatnonzero(adjacency(settings, clients, 0, 1)[0]).tolist() == neighbours_of_0


def test_metropolis_weights_of_a_path():
    weights = metropolis_weights(adjacency(graph("edges", edges=[[0, 1], [1, 2]]), 3, 0, 1))
    assert weights * 3 == pytest.approx(np.array([[2, 1, 0], [1, 1, 1], [0, 1, 2]]))


def test_random_graphs_are_regular_and_depend_only_on_seed_and_round():
    first, again, second = (adjacency(graph("random"), 20, 0, number) for number in (1, 1, 2))
    assert (first.sum(1) == 4).all()
    assert (first == again).all()
    assert (first != second).any()


def test_lambda_against_closed_forms():
    ring = graph_figures(graph("ring"), 20, 0, 1)
    assert ring["graph_lambda"] == pytest.approx((1 + 2 * math.cos(2 * math.pi / 20)) / 3)
    assert graph_figures(graph("full"), 20, 0, 1) == {"graph_lambda": 0, "spectral_gap": 1, "kappa": 0}
    assert graph_figures(graph("disconnected"), 20, 0, 1) == {"graph_lambda": 1, "spectral_gap": 0}
    # On the complete bipartite graph the most negative eigenvalue, 1/4 - 3/4, is the one that counts.
    bipartite = graph("edges", edges=[[a, b] for a in range(3) for b in range(3, 6)])
    assert graph_figures(bipartite, 6, 0, 1)["graph_lambda"] == pytest.approx(0.5)


def test_iterative_lambda_equals_the_dense_one():
    weights = metropolis_weights(adjacency(graph("random"), 300, 0, 1))
    assert mixing_lambda(weights, iterative=True) == pytest.approx(mixing_lambda(weights))


def test_impossible_graph_is_refused():
    with pytest.raises(UserError, match=r"method\.neighbours: must be below the 4"):
        adjacency(graph("regular"), 4, 0, 1)
