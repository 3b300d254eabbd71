import re
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from benchmarks.workloads import METHODS as BENCHMARKED
from docs import settings_page
from fedloom.pipeline import check
from fedloom.settings.loading import load_study, parse_study
from fedloom.settings.methods import METHODS
from tests.pipeline.workspace import ROOT, documented
from tests.support import trained

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_settings_page_is_up_to_date():
    assert settings_page.PAGE.read_text() == settings_page.page(), "run: python -m docs.settings_page"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", ["README.md", "docs/datasets.md", "docs/stability.md", "docs/report.md"])
def test_documented_settings_are_valid(page):
    blocks = [YAML(typ="safe").load(block) for block in documented(page, "yaml")]
    assert blocks
    for block in blocks:
        assert parse_study({"seeds": [0], "runs": {"one_epoch": None, "five_epochs": None}} | block).runs


def test_the_readmes_ablation_is_told_apart_by_check_and_in_training(tmp_path, capsys):
    params = tmp_path / "params.yaml"
    params.write_text(documented("README.md", "yaml")[0])
    check.main(params)
    _, base, ablation = capsys.readouterr().out.splitlines()
    assert base.endswith("30 rounds at lr 0.1")
    assert ablation.endswith("method.similarity false")
    losses = {
        trained(run.method.model_dump(), train={"rounds": 1, "participation": 0.5}).history[0]["test_loss"]
        for run in load_study(params).runs.values()
    }
    assert len(losses) == 2


def test_the_benchmarks_settings_are_the_products_defaults():
    for name, (class_name, settings) in BENCHMARKED.items():
        assert METHODS[name][0] == class_name
        assert settings.items() - {("personal", ("head",))} <= METHODS[name][1]().model_dump().items()


def test_the_training_core_and_its_benchmark_need_no_pipeline_libraries():
    absent = ["pydantic", "dvc", "mlflow", "safetensors", "ruamel", "psutil", "sklearn", "pytorch_grad_cam"]
    script = f"""
import sys
sys.modules.update(dict.fromkeys({absent}))
from benchmarks import throughput, workloads
small = workloads.Workload("fedsimsup", clients=4, images=80, rounds=1, participation=0.5, epochs=1)
workloads.WORKLOADS["small"] = small
print(sorted(throughput.compare("small", workloads.load_images(small, None), 0, "32")))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.strip() == "['fedloom', 'plain']", done.stderr


def test_a_run_on_another_device_than_the_cpu_needs_no_numba():
    script = """
import sys
sys.modules["numba"] = None
import torch
from benchmarks import throughput, workloads
from fedloom.federation import executor
executor.STACK_FLOATS["meta"], executor.WIDEST["meta"] = 1e9, 8
small = workloads.Workload(clients=4, images=80)
experiment = workloads.make_experiment(small, workloads.load_images(small, None), 0)
experiment.start(torch.device("meta"))
clients = experiment.federations["main"]._clients(
    experiment.executor, experiment.federations["main"].state, torch.tensor([0]), 1, "training"
)
clients.train(experiment.method.phases(clients)[0])
print(clients.weights["head.weight"].device)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.strip() == "meta", done.stderr
