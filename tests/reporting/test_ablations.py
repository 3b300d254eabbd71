from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from fedloom.reporting.ablations import METHOD, arrange, find_ablations
from fedloom.settings.loading import parse_study
from tests.reporting.synthetic import stability_runs


def ablations_of(runs, **sections):
    study = parse_study({"seeds": [0], "runs": runs} | sections)
    return find_ablations({run: study.training_settings(run) for run in runs})


def test_the_stability_study_has_a_row_a_method_and_a_column_a_factor():
    found = ablations_of(stability_runs(), train={"epochs": 5})
    (grid,) = arrange([ablation for ablation in found if ablation.factor != METHOD])
    assert [[cell.method for cell in row] for row in grid] == [["cpfl"] * 4, ["dpfl"] * 4]
    epochs, rates = ("train.epochs", [1, 2, 5]), ("train.lr", [0.01, 0.03, 0.1])
    clients = ("partition.clients", [10, 20, 50])
    assert [[(cell.factor, list(cell.levels.values())) for cell in row] for row in grid] == [
        [epochs, rates, ("train.participation", [0.2, 0.5, 1.0]), clients],
        [epochs, rates, ("method.topology", ["regular", "ring", "exponential", "full"]), clients],
    ]
    assert any({"cpfl", "dpfl", "fedavg", "local"} <= set(group.levels) for group in found)
    assert not any("theory" in group.levels for group in found)


def test_a_choice_and_its_own_keys_are_one_difference():
    (found,) = ablations_of(
        {"skewed": {"partition": {"alpha": 0.1}}, "iid": {"partition": {"scheme": "iid"}}}
    )
    assert (found.factor, found.labels) == ("partition.scheme", {"skewed": "dirichlet", "iid": "iid"})


def test_a_null_level_and_runs_of_equal_settings():
    assert ablations_of({"a": {}, "b": {"cam": {"images": 1}}}) == []
    (found,) = ablations_of({"a": {}, "b": {}, "off": {"train": {"clip_norm": None}}})
    assert found.labels == {"a": "10.0 (a)", "b": "10.0 (b)", "off": "null"}


def test_groups_of_a_factorial_design_say_where_they_are():
    runs = {f"r{lr}-{epochs}": {"train": {"lr": lr, "epochs": epochs}} for lr in (1, 2) for epochs in (3, 4)}
    (grid,) = arrange(ablations_of(runs))
    assert [[cell.context for cell in row] for row in grid] == [
        ["train.lr 1.0", "train.epochs 3"],
        ["train.lr 2.0", "train.epochs 4"],
    ]


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.tuples(*[st.integers(0, 1)] * 6, st.integers(0, 3)), unique=True, max_size=30))
def test_runs_share_a_panel_exactly_when_one_setting_differs(points):
    runs = {point: {"train": dict(zip("abcdefg", point, strict=True))} for point in points}
    cells = [cell for grid in arrange(find_ablations(runs)) for row in grid for cell in row if cell]
    together = sorted(pair for cell in cells for pair in combinations(sorted(cell.levels), 2))
    pairs = combinations(sorted(points), 2)
    assert together == [pair for pair in pairs if sum(a != b for a, b in zip(*pair, strict=True)) == 1]
