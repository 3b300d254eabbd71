"""Numbers for what class activation maps show. A blank map has no shape, and is only counted."""

import numpy as np
import torch
from scipy import ndimage, special
from torch import Tensor

from fedloom.analysis.cam import Maps
from fedloom.federation.saved import ClientModel


def spread(heat: np.ndarray) -> np.ndarray:
    """The share of the image that an even map of the same entropy would cover."""
    flat = heat.reshape(len(heat), -1).astype(np.float64)
    return np.exp(special.entr(flat / flat.sum(1, keepdims=True)).sum(1)) / flat.shape[1]


def hottest(heat: np.ndarray, fraction: float) -> np.ndarray:
    flat = heat.reshape(len(heat), -1)
    mask = np.zeros(flat.shape, dtype=bool)
    chosen = np.argsort(-flat, axis=1, kind="stable")[:, : max(1, round(fraction * flat.shape[1]))]
    np.put_along_axis(mask, chosen, True, axis=1)
    return mask.reshape(heat.shape)


def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of two sets of masks."""
    return (first & second).sum((1, 2)) / (first | second).sum((1, 2))


@torch.no_grad()
def confidence(
    model: ClientModel, images: Tensor, labels: Tensor, removed: np.ndarray | None = None
) -> np.ndarray:
    """The true class's probability, with `removed` pixels set to the dataset's mean colour."""
    if removed is not None:
        images = torch.where(torch.from_numpy(removed).to(images.device)[:, None], model.mean, images)
    return model(images).softmax(1).gather(1, labels[:, None])[:, 0].cpu().numpy()


def merits(
    model: ClientModel, images: Tensor, labels: Tensor, maps: dict[str, Maps], fraction: float
) -> dict[str, np.ndarray]:
    """Each figure's value for each image that has it."""
    whole = confidence(model, images, labels)
    figures: dict[str, np.ndarray] = {}
    masks, usable = [], []
    for title, own in maps.items():
        shown = own.heat.max((1, 2)) > 0
        mask = hottest(own.heat, fraction)
        # Turned by half a circle: the same shape and area, in a place that the map did not choose.
        control = mask[:, ::-1, ::-1].copy()
        prefix = "" if title == "model" else f"{title.split('-')[0]}_"
        figures |= {
            f"{prefix}blank_share": ~shown,
            f"{prefix}spread": spread(own.heat[shown]) if shown.any() else np.empty(0),
            f"{prefix}regions": np.array([ndimage.label(one)[1] for one in mask[shown]]),
            f"{prefix}confidence_fall": (whole - confidence(model, images, labels, mask))[shown],
            f"{prefix}confidence_fall_control": (whole - confidence(model, images, labels, control))[shown],
        }
        masks.append(mask)
        usable.append(shown)
    if len(masks) == 2:
        figures["overlap"] = overlap(*masks)[usable[0] & usable[1]]
    return figures
