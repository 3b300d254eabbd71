"""Counting helpers that the partition schemes share."""

import bisect

import numpy as np


def members(groups: np.ndarray, count: int) -> list[np.ndarray]:
    """The positions that hold 0, those that hold 1, and so on. Negative entries belong to no group."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.searchsorted(groups[order], np.arange(count)))[1:]


def fill_lowest(levels: np.ndarray, amount: int) -> np.ndarray:
    """How many of `amount` units each entry gets if every unit goes to the lowest entry."""
    heights = range(levels.min(), levels.min() + amount + 1)
    reached = bisect.bisect_right(heights, amount, key=lambda height: np.maximum(height - levels, 0).sum())
    height = heights[reached - 1]
    added = np.maximum(height - levels, 0)
    added[np.flatnonzero(levels <= height)[: amount - added.sum()]] += 1
    return added
