"""Draws a figure of results.md from a finished study: `python -m docs.result_figures FIGURE WORKSPACE`."""

import argparse
import json
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from fedloom.settings.loading import load_study


def draw(axes, workspace, run, label, **style):
    """The mean test accuracy over seeds, in a band of one standard deviation."""
    rows = pd.concat(map(pd.read_csv, workspace.glob(f"results/{run}/*/history.csv")))
    curve = rows.groupby("round").test_accuracy.agg(["mean", "std"]).dropna(subset="mean")
    (line,) = axes.plot(curve["mean"], label=label, **style)
    low, high = curve["mean"] - curve["std"], curve["mean"] + curve["std"]
    axes.fill_between(curve.index, low, high, color=line.get_color(), alpha=0.08, linewidth=0)
    axes.set(xlabel="round", ylabel="test accuracy")


def guess(axes, workspace, run):
    scores = [json.loads(path.read_text()) for path in workspace.glob(f"results/{run}/*/metrics.json")]
    axes.axhline(pd.DataFrame(scores).majority_accuracy.mean(), color="black", linestyle=":", label="guess")


def methods(figure, workspace, runs):
    figure.set_size_inches(10, 3.8)
    whole, top = figure.subplots(1, 2)
    for axes in (whole, top):
        for run in runs:
            draw(axes, workspace, run, run)
        guess(axes, workspace, run)
    whole.set_title("CIFAR-10, 100 clients, Dir(0.1)")
    top.set(title="The top, enlarged", ylim=(0.79, 0.9))
    figure.legend(*whole.get_legend_handles_labels(), loc="outside right upper", frameon=False)


def table5(figure, workspace, runs):
    figure.set_size_inches(12, 5.5)
    columns = [run.removesuffix("-serial") for run in runs if run.endswith("-serial")]
    grid = figure.subplots(2, len(columns))
    for (whole, start), run in zip(grid.T, columns, strict=True):
        for name, label, colour in ((run, "FedSimSup", "C0"), (f"{run}-serial", "serial", "C1")):
            draw(whole, workspace, name, label, color=colour)
            paper = runs[name].paper.test_accuracy
            whole.axhline(paper, color=colour, linestyle="--", label=f"{label}, the paper's final")
        draw(start, workspace, f"{run}-start", None, color="C0")
        draw(start, workspace, f"{run}-no-similarity", "without similarity", color="C2")
        start.axhline(0.6, color="grey", linewidth=0.8, label="target")
        start.locator_params("x", integer=True)
        whole.set_title(f"{runs[run].partition.clients} clients, Dir({runs[run].partition.alpha})")
    lines = [line for axes in grid[:, 0] for line in axes.get_legend_handles_labels()[0]]
    figure.legend(handles=lines, loc="outside upper center", ncols=len(lines), frameon=False)


def supervisor(figure, workspace, runs):
    figure.set_size_inches(6, 3.2)
    axes = figure.subplots()
    for run in runs:
        draw(axes, workspace, run, run)
    guess(axes, workspace, run)
    axes.legend(frameon=False)


if __name__ == "__main__":
    figures = {function.__name__: function for function in (methods, table5, supervisor)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=figures)
    parser.add_argument("workspace", type=Path)
    arguments = parser.parse_args()
    figure = Figure(layout="constrained")
    figures[arguments.figure](
        figure, arguments.workspace, load_study(arguments.workspace / "params.yaml").runs
    )
    figure.savefig(Path(__file__).parent / f"figures/fedsimsup-{arguments.figure}.png", dpi=110)
