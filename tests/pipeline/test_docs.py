import re
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from benchmarks.workloads import METHODS as BENCHMARKED
from docs import settings_page
from fedloom.settings.loading import parse_study
from fedloom.settings.methods import METHODS
from tests.pipeline.workspace import ROOT, documented

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_settings_page_is_up_to_date():
    assert settings_page.PAGE.read_text() == settings_page.page(), "run: python -m docs.settings_page"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", ["README.md", "docs/datasets.md", "docs/stability.md"])
def test_documented_settings_are_valid(page):
    blocks = [YAML(typ="safe").load(block) for block in documented(page, "yaml")]
    assert blocks
    for block in blocks:
        assert parse_study({"seeds": [0], "runs": {"main": None}} | block).runs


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
