"""Stored images as maps whose samples lie side by side."""

import numpy as np

from fedloom.federation.compiled.lanes import Array, entry_point


@entry_point
def gather(
    pixels: Array, rows: Array, draws: Array, margin: int, scale: Array, shift: Array, maps: Array
) -> None:
    """`Images.stacked` for `maps` [clients, channels, side, side, samples]. `draws` may be empty."""
    clients, channels, side, _, count = maps.shape
    turned = np.empty((side, side, count), np.uint8)
    line = turned.ravel()
    for client in range(clients):
        for channel in range(channels):
            for sample in range(count):
                plane = pixels[rows[client, sample], channel]
                if not len(draws):
                    for y in range(side):
                        for x in range(side):
                            turned[y, x, sample] = plane[y, x]
                    continue
                top, left, flip = draws[client, sample]
                first, step = (side - 1 + margin - left, -1) if flip else (left - margin, 1)
                for y in range(side):
                    for x in range(side):
                        row, column = np.uintp(y + top - margin), np.uintp(first + step * x)
                        turned[y, x, sample] = plane[row, column] if max(row, column) < np.uintp(side) else 0
            factor, offset, values = scale[channel], shift[channel], maps[client, channel].ravel()
            for place in range(len(line)):
                values[place] = np.float32(line[place]) * factor + offset
