from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

ROWS_A_BLOCK = 4


@dataclass(frozen=True)
class Example:
    caption: str
    image: np.ndarray  # [channels, size, size], from 0 to 1
    maps: dict[str, np.ndarray]


def draw_maps(examples: Sequence[Example], path: Path, show_images: bool) -> None:
    """Rows of an image and its maps, or of the maps alone, in blocks side by side."""
    titles = list(dict.fromkeys(title for example in examples for title in example.maps))
    titles = ["image", *titles] if show_images else titles
    columns = len(titles)
    blocks = min(-(-len(examples) // ROWS_A_BLOCK), 4)
    rows = -(-len(examples) // blocks)
    figure = Figure(figsize=(1.3 * columns * blocks + 0.3 * blocks, 1.3 * rows + 0.25), layout="constrained")
    grid = figure.subplots(rows, columns * blocks, squeeze=False)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], frame_on=False)
    for position, example in enumerate(examples):
        block, row = divmod(position, rows)
        cells = grid[row, block * columns : (block + 1) * columns]
        cells[0].set_ylabel(example.caption, fontsize=7, parse_math=False)
        if show_images:
            cells[0].imshow(example.image.transpose(1, 2, 0), cmap="gray", vmin=0, vmax=1)
        for axes, title in zip(cells, titles, strict=True):
            if title in example.maps:
                if show_images:
                    axes.imshow(example.image.mean(0), cmap="gray", vmin=0, vmax=1)
                axes.imshow(
                    example.maps[title], cmap="turbo", vmin=0, vmax=1, alpha=0.55 if show_images else 1
                )
            axes.set_title(title if row == 0 else "", fontsize=8)
    figure.savefig(path, dpi=110)
