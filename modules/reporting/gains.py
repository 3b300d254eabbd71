"""Each client's gain or loss from taking part, against training alone."""

from dataclasses import dataclass
from statistics import fmean

from fedloom.reporting.markup import Table
from fedloom.reporting.results import Finished, Result
from fedloom.reporting.store import flatten

CSV_COLUMNS = (
    *("run", "local_run", "seed", "client", "test_samples"),
    *("test_accuracy", "local_accuracy", "majority_accuracy", "gain"),
)


@dataclass(frozen=True)
class Gains:
    run: str
    local_run: str
    clients: list[dict[str, float]]  # one for each client in each seed that both runs finished

    @property
    def values(self) -> list[float]:
        return [client["gain"] for client in self.clients]

    @property
    def rows(self) -> list[dict[str, object]]:
        return [{"run": self.run, "local_run": self.local_run, **client} for client in self.clients]


def _paired_clients(results: list[Result], baselines: list[Result]) -> list[dict[str, float]]:
    by_draw = {(local.files.seed, local.record["data_hash"]): local for local in baselines}
    clients = []
    for result in results:
        if local := by_draw.get((result.files.seed, result.record["data_hash"])):
            alone = {client["client"]: client["test_accuracy"] for client in local.trained_clients}
            clients += [
                client
                | {
                    "seed": result.files.seed,
                    "client": int(client["client"]),
                    "test_samples": int(client["test_samples"]),
                    "local_accuracy": alone[client["client"]],
                    "gain": client["test_accuracy"] - alone[client["client"]],
                }
                for client in result.trained_clients
            ]
    return clients


def gains_over_local(finished: Finished) -> list[Gains]:
    """Of several `local` runs on a run's partition, the one with the most settings in common is taken."""
    sections = {run: results[0].record["settings"] for run, results in finished.items()}
    local = {run: flatten(own) for run, own in sections.items() if own["method"]["name"] == "local"}
    found = []
    for run in (run for run in finished if run not in local):
        settings = flatten(sections[run])
        distances = {
            name: sum(settings.get(key) != value for key, value in local[name].items())
            for name in local
            if sections[name]["partition"] == sections[run]["partition"]
        }
        if distances:
            baseline = min(distances, key=distances.__getitem__)
            found.append(Gains(run, baseline, _paired_clients(finished[run], finished[baseline])))
    return [gains for gains in found if gains.clients]


def gains_table(all_gains: list[Gains]) -> Table:
    rows = [
        [
            gains.run,
            gains.local_run,
            f"{fmean(gains.values):+.3f}",
            f"{fmean(gain > 0 for gain in gains.values):.0%}",
            f"{fmean(gain < 0 for gain in gains.values):.0%}",
            f"{min(gains.values):+.3f}",
            f"{max(gains.values):+.3f}",
        ]
        for gains in all_gains
    ]
    header = ["Run", "Against", "Mean gain", "Clients better off", "Worse off", "Lowest", "Highest"]
    note = "A client's test accuracy minus its accuracy when it trains alone, over the clients of all seeds."
    return Table("Gain over local training", header, rows, note, text_columns=2)
