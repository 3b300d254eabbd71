"""Whether a graph can be built. Checked with the settings, and again once the data fixes the clients."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fedloom.settings.methods import GossipSettings

MAX_GOSSIP_CLIENTS = 5000  # the matrix is dense, and its eigenvalues cost the cube of this


def graph_conflicts(graph: GossipSettings, clients: int) -> list[str]:
    faults = [
        f"method.edges: {list(edge)} must join two different clients from 0 to {clients - 1}"
        for edge in graph.edges
        if max(edge) >= clients or edge[0] == edge[1]
    ]
    if clients > MAX_GOSSIP_CLIENTS:
        faults.append(f"partition.clients: gossip methods are limited to {MAX_GOSSIP_CLIENTS} clients")
    if (graph.topology == "edges") != bool(graph.edges):
        faults.append("method.edges: a list of edges and `topology: edges` go together")
    if graph.topology in ("regular", "random"):
        if graph.neighbours >= clients:
            faults.append(f"method.neighbours: must be below the {clients} clients that train")
        elif graph.neighbours * clients % 2:
            faults.append(f"method.neighbours: must be even, as an odd number of clients ({clients}) train")
    return faults
