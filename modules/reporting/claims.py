"""Verdicts on a study's claims, from differences paired by seed."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from fedloom.reporting.markup import Table
from fedloom.reporting.results import Finished
from fedloom.reporting.seeds import mean_interval
from fedloom.reporting.tables import signed, words
from fedloom.settings.claims import Claim, Comparison

SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supported", "contradicted", "inconclusive"
CSV_COLUMNS = (
    *("claim", "statement", "claim_verdict", "metric", "higher", "lower", "over"),
    *("paired_seeds", "effect", "interval_low", "interval_high", "verdict"),
)
RULE = (
    "An effect is the mean of the differences paired by seed, higher minus lower. A comparison is supported "
    "if its 95% t interval lies above 0 and contradicted if it lies below; otherwise, or with fewer than two "
    "paired seeds, it is inconclusive. A claim is supported if all its comparisons are, and contradicted if "
    "any is. The intervals are not widened for the number of comparisons."
)


@dataclass(frozen=True)
class Outcome:
    comparison: Comparison
    differences: list[float]

    @property
    def effect(self) -> float | None:
        return fmean(self.differences) if self.differences else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return mean_interval(self.differences) if self.differences else None

    @property
    def verdict(self) -> str:
        low, high = self.interval or (0, 0)
        return SUPPORTED if low > 0 else CONTRADICTED if high < 0 else INCONCLUSIVE


@dataclass(frozen=True)
class Judgement:
    name: str
    statement: str
    outcomes: list[Outcome]

    @property
    def verdict(self) -> str:
        verdicts = {outcome.verdict for outcome in self.outcomes}
        if CONTRADICTED in verdicts:
            return CONTRADICTED
        return SUPPORTED if verdicts == {SUPPORTED} else INCONCLUSIVE

    @property
    def table(self) -> Table:
        rows = [
            [
                words(outcome.comparison.metric),
                outcome.comparison.higher,
                outcome.comparison.lower,
                words(outcome.comparison.over),
                str(len(outcome.differences)),
                "not measured" if outcome.effect is None else signed(outcome.effect),
                " to ".join(map(signed, outcome.interval or ())),
                outcome.verdict,
            ]
            for outcome in self.outcomes
        ]
        header = ["Measure", "Expected higher", "Expected lower", "Over", "Seeds", "Effect", "95% interval"]
        return Table(
            f"{self.name}: {self.verdict}", [*header, "Verdict"], rows, self.statement, text_columns=4
        )


def _by_seed(finished: Finished, run: str, comparison: Comparison) -> dict[int, float]:
    curves = {result.files.seed: result.curve(comparison.metric) for result in finished.get(run, [])}
    return {
        seed: fmean(curve.values()) if comparison.over == "all_rounds" else curve[max(curve)]
        for seed, curve in curves.items()
        if curve
    }


def _compare(finished: Finished, comparison: Comparison) -> Outcome:
    higher, lower = (_by_seed(finished, run, comparison) for run in (comparison.higher, comparison.lower))
    return Outcome(comparison, [higher[seed] - lower[seed] for seed in higher if seed in lower])


def judge(claims: dict[str, Claim], finished: Finished) -> list[Judgement]:
    return [
        Judgement(name, claim.statement, [_compare(finished, comparison) for comparison in claim.expect])
        for name, claim in claims.items()
    ]


def claim_rows(judgements: list[Judgement]) -> Iterable[dict[str, object]]:
    for judgement in judgements:
        for outcome in judgement.outcomes:
            low, high = outcome.interval or (None, None)
            yield outcome.comparison.model_dump() | {
                "claim": judgement.name,
                "statement": judgement.statement,
                "claim_verdict": judgement.verdict,
                "paired_seeds": len(outcome.differences),
                "effect": outcome.effect,
                "interval_low": low,
                "interval_high": high,
                "verdict": outcome.verdict,
            }
