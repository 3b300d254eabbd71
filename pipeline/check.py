"""`fedloom check`: all that `plan` validates, and the runs that the file means."""

from pathlib import Path
from typing import Any

from fedloom.planning import plan_study
from fedloom.reporting.store import as_text, flatten
from fedloom.settings.loading import load_study
from fedloom.settings.study import RunSettings

DESCRIBED: dict[str, Any] = {
    "method": {"name", "topology"},
    "model": {"name", "norm"},
    "partition": {"clients", "scheme", "alpha", "classes_per_client"},
    "train": {"rounds", "lr"},
    "stability": {"perturb"},
}


def describe(run: RunSettings) -> str:
    partition, method = run.partition, run.method
    graph = getattr(method, "topology", None)
    skew = {"dirichlet": f" {partition.alpha:g}", "pathological": f" {partition.classes_per_client}"}
    parts = [
        method.name + (f" on {graph}" if graph else ""),
        f"{run.model.name} (norm {run.model.norm})",
        f"{partition.clients or 'all'} clients, {partition.scheme}{skew.get(partition.scheme, '')}",
        f"{run.train.rounds} rounds at lr {run.train.lr:g}",
    ]
    return "; ".join(parts + [f"twin: {run.stability.perturb}"] * (run.stability.perturb != "none"))


def further_settings(run: RunSettings) -> list[str]:
    """Those that `describe` omits and that are not at their default."""
    chosen = flatten(run.model_dump(exclude=DESCRIBED | {"paper": True}, exclude_defaults=True))
    return [f"{key} {as_text(value)}" for key, value in chosen.items()]


def main(path: Path) -> None:
    study = load_study(path)
    plan_study(study)
    trainings = len(study.runs) * len(study.seeds)
    print(
        f"{path} is valid. Study {study.study}: {study.data.name}, "
        f"seeds {list(study.seeds)}, {trainings} trainings"
    )
    width = max(map(len, study.runs))
    further = {name: further_settings(run) for name, run in study.runs.items()}
    common = set.intersection(*map(set, further.values()))
    for name, run in study.runs.items():
        own = [setting for setting in further[name] if setting not in common]
        print(f"  {name:<{width}}  {'; '.join([describe(run), *own])}")
