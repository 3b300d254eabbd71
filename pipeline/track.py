"""The track stage. It always runs, since a result restored from DVC's cache has logged nothing."""

from fedloom import layout
from fedloom.reporting.results import read_results
from fedloom.reporting.sync import sync
from fedloom.settings.loading import load_study


def main() -> None:
    study = load_study(layout.PARAMS)
    trained = read_results(study).trained
    updated = sync(study.study, trained)
    planned = len(study.runs) * len(study.seeds)
    print(f"MLflow holds {len(trained)} of the study's {planned} runs; {updated} updated now.")
