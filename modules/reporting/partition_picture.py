"""A picture of who holds which classes."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fedloom.data.splits import Partition

# With more rows or columns than this, cells would fall between the pixels, so neighbours are merged.
_MOST_ROWS, _MOST_COLUMNS = 250, 400
_MOST_NAMED_CLASSES = 100
_MOST_CLIENTS_IN_ORDER = 50
_LONGEST_NAME = 24


def _display_order(held: list[np.ndarray], unseen: int) -> np.ndarray:
    """Many clients show a pattern only when grouped by their commonest class. Unseen ones stay last."""
    if len(held) <= _MOST_CLIENTS_IN_ORDER:
        return np.arange(len(held))
    commonest = [np.bincount(labels).argmax() for labels in held]
    is_unseen = np.arange(len(held)) >= len(held) - unseen
    return np.lexsort(np.array([[-len(labels) for labels in held], commonest, is_unseen]))


def holdings_grid(held: list[np.ndarray], classes: int) -> np.ndarray:
    """Images of each class (row) on each client (column); a merged cell has the largest of its counts."""
    rows, columns = min(classes, _MOST_ROWS), min(len(held), _MOST_COLUMNS)
    grid = np.zeros((rows, columns), np.int64)
    for client, labels in enumerate(held):
        present, counts = np.unique(labels, return_counts=True)
        np.maximum.at(grid[:, client * columns // len(held)], present * rows // classes, counts)
    return grid


def _name_classes(axes: Axes, classes: tuple[str, ...]) -> None:
    step = 1 if len(classes) <= _MOST_NAMED_CLASSES else len(classes) // 25
    names = [
        name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…" for name in classes[::step]
    ]
    axes.set_yticks(
        range(0, len(classes), step), names, parse_math=False, fontsize=9 if len(names) <= 40 else 6.5
    )


def draw_partition(
    partition: Partition, labels: np.ndarray, classes: tuple[str, ...], title: str, path: Path
) -> None:
    shares = zip(partition.train, partition.validation, partition.test, strict=True)
    held = [labels[np.concatenate(splits)] for splits in shares]
    held = [held[client] for client in _display_order(held, partition.unseen)]
    grid, edges = holdings_grid(held, len(classes)), np.arange(len(held) + 1) - 0.5

    height = float(np.clip(0.1 * len(classes), 3, 10 if len(classes) <= _MOST_NAMED_CLASSES else 6))
    figure = Figure(figsize=(10, height + 1.8), layout="constrained")
    sizes, holdings = figure.subplots(2, sharex=True, height_ratios=(1, height))
    sizes.stairs([len(labels) for labels in held], edges, fill=True, color="#4878a8")
    sizes.set_title(title, parse_math=False)
    sizes.set_ylabel("Images")
    cells = holdings.imshow(
        np.ma.masked_equal(grid, 0),
        cmap="YlGnBu",
        norm=PowerNorm(0.5, 0, grid.max()),
        aspect="auto",
        interpolation="nearest",
        extent=(edges[0], edges[-1], len(classes) - 0.5, -0.5),
    )
    _name_classes(holdings, classes)
    holdings.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    caption = "Client" if len(held) <= _MOST_CLIENTS_IN_ORDER else "Clients, ordered by their commonest class"
    if partition.unseen:
        caption += " (unseen ones right of the dashed line)"
        for axes in (sizes, holdings):
            axes.axvline(edges[-1 - partition.unseen], color="#c0392b", linestyle="--")
    holdings.set_xlabel(caption)
    merged = grid.shape != (len(classes), len(held))
    scale = "Images of the class (most in a merged cell)" if merged else "Images of the class"
    figure.colorbar(cells, ax=holdings, label=scale, pad=0.015, fraction=0.04, aspect=8 * height)
    figure.savefig(path, dpi=120, metadata={"Software": None})
