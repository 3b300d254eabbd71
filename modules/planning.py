"""What each stage depends on: the settings that it reads, its code, and the data source."""

from pathlib import Path
from typing import Any

from fedloom import layout
from fedloom.data.location import source_fingerprint
from fedloom.errors import UserError
from fedloom.fingerprints import fingerprint, source_files
from fedloom.plugins import load_object, model_path
from fedloom.settings.methods import method_path
from fedloom.settings.sections import MODELS
from fedloom.settings.study import RunSettings, Study


def named_code(run: RunSettings) -> list[str]:
    """The import paths of the method and models that a run names."""
    supervisors = [name for name in getattr(run.method, "supervisor", ()) if name != "none"]
    return [method_path(run.method.name), *(model_path(name) for name in [run.model.name, *supervisors])]


def stage_code(stage: str, run: RunSettings | None = None) -> dict[str, Path]:
    named = [path.partition(":")[0] for path in named_code(run)] if run else []
    files = source_files([f"fedloom.pipeline.{stage}", *named], with_settings=stage == "report")
    if stage == "report":
        files |= {path.name: path for path in (Path(__file__).parent / "reporting/templates").iterdir()}
    return files


def check_named_code(name: str, run: RunSettings) -> None:
    """Refuses now what would otherwise stop the run when its turn comes. Only these cases load torch."""
    for path in named_code(run):
        if not path.startswith("fedloom."):
            load_object(path)
    layers = getattr(run.method, "personal", ())
    if run.model.name in MODELS and not set(layers) <= {"head", "extractor", "all"}:
        from fedloom.models.parts import part_of

        model = load_object(model_path(run.model.name))(channels=3, size=32, classes=2, norm=run.model.norm)
        try:
            part_of(model, layers)
        except UserError as error:
            raise UserError(f"method.personal: {error} (run {name})") from error


def plan_study(study: Study) -> dict[Path, dict[str, Any]]:
    """The content of every plan file."""
    codes: dict[tuple[str, ...], str] = {}

    def plan(stage: str, settings: dict[str, Any], run: RunSettings | None = None) -> dict[str, Any]:
        key = (stage, *(named_code(run) if run else ()))
        if key not in codes:
            codes[key] = fingerprint(stage_code(stage, run))
        return {"settings": settings, "code": codes[key]}

    data = {"data": study.data.model_dump(mode="json", exclude={"limit"})}
    source = {"source": source_fingerprint(study.data)}
    plans = {layout.stage_plan(stage): plan(stage, data) | source for stage in ("download", "preprocess")}
    for name, run in study.runs.items():
        check_named_code(name, run)
        sections = run.model_dump(mode="json")
        dealt = {"data": {"limit": study.data.limit}, "partition": sections["partition"]}
        plans[layout.stage_plan("partition", name)] = plan("partition", dealt)
        plans[layout.stage_plan("train", name)] = plan("train", study.training_settings(name), run)
        for stage in ("evaluate", "cam"):
            plans[layout.stage_plan(stage, name)] = plan(stage, {stage: sections[stage]}, run)
    plans[layout.stage_plan("report")] = plan("report", study.model_dump(mode="json"))
    pauses = {name: run.compute.checkpoint_seconds for name, run in study.runs.items()}
    plans[layout.STUDY_PLAN] = {"study": study.study, "checkpoint_seconds": pauses}
    return plans
