"""The rows of summary.csv as tables to read."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from fedloom.reporting.markup import Table

SummaryRow = dict[str, Any]  # a figure that does not apply is absent or None
Cell = Callable[[SummaryRow], str]
Format = Callable[[float], str]


def fraction(value: float) -> str:
    return f"{value:.3f}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"


def tenths(value: float) -> str:
    return f"{value:,.1f}".removesuffix(".0")


def signed(value: float) -> str:
    return ("+" if value > 0 else "") + number(value)


def size(value: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if value < 999.5:
            return f"{value:.3g} {unit}"
        value /= 1000
    return f"{number(value)} TB"


def words(name: str) -> str:
    return name.replace("_", " ")


def _plain(column: str, form: Format = number) -> Cell:
    return lambda row: "" if row.get(column) is None else form(row[column])


def _same_decimals(values: list[float]) -> Format:
    """Three digits of the largest value."""
    largest = max(map(abs, values))
    if not 1e-4 <= largest < 1e6:
        return number
    return lambda value: f"{value:,.{max(0, 2 - math.floor(math.log10(largest)))}f}"


def _spread(figure: str, form: Format | None = None) -> Cell:
    def cell(row: SummaryRow) -> str:
        values = [value for part in ("mean", "std") if (value := row.get(f"{figure}_{part}")) is not None]
        return " ± ".join(map(form or _same_decimals(values), values)) if values else ""

    return cell


def _accuracy(figure: str) -> Cell:
    return _spread(figure, fraction)


def _guess(figure: str) -> Cell:
    return _plain(f"{figure}_mean", fraction)


def _seeds(row: SummaryRow) -> str:
    complete = row["seeds"] == row["planned_seeds"]
    return f"{row['seeds']:.0f}" + ("" if complete else f" of {row['planned_seeds']:.0f}")


def _rounds_to_target(row: SummaryRow) -> str:
    if not row["seeds_at_target"]:
        return "not reached"
    if row["seeds_at_target"] == row["seeds"]:
        return _spread("rounds_to_target", tenths)(row)
    rounds = tenths(row["rounds_where_reached_mean"])
    return f"{rounds} (only {row['seeds_at_target']:.0f} of {row['seeds']:.0f})"


def _target_columns(rows: list[SummaryRow]) -> list[tuple[str, Cell]]:
    targets = {row["target_accuracy"] for row in rows}
    if len(targets) == 1:
        return [(f"Rounds to {targets.pop():g}", _rounds_to_target)]
    return [("Target", _plain("target_accuracy")), ("Rounds to it", _rounds_to_target)]


def _table(title: str, rows: list[SummaryRow], columns: Sequence[tuple[str, Cell]], note: str = "") -> Table:
    """Rows and columns with nothing to show are dropped."""
    shown = [(heading, cell) for heading, cell in columns if any(map(cell, rows))]
    cells = [[row["run"], *(cell(row) for _, cell in shown)] for row in rows]
    header = ["Run", *(heading for heading, _ in shown)]
    return Table(title, header, [row for row in cells if any(row[1:])], note)


def _having(rows: list[SummaryRow], *columns: str) -> list[SummaryRow]:
    return [row for row in rows if any(row.get(column) is not None for column in columns)]


def headline_table(rows: list[SummaryRow]) -> Table:
    columns = [
        ("Seeds", _seeds),
        ("Accuracy", _accuracy("test_accuracy")),
        ("Guess", _guess("majority_accuracy")),
        ("Worst tenth", _accuracy("test_accuracy_worst_tenth")),
        ("Their guess", _guess("majority_accuracy_worst_tenth")),
        *_target_columns(rows),
        ("Sent", _plain("bytes_sent_mean", size)),
    ]
    note = (
        "Mean ± standard deviation over seeds. Guess: the accuracy of always answering with a client's "
        "commonest training class. Worst tenth: the mean of the clients that score lowest in that run, so "
        "their guess differs between runs. Rounds to the target count in steps of train.eval_every."
    )
    return _table("Test accuracy", rows, columns, note)


def _paper_table(rows: list[SummaryRow]) -> Table:
    by_rounds = _having(rows, "paper_rounds_to_target")
    columns = [
        ("Accuracy", _accuracy("test_accuracy")),
        ("Guess", _guess("majority_accuracy")),
        ("Paper", _plain("paper_test_accuracy", fraction)),
        ("Difference", _plain("test_accuracy_minus_paper", "{:+.3f}".format)),
        *(_target_columns(by_rounds) if by_rounds else []),
        ("Paper", _plain("paper_rounds_to_target")),
        ("Difference", _plain("rounds_to_target_minus_paper", signed)),
    ]
    published = _having(rows, "paper_test_accuracy", "paper_rounds_to_target")
    return _table("Beside the paper", published, columns, "A difference is ours minus the paper's.")


def detail_tables(rows: list[SummaryRow]) -> list[Table]:
    clients = [
        ("Accuracy by client", _accuracy("test_accuracy_by_client")),
        ("Guess", _guess("majority_accuracy_by_client")),
        ("Never sampled", _plain("never_sampled_clients_mean", tenths)),
        ("Unseen, before", _accuracy("unseen_accuracy_before")),
        ("Unseen, after", _accuracy("unseen_accuracy_after")),
        ("Guess", _guess("unseen_majority_accuracy")),
    ]
    stability = [
        ("Train loss", _spread("train_loss")),
        ("Gap in loss", _spread("generalization_gap")),
        ("Gap in error", _accuracy("generalization_gap_error")),
        ("Parameter distance", _spread("parameter_distance")),
        ("Shared", _plain("parameter_distance_shared_mean")),
        ("Personal", _plain("parameter_distance_personal_mean")),
        ("Loss difference", _spread("loss_difference")),
        ("Largest", _plain("loss_difference_max_mean")),
    ]
    cost = [
        ("Kept round", _plain("round_mean", tenths)),
        ("Training seconds", _spread("train_seconds", tenths)),
        ("Busiest node, a round", _plain("busiest_node_bytes_mean", size)),
        ("Lambda", _plain("graph_lambda_mean")),
        ("Spectral gap", _plain("spectral_gap_mean")),
        ("Kappa at p = 0.5", _plain("kappa_mean")),
        ("Consensus distance", _spread("consensus_distance")),
    ]
    tables = [
        _paper_table(rows),
        _table("Clients", rows, clients, "Each client counts once. Unseen clients took no part in training."),
        _table(
            "Generalization and stability",
            rows,
            stability,
            "A gap is test minus train. Distances and differences are between a run and its twin. Shared and "
            "Personal are the distance's parts; Largest is the loss difference of the worst test image.",
        ),
        _table(
            "Cost and graph", rows, cost, "A graph with a small lambda mixes quickly; kappa enters the bound."
        ),
    ]
    return [table for table in tables if table.rows]


def _map_rows(row: SummaryRow) -> list[SummaryRow]:
    """A row for each of a run's maps, whose figures carry the map's name unless it is the only one."""
    matches = (re.fullmatch(r"(cam_.*)(blank_share|spread)_mean", name) for name in row)
    prefixes = dict.fromkeys(match[1] for match in matches if match)
    return [
        row
        | {name.removeprefix(prefix): value for name, value in row.items() if name.startswith(prefix)}
        | {"map": prefix.removeprefix("cam_").rstrip("_") or "model"}
        for prefix in prefixes
    ]


def cam_table(rows: list[SummaryRow]) -> Table:
    columns = [
        ("Map", lambda row: row["map"]),
        ("Seeds", _plain("seeds_with_cam")),
        ("Images", _plain("cam_images_mean")),
        ("Blank", _plain("blank_share_mean", "{:.1%}".format)),
        ("Spread", _spread("spread", fraction)),
        ("Regions", _spread("regions")),
        ("Confidence fall", _spread("confidence_fall", fraction)),
        ("Control", _spread("confidence_fall_control", fraction)),
        ("Overlap", _spread("cam_overlap", fraction)),
    ]
    note = (
        "Spread: the share of the image that an even map of the same entropy would cover. Regions: the "
        "separate patches among the hottest pixels. Confidence fall: when those pixels are removed. Control: "
        "when the same shape, turned by half a circle, is removed. Overlap: intersection over union of two "
        "maps' hottest pixels. Blank maps are only counted."
    )
    return _table("CAM figures of merit", [own for row in rows for own in _map_rows(row)], columns, note)
