import pytest
from ruamel.yaml import YAML

from fedloom.pipeline import check
from fedloom.settings.loading import load_study
from tests.pipeline.workspace import ROOT
from tests.support import made_up_data, trained

STUDIES = sorted(path.stem for path in (ROOT / "studies").glob("*.yaml"))


@pytest.mark.parametrize("name", STUDIES)
def test_check_accepts_every_study(name, tmp_path, monkeypatch, capsys):
    (tmp_path / "imagenet64").mkdir()
    (tmp_path / "imagenet64/train-0.parquet").touch()
    monkeypatch.setenv("FEDLOOM_DATA", str(tmp_path))
    path = ROOT / f"studies/{name}.yaml"
    check.main(path)
    heading, *runs = capsys.readouterr().out.splitlines()
    assert f"is valid. Study {name}:" in heading
    assert [line.split()[0] for line in runs] == list(YAML().load(path)["runs"])


@pytest.mark.parametrize(("name", "run"), [("cifar10", "cpfl"), ("cifar100", "dpfl"), ("small", "theorem")])
def test_stability_studies_run_a_round_on_a_subset(name, run):
    sections = load_study(ROOT / f"studies/stability-{name}.yaml").runs[run].model_dump(exclude={"compute"})
    sections["train"] |= {"rounds": 1, "epochs": 1, "participation": 1 if name == "small" else 0.2}
    (row,) = trained(sections.pop("method"), data=made_up_data((2,) * 5), **sections).history
    assert row["parameter_distance"] > 0
