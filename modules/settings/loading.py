"""Reads params.yaml into a Study, or refuses it with every fault at once."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import DuplicateKeyError

from fedloom.errors import UserError
from fedloom.settings.advice import unknown_key
from fedloom.settings.base import known_name, nearest
from fedloom.settings.claims import Claim, Comparison
from fedloom.settings.conflicts import effective, idle_ablations, run_conflicts
from fedloom.settings.data import DataSettings
from fedloom.settings.methods import METHODS
from fedloom.settings.study import (
    DEFAULT_METHOD,
    RUN_SECTIONS,
    RunSettings,
    Study,
    StudyHeader,
    method_schema,
)

MAX_FILE_BYTES = 256 * 1024
MAX_RUNS = 2000  # runs times seeds
RUN_NAME = re.compile(r"\w([\w.+=-]{0,78}[\w+=-])?")

Model = TypeVar("Model", bound=BaseModel)
Mapping = dict[Any, Any]


def load_study(path: Path) -> Study:
    return parse_study(_read_yaml(path), str(path))


def parse_study(raw: object, origin: str = "params.yaml") -> Study:
    parser = _Parser()
    study = parser.study(raw)
    if parser.faults or study is None:
        raise UserError("\n".join([f"{origin} cannot be used:", *(f"  {fault}" for fault in parser.faults)]))
    return study


def _read_yaml(path: Path) -> object:
    if not path.is_file():
        raise UserError(f"{path} not found. Run this in a workspace, or make one with `fedloom init DIR`")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 1024} KiB")
    try:
        # The same parser, YAML version and encoding as DVC, which reads this file too.
        return YAML(typ="safe").load(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text (byte {error.start}); save it as UTF-8") from error
    except DuplicateKeyError as error:
        key = str(error.problem).partition(" with value")[0]
        raise UserError(f"{path}, line {error.problem_mark.line + 1}: {key}; keep only one") from error
    except (YAMLError, RecursionError, ValueError) as error:
        hints = {b"\t": "\nIndent with spaces, not tabs.", "\xa0".encode(): "\nReplace its no-break spaces."}
        hint = "".join(advice for mark, advice in hints.items() if mark in path.read_bytes())
        cause = str(error).replace('in "<unicode string>", line', "at line")
        raise UserError(f"{path} is not valid YAML: {cause}{hint}") from error


def _shown(value: object) -> str:
    """Collections are not printed: YAML aliases can make a small file expand without bound."""
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "nothing" if value is None else repr(value)[:60]


def _method_name(section: Mapping, fallback: object) -> object:
    name = section.get("name", fallback)
    try:
        return known_name(name, METHODS, importable=True)
    except ValueError:
        return name


class _Parser:
    def __init__(self) -> None:
        self.faults: dict[str, None] = {}  # ordered, and a top-level fault shows once for all runs

    def fault(self, text: str) -> None:
        self.faults[text] = None

    def mapping(self, raw: object, where: str, keys: list[str] | None = None) -> Mapping:
        if raw is None:
            return {}
        if not isinstance(raw, dict):
            self.fault(f"{where}: expected `key: value` lines under it, got {_shown(raw)}")
            return {}
        prefix = "" if where == "top level" else f"{where}."
        for key, value in raw.items():
            if keys is not None and key not in keys:
                self.fault(f"{prefix}{key}: {unknown_key(key, value, keys)}")
        return raw

    def section(
        self, schema: type[Model], values: Mapping, where: str, homes: Mapping | None = None
    ) -> Model | None:
        """`homes` gives the place of the keys that were written elsewhere than `where`."""
        try:
            return schema.model_validate(values)
        except ValidationError as refusal:
            for error in refusal.errors():
                location = error["loc"]
                if error["type"] in ("extra_forbidden", "invalid_key"):
                    fields = (Comparison if schema is Claim and len(location) > 1 else schema).model_fields
                    problem = unknown_key(location[-1], error["input"], fields, where)
                elif error["type"] == "value_error":
                    problem = str(error["ctx"]["error"])
                elif error["type"] == "missing":
                    problem = "is required"
                elif error["type"] == "too_short" and error["input"]:
                    continue  # its items have faults of their own
                else:
                    message = error["msg"].replace("Input should", "should").replace("tuple", "list")
                    problem = f"{message}, got {_shown(error['input'])}"
                    if isinstance(error["input"], list) and error["type"] in ("int_type", "float_type"):
                        problem += "; for a sweep, give each value a run of its own"
                home = (homes or {}).get(location[0] if location else None, where)
                self.fault(f"{'.'.join(str(part) for part in (home, *location) if part != '')}: {problem}")
            return None

    def study(self, raw: object) -> Study | None:
        top = self.mapping(raw, "top level", [*Study.model_fields, *RUN_SECTIONS])
        header = self.section(
            StudyHeader, {key: top[key] for key in StudyHeader.model_fields if key in top}, ""
        )
        data = self.section(DataSettings, self.mapping(top.get("data"), "data"), "data")
        base = {name: self.mapping(top.get(name), name) for name in RUN_SECTIONS}
        self.run(base, {}, "", None)  # a fault in a value that every run overrides is still a fault

        entries = self.mapping(top.get("runs"), "runs")
        self.check_names(list(entries))
        if header and len(set(header.seeds)) < len(header.seeds):
            self.fault("seeds: a seed is listed twice")
        if len(entries) * (len(header.seeds) if header else 1) > MAX_RUNS:
            self.fault(f"runs: runs times seeds is above the limit of {MAX_RUNS}; split the study")
            return None
        runs = {str(name): self.run(base, entry, f"runs.{name}", data) for name, entry in entries.items()}
        claims = {
            str(name): self.claim(entry, f"claims.{name}", runs)
            for name, entry in self.mapping(top.get("claims"), "claims").items()
        }
        written = {name: run for name, run in runs.items() if run}
        read = {name: effective(run) for name, run in written.items()}
        for fault in idle_ablations(written, read):
            self.fault(fault)
        if self.faults or header is None:
            return None
        return Study.model_validate(header.model_dump() | {"data": data, "runs": read, "claims": claims})

    def check_names(self, names: list[object]) -> None:
        if not names:
            self.fault("runs: list at least one run, such as `main:` on a line of its own under `runs:`")
        for name in names:
            if not isinstance(name, str):
                self.fault(f"runs.{name}: YAML does not read this name as text; put it in quotes")
            elif not RUN_NAME.fullmatch(name):
                self.fault(
                    f"runs.{name}: a run's name becomes a folder, so use up to 80 letters, digits and "
                    "`_ . + = -`, starting with a letter or digit and not ending with a dot"
                )
        for name, count in Counter(str(name).lower() for name in names).items():
            if count > 1:
                self.fault(
                    f"runs.{name}: names that differ only in letter case share a folder on some systems"
                )

    def run(self, base: Mapping, entry: object, where: str, data: DataSettings | None) -> RunSettings | None:
        overrides = self.mapping(entry, where, list(RUN_SECTIONS))
        sections: dict[str, BaseModel | None] = {}
        for name, schema in RUN_SECTIONS.items():
            own, inherited = self.mapping(overrides.get(name), f"{where}.{name}"), base[name]
            homes = dict.fromkeys(own, f"{where}.{name}")
            if name == "method":
                base_method = _method_name(inherited, DEFAULT_METHOD)
                method = _method_name(own, base_method)
                inherited = inherited if method == base_method else {}
                try:
                    proper, schema = method_schema(method)
                except (ValueError, UserError) as error:
                    self.fault(f"{homes.get('name', name)}.name: {error}")
                    sections[name] = None
                    continue
                own = own | {"name": proper}
            sections[name] = self.section(schema, inherited | own, name, homes)
        if None in sections.values():
            return None
        run = RunSettings.model_validate(sections)
        for conflict in run_conflicts(data, run) if data else []:
            self.fault(f"{conflict} (run {where.removeprefix('runs.')})")
        return run

    def claim(self, entry: object, where: str, runs: dict[str, RunSettings | None]) -> Claim | None:
        claim = self.section(Claim, self.mapping(entry, where), where)
        for comparison in claim.expect if claim else ():
            if comparison.higher == comparison.lower:
                self.fault(f"{where}: compares the run {comparison.higher} with itself")
            for name in (comparison.higher, comparison.lower):
                run = runs.get(name)
                if name not in runs:
                    self.fault(f"{where}: there is no run '{name}'; {nearest(name, runs)}")
                elif run and run.stability.perturb == "none" and comparison.needs_twin:
                    self.fault(f"{where}: {comparison.metric} needs stability.perturb on the run {name}")
        return claim
