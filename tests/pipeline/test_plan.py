"""Exactly the affected stages rerun."""

import json
import shutil
import sys

import pytest
from ruamel.yaml import YAML

from fedloom import fingerprints, layout
from fedloom.planning import plan_study, stage_code
from fedloom.settings.loading import load_study, parse_study
from tests.pipeline.workspace import ROOT, SMALL, Workspace

RUNS = {"a": {"method": {"name": "fedsimsup"}}, "b": {"method": {"name": "dpfl", "topology": "ring"}}}
# They choose and start a stage, and the settings' whole effect is the values in the plan.
UNHASHED = ("fedloom.settings", "fedloom.pipeline.cli", "fedloom.pipeline.stage", "fedloom.resume_state")
RUN_AND_LIST_MODULES = """
import json, sys
from fedloom.pipeline.cli import main
main()
print(json.dumps(list(sys.modules)))
"""


def plans(params):
    return {
        path.with_suffix("").as_posix().removeprefix("plan/").removeprefix("runs/"): plan
        for path, plan in plan_study(parse_study(params)).items()
    }


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        ({"cam": {"images": 3}}, "a/cam b/cam report"),
        ({"evaluate": {"target_accuracy": 0.1}}, "a/evaluate b/evaluate report"),
        ({"train": SMALL["train"] | {"participation": 1}}, "a/train report"),
        ({"train": SMALL["train"] | {"lr_decay": 0.5}}, ""),
        ({"partition": {"clients": 6, "classes_per_client": 5}}, ""),
        ({"data": {"limit": 300}}, "a/partition a/train b/partition b/train report"),
        ({"compute": {"accelerator": "cpu", "checkpoint_seconds": 1}}, "report study"),
        ({"study": "renamed"}, "report study"),
        ({"seeds": [0, 1]}, "report"),
        ({"paper": {"test_accuracy": 0.9}}, "report"),
        ({"runs": {"a": RUNS["a"]}}, "report study"),
    ],
    ids=str,
)
def test_an_edit_changes_only_the_plans_that_read_it(edit, changed):
    before, after = plans(SMALL | {"runs": RUNS}), plans(SMALL | {"runs": RUNS} | edit)
    assert sorted(name for name in after if after[name] != before[name]) == changed.split()


def test_changed_data_changes_the_preprocessing_plan(tmp_path):
    for name in ("cat/1.png", "dog/1.png"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(b"first")
    params = SMALL | {"data": {"name": "folder", "source": str(tmp_path)}}
    before = plans(params)
    (tmp_path / "dog/1.png").write_bytes(b"second")
    assert [name for name, plan in plans(params).items() if plan != before[name]] == [
        "download",
        "preprocess",
    ]


def test_a_plugins_own_imports_are_followed_and_libraries_are_not(tmp_path, monkeypatch):
    files = {
        "lab/idea.py": "import torch, helper\nfrom fedloom import load_client_model\nfrom .parts import deep",
        "lab/parts/deep.py": "def later():\n    from .. import sibling",
        "lab/sibling.py": "",
        "lab/unused.py": "",
        "helper.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    found = set(fingerprints.source_files(["lab.idea"]))
    assert {name for name in found if not name.startswith("fedloom")} == {
        "lab.idea",
        "lab.parts.deep",
        "lab.sibling",
        "helper",
    }
    assert "fedloom.federation.saved" in found


def test_each_stage_reads_only_its_dependencies_and_imports_only_what_is_hashed(tmp_path):
    """Each stage runs in a folder that holds nothing but what dvc.yaml declares for it."""
    run = {"method": {"name": "fedsimsup"}, "partition": {"unseen_clients": 1}, "evaluate": {"bounds": True}}
    whole = Workspace(tmp_path / "whole")
    whole.folder.mkdir()
    whole.write_params(SMALL | {"runs": {"main": run}})
    settings = load_study(whole / "params.yaml").runs["main"]
    text = (ROOT / "dvc.yaml").read_text().replace("${item.run}", "main").replace("${item.seed}", "0")
    # Training takes only the study's name and the checkpoint interval; the report's plan mirrors params.yaml.
    undeclared = {"plan": ["params.yaml"], "train": [str(layout.STUDY_PLAN)], "report": ["params.yaml"]}
    for name, stage in list(YAML(typ="safe").load(text)["stages"].items())[:-1]:
        alone = Workspace(tmp_path / name)
        for path in [*stage.get("deps", []), *undeclared.get(name, [])]:
            (alone / path).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (whole / path).is_dir() else shutil.copy)(whole / path, alone / path)
        output = alone.run(
            sys.executable, "-c", RUN_AND_LIST_MODULES, *stage["cmd"].replace('"', "").split()[1:]
        )
        shutil.copytree(alone.folder, whole.folder, dirs_exist_ok=True)
        for declared in [*stage["outs"], *stage.get("plots", []), *stage.get("metrics", [])]:
            assert (alone / (declared if isinstance(declared, str) else next(iter(declared)))).exists()

        imported = json.loads(output.splitlines()[-1])
        with_torch = name in ("train", "evaluate", "cam")
        assert ("torch" in imported) == with_torch, name
        if name != "plan":
            own = {
                module
                for module in imported
                if module.startswith("fedloom.") and not module.startswith(UNHASHED)
            }
            assert own - set(stage_code(name, settings if with_torch else None)) <= {"fedloom.plugins"}, name
    assert whole.result("analysis/evaluation.json")["bounds"]["results"][0]["name"] == "FedSimSup (31)"
    assert whole.result("metrics.json").keys() >= {"unseen_accuracy_before", "unseen_accuracy_after"}
