import csv
import html
import re
import shutil
import subprocess
import sys

import pytest

from fedloom import layout
from fedloom.errors import UserError
from fedloom.layout import RunFiles
from fedloom.pipeline import report
from fedloom.reporting import figures, galleries
from fedloom.reporting.aggregate import summary_rows
from fedloom.reporting.bounds import bound_tables
from fedloom.reporting.gains import gains_over_local, gains_table
from fedloom.reporting.results import read_results
from fedloom.reporting.summary import PAGE, print_summary
from fedloom.reporting.tables import cam_table, detail_tables, headline_table, size
from tests.reporting.synthetic import edit_json, make_study, write_params, write_rows


def read_csv(name):
    with (layout.REPORT / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_clients(run, accuracies, unseen=()):
    clients = [
        {"client": index, "test_samples": 10, "test_accuracy": accuracy, "majority_accuracy": index / 10}
        | {"unseen": int(index in unseen)}
        for index, accuracy in enumerate(accuracies)
    ]
    write_rows(RunFiles(run, 0).clients, clients)


def test_mean_deviation_and_the_papers_figures():
    study = make_study({"a": {"paper": {"test_accuracy": 0.75, "rounds_to_target": 10}}}, range(3))
    for seed, (accuracy, rounds) in enumerate([(0.6, 2), (0.7, 4), (0.8, 6)]):
        edit_json(RunFiles("a", seed).metrics, test_accuracy=accuracy, rounds_to_target=rounds)
    rows = summary_rows(study, read_results(study).finished)
    assert (rows[0]["test_accuracy_mean"], rows[0]["test_accuracy_std"]) == pytest.approx((0.7, 0.1))
    assert detail_tables(rows)[0].rows == [
        ["a", "0.700 ± 0.100", "0.500", "0.750", "-0.050", "4 ± 2", "10", "-6"]
    ]


@pytest.mark.parametrize(("rounds", "shown"), [((3, None), "3 (only 1 of 2)"), ((None, None), "not reached")])
def test_seeds_that_miss_the_target_are_not_averaged_away(rounds, shown):
    study = make_study({"a": {"paper": {"rounds_to_target": 10}}}, range(2))
    for seed, value in enumerate(rounds):
        edit_json(RunFiles("a", seed).metrics, rounds_to_target=value)
    (row,) = summary_rows(study, read_results(study).finished)
    assert not {"rounds_to_target_mean", "rounds_to_target_minus_paper"}.intersection(row)
    assert shown in headline_table([row]).rows[0]


def test_the_worst_tenth_is_set_beside_the_guess_on_the_same_clients():
    study = make_study({"a": {}})
    write_clients("a", [0.9, 0.8, 0.3, 0.1], unseen=[3])
    (row,) = summary_rows(study, read_results(study).finished)
    assert (row["majority_accuracy_worst_tenth_mean"], row["test_accuracy_std"]) == (0.2, None)


def test_cam_figures_have_a_row_a_map():
    study = make_study({"one": {}, "two": {}})
    both = {"inter_spread": 0.25, "supervisor_spread": 0.75, "overlap": 0.5}
    edit_json(RunFiles("two", 0).cam / "figures.json", figures=both)
    assert cam_table(summary_rows(study, read_results(study).finished)).rows == [
        ["one", "model", "1", "0.400", ""],
        ["two", "inter", "1", "0.250", "0.500"],
        ["two", "supervisor", "1", "0.750", "0.500"],
    ]


def test_sizes():
    assert [size(value) for value in (0, 999, 999_999, 1.234e9)] == ["0 B", "999 B", "1 MB", "1.23 GB"]


def test_a_curve_is_the_mean_with_the_sample_deviation():
    study = make_study({"a": {}}, range(3))
    for seed in range(3):
        write_rows(RunFiles("a", seed).history, [{"round": 1}, {"round": 2, "train_loss": 2 * seed}])
    rounds, mean, deviation = figures.mean_curve(read_results(study).finished["a"], "train_loss")
    assert (rounds, mean.tolist(), deviation.tolist()) == ([2], [2], [2])


def test_gains_are_against_the_nearest_local_run_on_the_same_partition():
    local = {"method": {"name": "local"}}
    runs = {
        "far": local | {"model": {"name": "vgg11"}},
        "near": local,
        "a": {},
        "b": {"partition": {"alpha": 1}},
    }
    study = make_study(runs)
    write_clients("near", [0.5, 0.5, 0.5, 0.5, 0.0], unseen=[4])
    write_clients("a", [1.0, 0.75, 0.5, 0.25, 1.0], unseen=[4])
    table = gains_table(gains_over_local(read_results(study).finished))
    assert table.rows == [["a", "near", "+0.125", "50%", "25%", "-0.250", "+0.500"]]


def test_bounds_say_when_they_say_nothing():
    table, constants = bound_tables(read_results(make_study({"a": {"evaluate": {"bounds": True}}})).trained)
    readings = [("holds", "0.5"), ("vacuous", "40"), ("conditions not met: p < 1", "undefined")]
    assert [(row[2], row[-1]) for row in table.rows] == readings
    assert "not suprema" in table.note
    assert constants.rows == [["a, seed 0", "12.5", "3"]]


def test_a_whole_report_with_a_failure_and_hostile_text(capsys):
    hostile = r"=1+1 <script>alert(1)</script> $\x$ a_b | 5%"
    runs = {
        "_base": {},
        "日本": {"method": {"personal": [r"$\x$"]}},
        "local": {"method": {"name": "local"}, "cam": {"images": 0}},
        "failed": {"train": {"lr": 1e6}},
    }
    claim = {"statement": hostile, "expect": [{"metric": "test_loss", "higher": "_base", "lower": "failed"}]}
    make_study(runs, range(2), study=hostile, claims={hostile: claim})
    shutil.rmtree(layout.RESULTS / "failed")
    RunFiles("failed", 1).failure.parent.mkdir(parents=True)
    RunFiles("failed", 1).failure.write_text(f"round 2, client {hostile}")
    report.main()

    page, printed = PAGE.read_text(encoding="utf-8"), capsys.readouterr()
    assert "<script" not in page
    assert all(address.startswith(("data:", "#")) for address in re.findall(r'(?:src|href)="([^"]*)', page))
    for text in (html.unescape(page), printed.err):
        assert "failed, seed 0: left out: training has not finished" in text
        assert f"round 2, client {hostile}" in text
    assert page.count("<figcaption>dirichlet, seed") == 2
    assert [(row["run"], row["seeds"]) for row in read_csv("summary.csv")] == [(run, "2") for run in runs][:3]
    assert re.search(r"^_base +2 +0\.\d{3} ± 0\.\d{3} +0\.500", printed.out, re.MULTILINE)
    (row,) = read_csv("claims.csv")
    assert (row["claim"], row["verdict"], row["paired_seeds"]) == ("'" + hostile, "inconclusive", "0")
    assert len(read_csv("gains.csv")) == 2 * 2 * 20
    assert r"\_base &" in (layout.REPORT / "summary.tex").read_text(encoding="utf-8")
    assert (galleries.FIGURES / "ablation-test_accuracy.png").is_file()
    assert not (galleries.FIGURES / "ablation-parameter_distance.png").exists()  # there is no twin

    write_params({"new": {}})
    report.main()
    assert "No run has finished" in capsys.readouterr().out
    assert (read_csv("summary.csv"), list(galleries.FIGURES.iterdir())) == ([], [])


def test_pictures_are_limited_and_the_page_says_so():
    finished = read_results(make_study({"a": {}}, range(15))).finished
    section = galleries.partitions_section(finished)
    assert len(section.pictures) == 12
    assert "Only 12 of 15 partitions" in section.notes[-1]


def test_a_summary_needs_a_report():
    with pytest.raises(UserError, match="fedloom report"):
        print_summary()


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("reporting.summary", {"numpy", "mlflow"}),
        ("pipeline.report", {"torch", "mlflow", "matplotlib.pyplot"}),
    ],
)
def test_imports_are_light(module, heavy):
    command = [sys.executable, "-c", f"import sys, fedloom.{module}; print(*sys.modules)"]
    assert not heavy.intersection(subprocess.check_output(command, text=True).split())
