"""Draws curves over seeds and clients' gains."""

import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fedloom.reporting.ablations import Ablation, Grid
from fedloom.reporting.gains import Gains
from fedloom.reporting.results import Finished, Result
from fedloom.reporting.tables import words

CURVES_A_PANEL = 10
PANEL_INCHES = (3.3, 2.6)
STYLE: Any = {
    "text.parse_math": False,  # a $ in a user's text is no formula
    "text.usetex": False,
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.fontsize": 7.5,
    "legend.framealpha": 0.75,
    "legend.edgecolor": "none",
    "savefig.dpi": 130,
}
GUESS_STYLE: Any = {"linestyle": ":", "linewidth": 1.1}
GUESS_COLOUR, GAIN_COLOUR, LOSS_COLOUR = "#555555", "#2a7f62", "#c0432b"


def mean_curve(results: list[Result], measure: str) -> tuple[list[float], np.ndarray, np.ndarray]:
    """Rounds, mean and sample standard deviation, at the rounds that every seed measured."""
    curves = [result.curve(measure) for result in results]
    rounds = [step for step in curves[0] if all(step in curve for curve in curves)]
    values = np.array([[curve[step] for step in rounds] for curve in curves])
    return rounds, values.mean(axis=0), values.std(axis=0, ddof=min(1, len(curves) - 1))


def measured(finished: Finished, runs: Sequence[str], measures: Sequence[str]) -> list[str]:
    return [measure for measure in measures if any(finished[run][0].curve(measure) for run in runs)]


@contextmanager
def _sheet(path: Path, rows: int, columns: int, **options: Any) -> Iterator[tuple[Figure, np.ndarray]]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the page has the name as text
        inches = (PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows + 0.4)
        figure = Figure(figsize=inches, layout="constrained")
        panels = figure.subplots(rows, columns, squeeze=False, **options)
        yield figure, panels
        for panel in panels.flat:
            panel.set_visible(panel.has_data())
        figure.savefig(path)


def _short(text: str, width: int = 36) -> str:
    """Cut in the middle, since the names of related runs tend to differ at their ends."""
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def _colours(runs: Sequence[str], ordered: bool = False) -> dict[str, Any]:
    if ordered:
        return dict(zip(runs, matplotlib.colormaps["viridis"](np.linspace(0.8, 0, len(runs))), strict=True))
    return {run: matplotlib.colormaps["tab10"](index) for index, run in enumerate(runs)}


def _draw_curves(panel: Axes, finished: Finished, colours: dict[str, Any], measure: str) -> list[str]:
    """Returns the runs that have this measure."""
    drawn = []
    for run, colour in colours.items():
        rounds, mean, deviation = mean_curve(finished[run], measure)
        if rounds:
            panel.plot(rounds, mean, color=colour, linewidth=1.4, marker="." if len(rounds) < 6 else "")
            panel.fill_between(rounds, mean - deviation, mean + deviation, color=colour, alpha=0.16, lw=0)
            drawn.append(run)
    if measure == "test_accuracy":
        guesses = {
            run: fmean(result.metrics["majority_accuracy"] for result in finished[run]) for run in drawn
        }
        levels = {guess: colours[run] for run, guess in guesses.items()}
        for guess, colour in levels.items():
            panel.axhline(guess, color=colour if len(levels) > 1 else GUESS_COLOUR, **GUESS_STYLE)
    panel.set_xlabel("round")
    panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    return drawn


def _keys(colours: dict[str, Any], runs: Sequence[str]) -> list[Line2D]:
    return [Line2D([], [], color=colours[run], linewidth=2) for run in runs]


def draw_runs(path: Path, finished: Finished, runs: Sequence[str], measures: Sequence[str]) -> None:
    """A panel a measure, each with these runs."""
    colours = _colours(runs)
    rows = math.ceil(len(measures) / 4)
    with _sheet(path, rows, math.ceil(len(measures) / rows)) as (figure, panels):
        for panel, measure in zip(panels.flat, measures, strict=False):
            _draw_curves(panel, finished, colours, measure)
            panel.set_title(words(measure).capitalize())
        labels = [*map(_short, runs), "majority guess"]
        keys = [*_keys(colours, runs), Line2D([], [], color=GUESS_COLOUR, **GUESS_STYLE)]
        fitting = int(panels.shape[1] * 48 / (max(map(len, labels)) + 8))
        figure.legend(keys, labels, loc="outside upper center", ncols=max(1, fitting), fontsize=8.5)


def _draw_ablation(panel: Axes, finished: Finished, ablation: Ablation, measure: str) -> None:
    runs = list(ablation.levels)
    # Of too many levels, an even spread that keeps both ends.
    kept = np.linspace(0, len(runs) - 1, min(len(runs), CURVES_A_PANEL)).round().astype(int)
    colours = _colours([runs[index] for index in kept], ablation.is_numeric)
    drawn, labels = _draw_curves(panel, finished, colours, measure), ablation.labels
    title = ": ".join(filter(None, [_short(ablation.method), ablation.factor]))
    if len(kept) < len(runs):
        title += f" ({len(kept)} of {len(runs)})"
    context = textwrap.wrap(ablation.context, 44, max_lines=2, placeholder=" …")
    panel.set_title("\n".join([*textwrap.wrap(title, 44), *context]))
    panel.tick_params(labelleft=True)
    names = [_short(labels[run], 24) for run in drawn]
    panel.legend(_keys(colours, drawn), names, ncols=1 + len(drawn) // 6, handlelength=1, columnspacing=1)


def draw_grid(path: Path, finished: Finished, grid: Grid, measure: str) -> None:
    """One measure, in a panel for each group of the grid."""
    with _sheet(path, len(grid), len(grid[0]), sharey="col") as (figure, panels):
        for panel, ablation in zip(panels.flat, (cell for row in grid for cell in row), strict=True):
            if ablation:
                _draw_ablation(panel, finished, ablation, measure)
        figure.supylabel(words(measure).capitalize(), fontsize=10)


def draw_groups(path: Path, finished: Finished, ablations: list[Ablation], measures: Sequence[str]) -> None:
    """A row a group and a column a measure."""
    with _sheet(path, len(ablations), len(measures)) as (_, panels):
        for row, ablation in zip(panels, ablations, strict=True):
            for panel, measure in zip(row, measures, strict=True):
                _draw_ablation(panel, finished, ablation, measure)
                panel.set_ylabel(words(measure).capitalize())


def draw_gains(path: Path, all_gains: list[Gains]) -> None:
    columns = min(4, len(all_gains))
    with _sheet(path, math.ceil(len(all_gains) / columns), columns, sharey=True) as (figure, panels):
        for panel, gains in zip(panels.flat, all_gains, strict=False):
            values = np.sort(gains.values)
            edges, heights = np.linspace(0, 1, len(values) + 1), np.append(values, values[-1])
            panel.fill_between(edges, heights.clip(min=0), step="post", color=GAIN_COLOUR, linewidth=0)
            panel.fill_between(edges, heights.clip(max=0), step="post", color=LOSS_COLOUR, linewidth=0)
            panel.axhline(0, color=GUESS_COLOUR, linewidth=0.8)
            panel.set(title=_short(gains.run), xlabel="clients, from lowest gain to highest", xlim=(0, 1))
            panel.xaxis.set_major_formatter(PercentFormatter(1))
        figure.supylabel("Accuracy minus local", fontsize=10)
