import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedloom.errors import UserError
from fedloom.settings.loading import load_study, parse_study
from fedloom.settings.sections import TrainSettings
from fedloom.settings.study import RUN_SECTIONS

CLEAN = """\
seeds: [0]
data:
  name: cifar10
method:
  name: fedavg
train:
  lr: 0.001
runs:
  lr0.01: {}
"""


@pytest.fixture
def load(tmp_path):
    def read(content):
        path = tmp_path / "params.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_study(path)

    return read


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("0.001", "1e-3"),
        ("0.001", '"0.001"'),
        ("fedavg", "FedAvg"),
        ("cifar10", "CIFAR-10"),
        ("\n", "\r\n"),
        ("\n", "  \n\n"),
        ("seeds", "\ufeffseeds"),
        ("seeds", "# A title\n---\nseeds"),
        (" {}", ""),
        (" {}", "\n    train:"),
        ("runs:", "model:\nruns:"),
        ("runs:", "partition: {classes_per_client: 7}\nruns:"),
        ("runs:", "compute: {precision: 32}\nruns:"),
    ],
)
def test_files_as_people_type_them(load, clean, typed):
    assert load(CLEAN.replace(clean, typed)) == load(CLEAN)


@pytest.mark.parametrize(
    ("clean", "typed", "message"),
    [
        ("train:", "trian:", "trian: unknown key; did you mean train"),
        ("train:", "Train:", "Train: unknown key; did you mean train"),
        ("  lr:", "  lr_shedule:", "train.lr_shedule: unknown key; did you mean lr_schedule"),
        ("fedavg", "fedvag", "method.name: unknown name 'fedvag'; did you mean fedavg"),
        ("runs:", "model: {norm: }\nruns:", "model.norm: is empty; remove the line, or choose from batch"),
        ("0.001", "fast", "train.lr: should be a valid number.*'fast'"),
        ("0.001", "0,001", "train.lr: should be a valid number"),
        ("0.001", ".nan", "train.lr: should be a finite number"),
        ("0.001", "true", "train.lr: true is not a value"),
        ("lr: 0.001", "participation: 0", "train.participation: should be greater than 0"),
        ("lr0.01", "../x", r"runs\.\.\./x: a run's name becomes a folder"),
        ("lr0.01", "0.10", "put it in quotes"),
        ("{}", "{}\n  LR0.01: {}", "differ only in letter case"),
        ("{}", "{}\n  lr0.01: {}", 'line 10: found duplicate key "lr0.01"'),
        ("{}", "{lr: 1}", "runs.lr0.01.lr: unknown key; it belongs under train"),
        ("{}", "{data: {limit: 5}}", "runs.lr0.01.data: unknown key; it is set once"),
        ("{}", "{method: {mu: 1}}", "runs.lr0.01.method.mu: unknown key; choose from name, weighting"),
        ("{}", "{similarity: false}", "similarity: unknown key; it belongs under method"),
        ("{}", "{train: {alpha: 1}}", "train.alpha: unknown key; it belongs under partition"),
        ("runs:", "source: here\nruns:", "source: unknown key; it belongs under data"),
        ("{}", "{train.lr: 1}", "write it as train: {lr: ...}"),
        ("{}", "{train: {rounds:30}}", "put a space after the colon"),
        ("{}", "{}\nwide: {train: {lr: 1}}", "wide: unknown key; if it is a run, indent it"),
        ("{}", "\n    wide: {train: {lr: 1}}", "wide: unknown key; if it is a run, indent it"),
        ("0.001", "[0.1, 0.01]", "give each value a run of its own"),
        ("{}", "{}\n    train: {}", "not valid YAML: .*\n  at line"),
        ("{}", "{}\n  b: {train: {lr_decay: 0.9}}", "runs.b: would repeat the run lr0.01.*train.lr_decay"),
        ("{}", "{}\n  b: {partition: {classes_per_client: 3}}", "partition.classes_per_client unread"),
        ("{}", "{method: dpfl}", "runs.lr0.01.method: expected `key: value` lines"),
        (
            "{}",
            "{method: {name: dpfl, neighbours: 20}}",
            r"must be below the 20 clients that train \(run lr0.01",
        ),
        ("{}", "{train: {select_round: validation}}", "needs partition.validation_fraction"),
        ("{}", "{partition: {alpha: 0}}", "partition.alpha: should be greater than 0"),
        ("{}", "{partition: {clients: 100001}}", "partition.clients: should be less than or equal to 100000"),
        ("{}", "{method: {name: 'nowhere:Method'}}", "cannot import nowhere:Method"),
        ("{}", "{method: {name: 'json:loads'}}", "must subclass fedloom.Method"),
        ("  lr0.01: {}\n", "", "runs: list at least one run"),
        ("seeds: [0]\n", "", "seeds: is required"),
        ("[0]", "[1, 1]", "a seed is listed twice"),
        ("[0]", str(list(range(2001))), "above the limit of 2000"),
        ("  lr:", "\tlr:", "Indent with spaces"),
        ("runs:", "#" * 300_000 + "\nruns:", "larger than the limit"),
        (
            "runs:",
            "claims: {c: {statement: s, expect: [{metric: test_loss, higher: lr0.1, lower: lr0.01}]}}\nruns:",
            "no run 'lr0.1'; did you mean lr0.01",
        ),
        (
            "runs:",
            "claims: {c: {statement: s, expect: [{metric: loss_difference, higher: a, lower: b}]}}\n"
            "runs:\n  b:",
            "needs stability.perturb",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_faults_are_named(load, clean, typed, message):
    with pytest.raises(UserError, match=message):
        load(CLEAN.replace(clean, typed))


def test_other_encodings_are_named(load):
    with pytest.raises(UserError, match="save it as UTF-8"):
        load(CLEAN.encode("utf-16"))


def test_all_faults_come_at_once_and_each_once(load):
    with pytest.raises(UserError) as refusal:
        load(CLEAN.replace("0.001", "fast").replace("fedavg", "x") + "  b: {model: {norm: layer}}\n")
    keys = [line.split(":")[0].strip() for line in str(refusal.value).splitlines()[1:]]
    assert keys == ["method.name", "train.lr", "runs.b.model.norm"]


def test_overrides_merge_by_key_but_another_method_inherits_no_method_keys():
    runs = {
        "same": {"method": {"name": "C-PFL", "personal_lr": 0.5}, "train": {"lr": 0.2}},
        "other": {"method": {"name": "fedrep"}},
    }
    study = parse_study(
        {"seeds": [0], "method": {"personal_epochs": 7}, "train": {"epochs": 9}, "runs": runs}
    )
    same, other = study.runs.values()
    assert (same.method.personal_epochs, same.method.personal_lr, same.train.epochs, same.train.lr) == (
        7,
        0.5,
        9,
        0.2,
    )
    assert (other.method.personal_epochs, other.train.epochs, other.train.lr) == (2, 9, 0.1)


scalars = (
    st.none() | st.booleans() | st.integers(-2, 40) | st.floats() | st.sampled_from(["", "dpfl", "ring", "x"])
)
keys = st.sampled_from(
    [*RUN_SECTIONS, *TrainSettings.model_fields, "name", "topology", "edges", "data", "a", 1]
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3)
)


@given(st.dictionaries(keys, values, max_size=3), values)
@settings(max_examples=200, deadline=None, derandomize=True)
def test_any_content_is_accepted_or_refused_with_a_message(top, run):
    try:
        outcome = list(parse_study(top | {"seeds": [0], "runs": {"a": run}}).runs)
    except UserError as refusal:
        outcome = str(refusal).splitlines()[0]
    assert outcome in (["a"], "params.yaml cannot be used:")
