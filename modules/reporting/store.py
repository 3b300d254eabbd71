"""The MLflow store of a workspace. MLflow is imported on first use, since that takes seconds."""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from fedloom import layout
from fedloom.errors import UserError

if TYPE_CHECKING:
    from mlflow.entities import Metric, Run

KEY_TAG = "fedloom.key"
Row = Mapping[str, float]


def database() -> Path:
    return layout.workspace_root() / "mlflow.db"


def artifact_root() -> Path:
    return layout.workspace_root() / "mlartifacts"


def external_uri() -> str:
    """Empty when the workspace's own store is in use."""
    return os.environ.get("MLFLOW_TRACKING_URI", "")


def uses_server() -> bool:
    return external_uri().startswith(("http://", "https://", "databricks"))


def without_credentials(text: str) -> str:
    secrets = re.findall(r"(?<=://).*@|\?.+", external_uri())
    for secret in secrets:
        text = text.replace(secret, "")
    return re.sub(r"(?<=://)\S*@", "", text)


def store_name() -> str:
    return without_credentials(external_uri()) or str(database())


def describe_failure(error: BaseException) -> str:
    """The first cause, as MLflow wraps it in several layers of its own and of urllib3."""
    while cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = cause
    return without_credentials(f"{type(error).__name__}: {error}").splitlines()[0][:300]


def failure_advice(error: BaseException, when_away: str) -> str:
    if isinstance(error, UserError):
        return f"cannot use the MLflow store {store_name()}: {error}"
    remedy = (
        f"Check MLFLOW_TRACKING_URI, or {when_away}"
        if external_uri()
        else "If the file is damaged, move it away; `fedloom sync` logs the present results again"
    )
    return (
        f"cannot use the MLflow store {store_name()} ({describe_failure(error)}).\n"
        f"The result files are not affected. {remedy}."
    )


def configure_mlflow() -> None:
    """MLflow reads these at import. By default it retries an absent server for minutes."""
    fixed = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true"}
    defaults = {
        "MLFLOW_CONFIGURE_LOGGING": "false",
        "MLFLOW_DISABLE_AGENT_HINT": "true",
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
        "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    }
    # Only changes are written, since setenv is not safe beside other threads.
    os.environ.update({name: value for name, value in fixed.items() if os.environ.get(name) != value})
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    logging.getLogger("mlflow").setLevel(logging.CRITICAL)


def lock(name: str) -> FileLock:
    layout.scratch().mkdir(parents=True, exist_ok=True)
    return FileLock(layout.scratch() / f"{name}.lock")


def prepare_store() -> str:
    """The tracking URI, with the workspace's own database made or brought up to date."""
    configure_mlflow()
    if external_uri():
        return external_uri()
    from fedloom.reporting import schema

    with lock("mlflow"):
        schema.create_or_migrate(database(), artifact_root())
    return schema.sqlite_uri(database())


def flatten(sections: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"train": {"lr": 0.1}} becomes {"train.lr": 0.1}."""
    flat: dict[str, Any] = {}
    for name, value in sections.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def as_text(value: object) -> str:
    """A setting as params.yaml spells it."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_text, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)


def metric_name(name: str) -> str:
    """MLflow allows few characters in a name."""
    return re.sub(r"[^\w-]+", "_", name).strip("_")


class Experiment:
    """The MLflow experiment of a study, made if the store lacks it."""

    def __init__(self, study: str) -> None:
        self.uri = prepare_store()
        from mlflow import MlflowClient

        with lock("mlflow"):
            self.client = MlflowClient(self.uri)
            self.id = self._find_or_create(study)

    def _find_or_create(self, study: str) -> str:
        found = self.client.get_experiment_by_name(study)
        if found and found.lifecycle_stage == "active":
            return found.experiment_id
        if found:  # a deleted experiment keeps its name, and only an active one can be renamed
            self.client.restore_experiment(found.experiment_id)
            self.client.rename_experiment(found.experiment_id, f"{study} (deleted {found.experiment_id})")
            self.client.delete_experiment(found.experiment_id)
        return self.client.create_experiment(
            study,
            artifact_location=None if uses_server() else artifact_root().as_uri(),
            tags={"mlflow.experimentKind": "custom_model_development"},  # else the UI opens on traces
        )

    def runs_by_key(self, key: str = "") -> dict[str, "Run"]:
        """The runs that are not deleted: all, or the one with this key (a hash, so safe in a filter)."""
        condition = f"tags.`{KEY_TAG}` = '{key}'" if key else ""
        runs: dict[str, Run] = {}
        token = None
        while True:
            page = self.client.search_runs([self.id], condition, max_results=250, page_token=token)
            runs |= {run.data.tags.get(KEY_TAG, ""): run for run in page}
            if not (token := page.token):
                return runs

    def open_run(self, record: Mapping[str, Any]) -> "TrackedRun":
        from mlflow.entities import Param

        tags = {
            KEY_TAG: record["key"],
            "run": record["run"],
            "seed": record["seed"],
            "code": record["code"],
            "data_hash": record["data_hash"],
            **flatten(record["environment"], "environment."),
        }
        with lock("mlflow"):
            run = self.runs_by_key(record["key"]).get(record["key"]) or self.client.create_run(
                self.id,
                run_name=f"{record['run']}, seed {record['seed']}",
                tags={name: as_text(value) for name, value in tags.items()},
            )
        settings = flatten(record["settings"]) | {"run": record["run"], "seed": record["seed"]}
        missing = [Param(name, as_text(settings[name])) for name in settings if name not in run.data.params]
        self.client.log_batch(run.info.run_id, params=missing, synchronous=True)
        return TrackedRun(self, run)


class TrackedRun:
    """One MLflow run, which takes a history's rows in order and skips the steps that it holds."""

    def __init__(self, experiment: Experiment, run: "Run") -> None:
        self.client = experiment.client
        self.opened_as = run
        self.id: str = run.info.run_id
        self._last_steps = {metric.key: metric.step for metric in run.data.to_proto().metrics}
        self.last_timestamp: int = run.info.start_time

    def log_rows(self, rows: Iterable[Row]) -> None:
        from mlflow.entities import Metric

        points = []
        for row in rows:
            step = int(row["round"])
            # Time comes from the rows, so the store sees a request that arrives twice as a repeat.
            self.last_timestamp += round(1000 * (row.get("train_seconds", 0) + row.get("eval_seconds", 0)))
            points += [
                Metric(name, float(value), self.last_timestamp, step)
                for name, value in row.items()
                if name != "round" and step > self._last_steps.get(name, 0)
            ]
        self.log_points(points)

    def log_points(self, points: list["Metric"]) -> None:
        self.client.log_batch(self.id, metrics=points, synchronous=True)
