"""Stage `plan`: validate params.yaml, and write the small files that later stages depend on."""

from fedloom import layout
from fedloom.files import write_json
from fedloom.planning import plan_study
from fedloom.settings.loading import load_study


def main() -> None:
    for path, content in plan_study(load_study(layout.PARAMS)).items():
        write_json(path, content)
