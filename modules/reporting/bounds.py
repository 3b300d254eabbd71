"""The theory's bounds beside the measurements."""

from typing import Any

from fedloom.reporting.markup import Table
from fedloom.reporting.results import Result
from fedloom.reporting.tables import number, words

CAVEAT = (
    "The constants are estimates at sampled points of a run's own models, not suprema, so a bound here is "
    "an indication and no guarantee. It says nothing about a run that breaks its conditions, and a vacuous "
    "bound is no tighter than a trivial one, such as the largest loss."
)


def _shown(value: float | None, otherwise: str = "") -> str:
    return otherwise if value is None else number(value)


def _reading(bound: dict[str, Any]) -> str:
    faults = ["vacuous"] if bound["vacuous"] else []
    if bound["unmet"]:
        faults.append(f"conditions not met: {'; '.join(bound['unmet'])}")
    if faults or bound["value"] is None or bound["measured"] is None:
        return "; ".join(faults) or "nothing to compare"
    return "holds" if bound["measured"] <= bound["value"] else "exceeded by the measurement"


def bound_tables(results: list[Result]) -> list[Table]:
    asked = {
        result.name: result.evaluation["bounds"] for result in results if result.evaluation.get("bounds")
    }
    if not asked:
        return []
    comparisons = [
        [
            name,
            bound["name"],
            _reading(bound),
            words(bound["measured_name"] or ""),
            _shown(bound["measured"], "not measured"),
            _shown(bound["value"], "undefined"),
        ]
        for name, bounds in asked.items()
        for bound in bounds["results"]
    ]
    comparisons += [
        [name, "none", "no theorem covers this method", "", "", ""]
        for name, bounds in asked.items()
        if not bounds["results"]
    ]
    names = list(dict.fromkeys(constant for bounds in asked.values() for constant in bounds["constants"]))
    constants = [
        [name, *(_shown(bounds["constants"].get(constant)) for constant in names)]
        for name, bounds in asked.items()
    ]
    header = ["Run", "Bound", "Reading", "Measure", "Measured", "Bound's value"]
    return [
        Table("Bound beside measurement", header, comparisons, CAVEAT, text_columns=4),
        Table("Estimated constants", ["Run", *names], constants),
    ]
