import pytest
from ruamel.yaml import YAML

from docs.result_figures import figure_of
from tests.pipeline.workspace import ROOT
from tests.reporting.synthetic import make_study


@pytest.mark.parametrize(
    ("name", "study", "lines"),
    [
        ("methods", "methods-cifar10", [11, 11]),
        ("table5", "table5-cifar10", [4] * 4 + [3] * 4),
        ("supervisor", "supervisor", [3]),
        ("tuned", "tuned", [3, 3]),
    ],
)
def test_each_figure_of_the_manual_fits_its_study(name, study, lines, workspace):
    runs = YAML(typ="safe").load(ROOT / f"studies/fedsimsup-{study}.yaml")["runs"]
    for run in filter(None, runs.values()):
        run.get("train", {}).pop("rounds", None)
    make_study(runs, method={"name": "fedsimsup"})
    assert [len(axes.lines) for axes in figure_of(name, workspace).axes] == lines
