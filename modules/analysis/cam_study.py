"""Which images and clients a run's maps are made for."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fedloom.analysis.cam import class_maps
from fedloom.analysis.cam_merit import merits
from fedloom.analysis.trained_run import TrainedRun
from fedloom.randomness import stream
from fedloom.reporting.cam_picture import Example

CLIENTS_COMPARED = 8
IMAGES_AT_ONCE = 32


def chosen_images(run: TrainedRun, count: int) -> Iterator[tuple[int, np.ndarray]]:
    """Clients and their test rows: a seeded draw, the same for every method, never picked by looks."""
    tests = run.partition.test[: run.models.members]
    clients, rows = np.repeat(np.arange(len(tests)), [len(own) for own in tests]), np.concatenate(tests)
    drawn = stream(run.models.seed, "cam").permutation(len(rows))[:count]
    for client in dict.fromkeys(clients[drawn].tolist()):
        own = rows[drawn[clients[drawn] == client]]
        for first in range(0, len(own), IMAGES_AT_ONCE):
            yield client, own[first : first + IMAGES_AT_ONCE]


def examples(run: TrainedRun, client: int, rows: np.ndarray) -> list[Example]:
    model, images, labels = run.model(client), run.images(rows), run.labels(rows)
    maps = class_maps(model, images, labels)
    names = [name[:16] for name in model.classes]
    return [
        Example(
            f"client {client}: {names[label]}\npredicts {names[predicted]}",
            images[k].cpu().numpy(),
            {title: own.heat[k] for title, own in maps.items()},
        )
        for k, (label, predicted) in enumerate(
            zip(labels.tolist(), model(images).argmax(1).tolist(), strict=True)
        )
    ]


def one_image_across_clients(run: TrainedRun) -> list[Example]:
    """Through clients from the one with most training samples of its class to the one with fewest."""
    _, rows = next(chosen_images(run, 1))
    labels = run.store.labels
    held = [(labels[own] == labels[rows[0]]).sum() for own in run.partition.train[: run.models.members]]
    ranked = np.argsort(np.negative(held), kind="stable")
    places = np.unique(np.linspace(0, len(ranked) - 1, CLIENTS_COMPARED).round().astype(int))
    return [example for client in ranked[places].tolist() for example in examples(run, client, rows)]


def mean_merits(run: TrainedRun, count: int, fraction: float) -> tuple[dict[str, str], dict[str, float]]:
    """The layer behind each map, and the figures of merit."""
    layers: dict[str, str] = {}
    values: dict[str, list[float]] = defaultdict(list)
    scored = 0
    for client, rows in chosen_images(run, max(1, count)):
        model, images, labels = run.model(client), run.images(rows), run.labels(rows)
        maps = class_maps(model, images, labels)
        layers |= {title: own.layer for title, own in maps.items()}
        if count and maps:
            scored += len(rows)
            for name, own in merits(model, images, labels, maps, fraction).items():
                values[name] += own.tolist()
    return layers, {"images": scored} | {name: float(np.mean(own)) for name, own in values.items() if own}
