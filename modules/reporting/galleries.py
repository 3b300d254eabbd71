"""The sections of the page that hold pictures. Each has a limit, so the page stays small."""

import json
from pathlib import Path

from fedloom import layout
from fedloom.reporting import figures
from fedloom.reporting.ablations import METHOD, ablation_table, arrange, chunks, find_ablations
from fedloom.reporting.gains import Gains, gains_table
from fedloom.reporting.markup import Table
from fedloom.reporting.page import Picture, Section
from fedloom.reporting.results import Finished, Result
from fedloom.reporting.store import as_text
from fedloom.reporting.tables import words

FIGURES = layout.REPORT / "figures"
MAX_CURVE_SHEETS, MAX_GRIDS, MAX_METHOD_GROUPS, MAX_GAIN_PANELS, MAX_TILES = 10, 4, 4, 24, 12
ABLATION_MEASURES = ("test_accuracy", "train_loss", "generalization_gap", "parameter_distance")
CURVE_MEASURES = (
    *("test_accuracy", "validation_accuracy", "test_loss", "train_loss", "generalization_gap"),
    *("parameter_distance", "loss_difference", "consensus_distance"),
)
BANDS = (
    "A line is the mean over seeds and its band one standard deviation. "
    "A dotted line is the accuracy of guessing each client's commonest training class."
)
IN_MLFLOW = "MLflow has every run's curves"
IN_RESULTS = f"the others are under {layout.RESULTS}/ and in MLflow"


def _numbered(name: str, index: int) -> Path:
    return FIGURES / (f"{name}-{index + 1}.png" if index else f"{name}.png")


def _saved(path: Path, caption: str) -> Picture:
    return Picture(path, f"{caption} ({path.relative_to(layout.REPORT).as_posix()})")


def curves_section(finished: Finished) -> Section:
    section = Section("Curves", [BANDS])
    shown = section.bounded(list(finished), MAX_CURVE_SHEETS * figures.CURVES_A_PANEL, "runs", IN_MLFLOW)
    for index, runs in enumerate(chunks(shown, figures.CURVES_A_PANEL)):
        path = _numbered("curves", index)
        figures.draw_runs(path, finished, runs, figures.measured(finished, runs, CURVE_MEASURES))
        section.pictures.append(_saved(path, ", ".join(runs)))
    return section


def ablations_section(finished: Finished) -> Section:
    ablations = find_ablations({run: results[0].record["settings"] for run, results in finished.items()})
    section = Section("Ablations", [f"The runs of a panel differ in one setting. {BANDS}"])
    section.folded_tables.append(ablation_table(ablations))
    grids = arrange([ablation for ablation in ablations if ablation.factor != METHOD])
    for index, grid in enumerate(section.bounded(grids, MAX_GRIDS, "grids", IN_MLFLOW)):
        runs = [run for row in grid for cell in row if cell for run in cell.levels]
        for measure in figures.measured(finished, runs, ABLATION_MEASURES):
            path = _numbered(f"ablation-{measure}", index)
            figures.draw_grid(path, finished, grid, measure)
            section.pictures.append(_saved(path, words(measure).capitalize()))

    # A group of all the runs would only repeat the curves.
    of_methods = [
        group for group in ablations if group.factor == METHOD and len(group.levels) < len(finished)
    ]
    of_methods.sort(key=lambda group: -len(group.levels))
    if groups := section.bounded(of_methods, MAX_METHOD_GROUPS, "comparisons of methods", IN_MLFLOW):
        path, runs = FIGURES / "methods.png", [run for group in groups for run in group.levels]
        figures.draw_groups(path, finished, groups, figures.measured(finished, runs, ABLATION_MEASURES))
        section.pictures.append(_saved(path, "Methods at equal settings"))
    return section


def gains_section(all_gains: list[Gains]) -> Section:
    section = Section("Gains")
    if all_gains:
        path = FIGURES / "gains.png"
        figures.draw_gains(path, section.bounded(all_gains, MAX_GAIN_PANELS, "runs", "gains.csv has all"))
        section.tables.append(gains_table(all_gains))
        section.pictures.append(_saved(path, "Each client's gain or loss"))
    return section


def _with_picture(finished: Finished, picture: str) -> list[Result]:
    """Every run's first seed comes before any run's second."""
    ranked = [(rank, result) for results in finished.values() for rank, result in enumerate(results)]
    return [result for _, result in sorted(ranked, key=lambda item: item[0]) if picture in result.pictures]


def _run_names(results: list[Result]) -> str:
    names = list(dict.fromkeys(result.files.run for result in results))
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")


def partitions_section(finished: Finished) -> Section:
    distinct: dict[str, list[Result]] = {}
    for result in _with_picture(finished, "partition"):
        draw = [result.record["settings"]["partition"], result.record["data_hash"], result.files.seed]
        distinct.setdefault(json.dumps(draw, sort_keys=True), []).append(result)
    section = Section("Partitions", ["Which client holds which classes."], tiled=True)
    for sharers in section.bounded(list(distinct.values()), MAX_TILES, "partitions", IN_RESULTS):
        first = sharers[0]
        scheme = first.record["settings"]["partition"]["scheme"]
        caption = f"{scheme}, seed {first.files.seed}: {_run_names(sharers)}"
        section.pictures.append(Picture(first.pictures["partition"], caption))
    return section


def graphs_section(finished: Finished) -> Section:
    distinct: dict[bytes, list[Result]] = {}
    for result in _with_picture(finished, "graph"):
        distinct.setdefault(result.pictures["graph"].read_bytes(), []).append(result)
    section = Section("Graphs", ["Who exchanges models with whom."], tiled=True)
    for sharers in section.bounded(list(distinct.values()), MAX_TILES, "graphs", IN_RESULTS):
        section.pictures.append(Picture(sharers[0].pictures["graph"], _run_names(sharers)))
    return section


def cam_section(finished: Finished, merit: Table) -> Section:
    section = Section("CAM", ["Where the models look, for one seed of each run."], tiled=True)
    section.tables += [merit] if merit.rows else []
    first_seeds: dict[str, Result] = {}
    for result in _with_picture(finished, "cam"):
        first_seeds.setdefault(result.files.run, result)
    for result in section.bounded(list(first_seeds.values()), MAX_TILES, "runs", IN_RESULTS):
        layers = "; ".join(
            f"{words(name)} at {as_text(layer)}" for name, layer in result.cam["layers"].items()
        )
        section.pictures.append(Picture(result.pictures["cam"], f"{result.name}: {layers}"))
        if clients := result.pictures.get("cam_clients"):
            section.pictures.append(Picture(clients, f"{result.name}: one image, several clients"))
    return section
