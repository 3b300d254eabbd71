"""The rows of summary.csv: each run's figures over its finished seeds."""

from statistics import fmean
from typing import Any

from fedloom.reporting.results import Finished, Result
from fedloom.reporting.seeds import mean_and_deviation
from fedloom.reporting.tables import SummaryRow
from fedloom.settings.study import Study

LEADING_COLUMNS = ("run", "method", "seeds", "planned_seeds", "test_accuracy_mean", "test_accuracy_std")


def seed_figures(result: Result) -> dict[str, float]:
    ranked = sorted(result.trained_clients, key=lambda client: client["test_accuracy"])
    worst_tenth = ranked[: max(1, len(ranked) // 10)]
    figures = (
        result.metrics
        | {"majority_accuracy_worst_tenth": fmean(client["majority_accuracy"] for client in worst_tenth)}
        | {f"cam_{name}": value for name, value in result.cam.get("figures", {}).items()}
    )
    return {name: value for name, value in figures.items() if value is not None}


def summary_rows(study: Study, finished: Finished) -> list[SummaryRow]:
    return [_summary_row(study, run, results) for run, results in finished.items()]


def summary_columns(rows: list[SummaryRow]) -> list[str]:
    return list(dict.fromkeys([*LEADING_COLUMNS, *(column for row in rows for column in row)]))


def _summary_row(study: Study, run: str, results: list[Result]) -> SummaryRow:
    sections = study.runs[run]
    by_figure: dict[str, list[float]] = {}
    for result in results:
        for name, value in seed_figures(result).items():
            by_figure.setdefault(name, []).append(value)

    # A mean over the seeds that reached the target flatters the run, so it has a name of its own.
    reached = by_figure.pop("rounds_to_target", [])
    if reached:
        by_figure["rounds_to_target" if len(reached) == len(results) else "rounds_where_reached"] = reached

    row: dict[str, Any] = {
        "run": run,
        "method": sections.method.name,
        "seeds": len(results),
        "planned_seeds": len(study.seeds),
        "target_accuracy": sections.evaluate.target_accuracy,
        "seeds_at_target": len(reached),
        "seeds_with_cam": sum(bool(result.cam) for result in results),
    }
    for name, values in by_figure.items():
        row[f"{name}_mean"], row[f"{name}_std"] = mean_and_deviation(values)
    for name, published in sections.paper.model_dump(exclude_none=True).items():
        row[f"paper_{name}"] = published
        if f"{name}_mean" in row:
            row[f"{name}_minus_paper"] = row[f"{name}_mean"] - published
    return row
