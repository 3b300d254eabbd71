import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_1samp

from fedloom.layout import RunFiles
from fedloom.reporting.claims import Judgement, Outcome, judge
from fedloom.reporting.results import read_results
from fedloom.settings.claims import Comparison
from tests.reporting.synthetic import make_study, write_rows

COMPARISON = Comparison(metric="train_loss", higher="a", lower="b")
UP, DOWN, UNCLEAR = [1.0, 1.1], [-1.0, -1.1], [1.0, -1.0]


def test_differences_are_paired_by_seed():
    expect = [
        {"metric": "train_loss", "higher": "a", "lower": "b"},
        {"metric": "train_loss", "higher": "a", "lower": "b", "over": "all_rounds"},
        {"metric": "validation_accuracy", "higher": "a", "lower": "b"},
    ]
    study = make_study({"a": {}, "b": {}}, range(4), claims={"c": {"statement": "", "expect": expect}})
    for run, last in {"a": [999, 14, 25, 36], "b": [0, 10, 20, 30]}.items():
        for seed, value in enumerate(last):
            rows = [{"round": 1, "train_loss": 1}, {"round": 2}, {"round": 3, "train_loss": value}]
            write_rows(RunFiles(run, seed).history, rows)
    shutil.rmtree(RunFiles("b", 0).folder)
    last, mean, unmeasured = judge(study.claims, read_results(study).finished)[0].outcomes
    # Differences 4, 5, 6: deviation 1, and t(0.975, 2) / sqrt(3) = 2.4841.
    assert (last.effect, last.verdict) == (5, "supported")
    assert last.interval == pytest.approx((2.5159, 7.4841), abs=1e-4)
    assert mean.differences == [2, 2.5, 3]
    assert (unmeasured.effect, unmeasured.verdict) == (None, "inconclusive")


@pytest.mark.parametrize(
    ("differences", "verdict"),
    [
        ([UP, UP], "supported"),
        ([UP, UNCLEAR], "inconclusive"),
        ([UP, UNCLEAR, DOWN], "contradicted"),
        ([[100.0]], "inconclusive"),
        ([[0.0, 0.0, 0.0]], "inconclusive"),
    ],
)
def test_the_verdict_of_a_claim(differences, verdict):
    assert Judgement("c", "", [Outcome(COMPARISON, values) for values in differences]).verdict == verdict


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.lists(st.integers(-50, 50).map(float), min_size=2, max_size=8, unique=True))
def test_the_interval_is_that_of_the_t_test(differences):
    expected = tuple(ttest_1samp(differences, 0).confidence_interval(0.95))
    assert Outcome(COMPARISON, differences).interval == pytest.approx(expected)
