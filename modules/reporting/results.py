"""Reads the result folders of a study, and keeps only what its present settings produced."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from fedloom import provenance
from fedloom.errors import UserError
from fedloom.files import read_json, require_format
from fedloom.history import read_rows
from fedloom.layout import RunFiles
from fedloom.reporting.store import flatten
from fedloom.settings.study import Study


@dataclass
class Result:
    """One trained run and seed. The parts of later stages are empty while they are missing or stale."""

    files: RunFiles
    record: dict[str, Any]
    evaluation: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    cam: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.files.run}, seed {self.files.seed}"

    @cached_property
    def history(self) -> list[dict[str, float]]:
        return read_rows(self.files.history)

    @cached_property
    def trained_clients(self) -> list[dict[str, float]]:
        return [client for client in read_rows(self.files.clients) if not client["unseen"]]

    def curve(self, measure: str) -> dict[float, float]:
        """Round to value, for the rounds that measured it."""
        return {row["round"]: row[measure] for row in self.history if measure in row}

    @cached_property
    def pictures(self) -> dict[str, Path]:
        paths = {"partition": self.files.partition_picture}
        if self.evaluation:
            paths["graph"] = self.files.analysis / "graph.png"
        if self.cam:
            paths |= {"cam": self.files.cam / "cam.png", "cam_clients": self.files.cam / "clients.png"}
        return {name: path for name, path in paths.items() if path.is_file()}


@dataclass(frozen=True)
class Problem:
    files: RunFiles
    state: str
    failure: str

    def __str__(self) -> str:
        headline = f"{self.files.run}, seed {self.files.seed}: {self.state}"
        return "\n    ".join([headline, *self.failure.splitlines()])


Finished = dict[str, list[Result]]  # by run, in the study's order; a run with no finished seed is absent


@dataclass
class StudyResults:
    trained: list[Result] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    @property
    def finished(self) -> Finished:
        by_run: Finished = {}
        for result in self.trained:
            if result.evaluation:
                by_run.setdefault(result.files.run, []).append(result)
        return by_run


class _UnusableError(Exception):
    pass


def read_results(study: Study) -> StudyResults:
    results = StudyResults()
    for run, sections in study.runs.items():
        settings = study.training_settings(run)
        for seed in study.seeds:
            files, outcome = RunFiles(run, seed), "left out"
            try:
                result = Result(files, _read_record(files, settings))
                results.trained.append(result)
                evaluation = _read_current(
                    files.analysis / "evaluation.json", "evaluation", result, sections.evaluate.model_dump()
                )
                _require(files.clients, "evaluation")
                result.metrics, result.evaluation = _read_json(files.metrics, "evaluation"), evaluation
                outcome = "reported without CAM"
                result.cam = _read_current(
                    files.cam / "figures.json", "CAM", result, sections.cam.model_dump()
                )
            except (_UnusableError, UserError) as reason:
                results.problems.append(Problem(files, f"{outcome}: {reason}", _failure(files)))
    return results


def _failure(files: RunFiles) -> str:
    if not files.failure.is_file():
        return ""
    return "Last failure: " + files.failure.read_text(encoding="utf-8", errors="replace").strip()


def _require(path: Path, stage: str) -> None:
    if not path.is_file():
        raise _UnusableError(f"{stage} has not finished")


def _read_json(path: Path, stage: str) -> dict[str, Any]:
    _require(path, stage)
    try:
        return read_json(path)
    except ValueError as error:
        raise _UnusableError(f"{path} is damaged") from error


def _require_settings(found: dict[str, Any], wanted: dict[str, Any], stage: str) -> None:
    if found != wanted:
        old, new = flatten(found), flatten(wanted)
        changed = [key for key in new | old if old.get(key) != new.get(key)]
        raise _UnusableError(f"{stage} is stale ({', '.join(changed[:5]) or 'a setting'} changed)")


def _read_record(files: RunFiles, settings: dict[str, Any]) -> dict[str, Any]:
    record = _read_json(files.record, "training")
    require_format(record.get("format"), provenance.FORMAT, files.record)
    _require(files.history, "training")
    _require_settings(record["settings"], settings, "training")
    return record


def _read_current(path: Path, stage: str, result: Result, settings: dict[str, Any]) -> dict[str, Any]:
    content = _read_json(path, stage)
    if content["key"] != result.record["key"]:
        raise _UnusableError(f"{stage} is stale (it describes an earlier training)")
    _require_settings(content["settings"], settings, stage)
    return content
