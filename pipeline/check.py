"""`fedloom check`: all that `plan` validates, and the runs that the file means."""

from pathlib import Path

from fedloom.planning import plan_study
from fedloom.settings.loading import load_study
from fedloom.settings.study import RunSettings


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


def main(path: Path) -> None:
    study = load_study(path)
    plan_study(study)
    trainings = len(study.runs) * len(study.seeds)
    print(
        f"{path} is valid. Study {study.study}: {study.data.name}, "
        f"seeds {list(study.seeds)}, {trainings} trainings"
    )
    width = max(map(len, study.runs))
    for name, run in study.runs.items():
        print(f"  {name:<{width}}  {describe(run)}")
