"""Adds to the MLflow store whatever the result files hold and it lacks."""

import hashlib
import json
import math
import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING

from fedloom import layout
from fedloom.errors import UserError
from fedloom.reporting import store
from fedloom.reporting.results import Result

if TYPE_CHECKING:
    from mlflow.entities import Run

SYNCED_TAG = "fedloom.synced"
FIGURE_PREFIXES = ("final/", "cam/", "bound/")
SETTING_PREFIXES = ("evaluate.", "cam.")
OWN_ARTIFACTS = ("partition.png", "graph.png", "cam.png", "clients.png", "images")


def sync(study: str, results: list[Result]) -> int:
    """Returns the number of MLflow runs that were made or changed."""
    digests = [_digest(result) for result in results]
    receipt = layout.scratch() / "mlflow-synced.txt"
    try:
        with store.lock("sync"):
            # Importing MLflow and opening its store take longer than all else in a no-op `dvc repro`.
            if receipt.is_file() and receipt.read_text() == _local_state(study, digests):
                return 0
            experiment = store.Experiment(study)
            stored = experiment.runs_by_key()
            lacking = [
                (result, digest)
                for result, digest in zip(results, digests, strict=True)
                if not _is_complete(stored.get(result.record["key"]), digest)
            ]
            for result, digest in lacking:
                _complete(experiment.open_run(result.record), result, digest)
            if state := _local_state(study, digests):
                receipt.write_text(state)
            return len(lacking)
    except Exception as error:  # MLflow lets through the errors of SQLAlchemy, requests and the system
        raise UserError(store.failure_advice(error, "run `fedloom sync` later")) from None


def _digest(result: Result) -> str:
    content = [result.record["key"], result.metrics, result.evaluation, result.cam, list(result.pictures)]
    digest = hashlib.sha256(json.dumps(content).encode())
    for picture in result.pictures.values():
        digest.update(picture.read_bytes())
    return digest.hexdigest()


def _local_state(study: str, digests: list[str]) -> str | None:
    """Changes with the results and with any write to the workspace's own store. None for other stores."""
    if store.external_uri() or not store.database().is_file():
        return None
    file = store.database().stat()
    folders = sorted(map(str, store.artifact_root().glob("*")))
    state = [study, digests, folders, file.st_size, file.st_mtime_ns, file.st_ctime_ns]
    return hashlib.sha256(json.dumps(state).encode()).hexdigest()


def _local_artifacts(run: "Run") -> Path | None:
    from mlflow.utils.file_utils import local_file_uri_to_path

    uri = run.info.artifact_uri
    return Path(local_file_uri_to_path(uri)) if uri.startswith("file:") else None


def _is_complete(run: "Run | None", digest: str) -> bool:
    if run is None or run.info.status != "FINISHED" or run.data.tags.get(SYNCED_TAG) != digest:
        return False
    folder = _local_artifacts(run)
    return folder is None or folder.is_dir()


def _complete(run: store.TrackedRun, result: Result, digest: str) -> None:
    if SYNCED_TAG in run.opened_as.data.tags:  # so that an interrupted update is never taken as complete
        run.client.delete_tag(run.id, SYNCED_TAG)
    run.log_rows(result.history)
    _replace_figures(run, result)
    _replace_settings(run, result)
    _replace_pictures(run, result)
    if run.opened_as.info.status != "FINISHED":
        run.client.set_terminated(run.id, "FINISHED", end_time=run.last_timestamp)
    run.client.set_tag(run.id, SYNCED_TAG, digest, synchronous=True)


def _replace_figures(run: store.TrackedRun, result: Result) -> None:
    from mlflow.entities import Metric

    bounds = (result.evaluation.get("bounds") or {}).get("results", [])
    groups = (result.metrics, result.cam.get("figures", {}), {item["name"]: item["value"] for item in bounds})
    figures = {
        prefix + store.metric_name(name): value
        for prefix, group in zip(FIGURE_PREFIXES, groups, strict=True)
        for name, value in group.items()
        if value is not None
    }
    stored = [
        point for point in run.opened_as.data.to_proto().metrics if point.key.startswith(FIGURE_PREFIXES)
    ]
    # MLflow shows a metric's newest value and cannot delete one, so NaN withdraws a figure.
    withdrawn = {point.key: math.nan for point in stored if not math.isnan(point.value)}
    newest = max([round(time.time() * 1000), *(point.timestamp + 1 for point in stored)])
    run.log_points(
        [
            Metric(name, value, newest, 0)
            for name, value in (withdrawn | figures).items()
            if value != run.opened_as.data.metrics.get(name)
        ]
    )


def _replace_settings(run: store.TrackedRun, result: Result) -> None:
    from mlflow.entities import RunTag

    sections = {"evaluate": result.evaluation.get("settings", {}), "cam": result.cam.get("settings", {})}
    settings = store.flatten(sections)
    for name in run.opened_as.data.tags:
        if name.startswith(SETTING_PREFIXES) and name not in settings:
            run.client.delete_tag(run.id, name)
    tags = [RunTag(name, store.as_text(value)) for name, value in settings.items()]
    run.client.log_batch(run.id, tags=tags, synchronous=True)


def _replace_pictures(run: store.TrackedRun, result: Result) -> None:
    """Each goes twice: at the top, where the comparison page looks, and by key for the image charts."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
    from PIL import Image

    local = _local_artifacts(run.opened_as)
    for entry in run.client.list_artifacts(run.id):
        if entry.path not in OWN_ARTIFACTS:
            continue
        if not local:
            get_artifact_repository(run.opened_as.info.artifact_uri).delete_artifacts(entry.path)
        elif entry.is_dir:  # MLflow's own deletion decodes a path twice, and so misses one with a % in it
            shutil.rmtree(local / entry.path)
        else:
            (local / entry.path).unlink()
    for name, path in result.pictures.items():
        run.client.log_artifact(run.id, str(path))
        with Image.open(path) as image:
            run.client.log_image(run.id, image, key=name, step=0, synchronous=True)
