"""Draws a figure of results.md from a finished study: `python -m docs.result_figures FIGURE WORKSPACE`."""

import argparse
import contextlib
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from fedloom import layout
from fedloom.reporting.figures import mean_curve
from fedloom.reporting.results import read_results
from fedloom.settings.loading import load_study

FOLDER = Path(__file__).resolve().parent / "figures"


def draw(axes, finished, run, label, **style):
    """The mean test accuracy over seeds, in a band of one standard deviation."""
    rounds, mean, deviation = mean_curve(finished[run], "test_accuracy")
    (line,) = axes.plot(rounds, mean, label=label, **style)
    axes.fill_between(rounds, mean - deviation, mean + deviation, color=line.get_color(), alpha=0.08, lw=0)
    axes.set(xlabel="round", ylabel="test accuracy")


def guess(axes, finished, run):
    score = fmean(result.metrics["majority_accuracy"] for result in finished[run])
    axes.axhline(score, color="black", linestyle=":", label="guess")


def methods(figure, finished, runs):
    figure.set_size_inches(10, 3.8)
    whole, top = figure.subplots(1, 2)
    for axes in (whole, top):
        for run in runs:
            draw(axes, finished, run, run)
        guess(axes, finished, run)
    whole.set_title("CIFAR-10, 100 clients, Dir(0.1)")
    top.set(title="The top, enlarged", ylim=(0.79, 0.9))
    figure.legend(*whole.get_legend_handles_labels(), loc="outside right upper", frameon=False)


def table5(figure, finished, runs):
    figure.set_size_inches(12, 5.5)
    columns = [run.removesuffix("-serial") for run in runs if run.endswith("-serial")]
    grid = figure.subplots(2, len(columns))
    for (whole, start), run in zip(grid.T, columns, strict=True):
        for name, label, colour in ((run, "FedSimSup", "C0"), (f"{run}-serial", "serial", "C1")):
            draw(whole, finished, name, label, color=colour)
            paper = runs[name].paper.test_accuracy
            whole.axhline(paper, color=colour, linestyle="--", label=f"{label}, the paper's final")
        draw(start, finished, f"{run}-start", None, color="C0")
        draw(start, finished, f"{run}-no-similarity", "without similarity", color="C2")
        start.axhline(0.6, color="grey", linewidth=0.8, label="target")
        start.locator_params("x", integer=True)
        whole.set_title(f"{runs[run].partition.clients} clients, Dir({runs[run].partition.alpha})")
    lines = [line for axes in grid[:, 0] for line in axes.get_legend_handles_labels()[0]]
    figure.legend(handles=lines, loc="outside upper center", ncols=len(lines), frameon=False)


def supervisor(figure, finished, runs):
    figure.set_size_inches(6, 3.2)
    axes = figure.subplots()
    for run in runs:
        draw(axes, finished, run, run)
    guess(axes, finished, run)
    axes.legend(frameon=False)


def tuned(figure, finished, runs):
    figure.set_size_inches(10, 3.4)
    published = [run for run in runs if runs[run].paper.test_accuracy]
    for axes, column in zip(figure.subplots(1, len(published)), published, strict=True):
        for run in (run for run in runs if runs[run].partition == runs[column].partition):
            draw(axes, finished, run, runs[run].method.name)
        axes.axhline(runs[column].paper.test_accuracy, color="black", linestyle="--", label="the paper")
        axes.set_title(f"{runs[column].partition.clients} clients, Dir({runs[column].partition.alpha})")
    axes.legend(frameon=False, loc="lower right")


FIGURES = {function.__name__: function for function in (methods, table5, supervisor, tuned)}


def figure_of(name, workspace):
    figure = Figure(layout="constrained")
    with contextlib.chdir(workspace):
        study = load_study(layout.PARAMS)
        FIGURES[name](figure, read_results(study).finished, study.runs)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=FIGURES)
    parser.add_argument("workspace", type=Path)
    arguments = parser.parse_args()
    path = FOLDER / f"fedsimsup-{arguments.figure}.png"
    figure_of(arguments.figure, arguments.workspace).savefig(path, dpi=110)
