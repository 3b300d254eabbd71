"""A twin federation on neighbouring data, and how far it drifts (Liu et al., ICLR 2025, Definition 2)."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fedloom.federation.state import State
from fedloom.randomness import stream

FLOATS_AT_ONCE = 2**24


@dataclass(frozen=True)
class Neighbour:
    train: list[np.ndarray]
    compared: Tensor  # for each test sample of the members: false if the twin trains on it


def neighbouring(
    perturb: str, train: Sequence[np.ndarray], test: Sequence[np.ndarray], members: int, seed: int
) -> Neighbour:
    """A changed client has one training sample replaced, in its place, by one of its test samples."""
    changed = {
        "control": [],
        "one_sample": [int(stream(seed, "perturbed client").integers(members))],
        "every_client": list(range(members)),
    }[perturb]
    twin = list(train)
    compared = [np.ones(len(own), dtype=bool) for own in test[:members]]
    for client in changed:
        position, source = stream(seed, "perturbed sample", client).integers(
            [len(train[client]), len(test[client])]
        )
        twin[client] = train[client].copy()
        twin[client][position] = test[client][source]
        compared[client][source] = False
    return Neighbour(twin, torch.from_numpy(np.concatenate(compared)))


def parameter_distances(
    main: State, twin: State, parameters: Collection[str], personal: Collection[str], members: int
) -> dict[str, float]:
    """Running statistics are not among `parameters`: the theory is about what SGD moves."""
    shared_gap, personal_gap, size = torch.zeros(3, members, dtype=torch.float64)
    for name in parameters:
        gap = personal_gap if name in personal else shared_gap
        if name not in main.personal:
            gap += _squared_norms((main.shared[name] - twin.shared[name])[None])
            size += _squared_norms(main.shared[name][None])
            continue
        holders = main.holders(name)
        for clients in holders[holders < members].split(
            max(1, FLOATS_AT_ONCE // main.personal[name].stride(0))
        ):
            rows = main.rows(name, clients)
            size[clients] += _squared_norms(rows)
            gap[clients] += _squared_norms(rows.sub_(twin.rows(name, clients)))
    distance = (shared_gap + personal_gap).sqrt()
    return {
        "parameter_distance": float(distance.mean()),
        "parameter_distance_shared": float(shared_gap.sqrt().mean()),
        "parameter_distance_personal": float(personal_gap.sqrt().mean()),
        "parameter_distance_relative": float((distance / size.sqrt()).mean()),
    }


def _squared_norms(rows: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows.unsqueeze(-1).flatten(1), dim=1).double().square()


def loss_differences(main: Tensor, twin: Tensor, compared: Tensor) -> dict[str, float]:
    differences = (main - twin)[compared].abs().double()
    if not len(differences):
        return {}
    return {"loss_difference": float(differences.mean()), "loss_difference_max": float(differences.max())}
