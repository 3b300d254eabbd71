"""A mean feature for each class, kept by the server: what FedProto and FedPAC share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from fedloom.federation.phase import Batch, cross_entropy, feature_distance
from fedloom.federation.state import State, Weights
from fedloom.models.parts import head_name


def no_prototypes(model: nn.Module) -> Weights:
    classes, features = model.get_parameter(f"{head_name(model)}.weight").shape
    return {
        "prototypes": torch.zeros(classes, features),
        "has_prototype": torch.zeros(classes, dtype=torch.bool),
    }


def update_prototypes(state: State, means: Tensor, weights: Tensor) -> None:
    """From means [clients, classes, features]. A class that nobody sent keeps its prototype."""
    totals = weights.sum(0)
    sent = totals > 0
    fresh = (means * weights[..., None]).sum(0) / totals.clamp(min=1)[:, None]
    state.shared["prototypes"] = torch.where(sent[:, None], fresh, state.shared["prototypes"])
    state.shared["has_prototype"] = state.shared["has_prototype"] | sent


def aligned_loss(strength: float, targets: Tensor, counted: Tensor) -> Callable[[Batch], Tensor]:
    """Cross-entropy plus the distance to `targets`, for the classes marked in `counted`."""
    if not strength or not counted.any():
        return cross_entropy
    scale = strength * counted.float()
    return lambda batch: cross_entropy(batch) + scale[batch.labels] * feature_distance(batch, targets)
