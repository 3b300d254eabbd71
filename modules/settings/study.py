"""A study and its runs, with every override applied."""

from typing import Annotated, Any

from pydantic import Field, SerializeAsAny, field_validator

from fedloom.errors import UserError
from fedloom.plugins import load_object
from fedloom.settings.base import Section, known_name
from fedloom.settings.claims import Claim
from fedloom.settings.data import DataSettings, PartitionSettings
from fedloom.settings.methods import METHODS, MethodSettings
from fedloom.settings.sections import (
    CamSettings,
    ComputeSettings,
    EvaluateSettings,
    ModelSettings,
    PaperFigures,
    StabilitySettings,
    TrainSettings,
)

DEFAULT_METHOD: str = MethodSettings.model_fields["name"].default


def method_schema(name: object) -> tuple[str, type[MethodSettings]]:
    """A method's proper name and the class of its settings. A user's method is imported to learn it."""
    proper = known_name(name, METHODS, importable=True)
    if proper in METHODS:
        return proper, METHODS[proper][1]
    method = load_object(proper)
    schema = getattr(method, "Settings", MethodSettings)
    if not (
        hasattr(method, "local_update") and isinstance(schema, type) and issubclass(schema, MethodSettings)
    ):
        raise UserError(f"{proper} must subclass fedloom.Method, and its Settings fedloom.MethodSettings")
    return proper, schema


class RunSettings(Section):
    partition: PartitionSettings = Field(default_factory=PartitionSettings)
    model: ModelSettings = Field(default_factory=ModelSettings)
    method: SerializeAsAny[MethodSettings] = Field(default={}, validate_default=True)
    train: TrainSettings = Field(default_factory=TrainSettings)
    stability: StabilitySettings = Field(default_factory=StabilitySettings)
    evaluate: EvaluateSettings = Field(default_factory=EvaluateSettings)
    cam: CamSettings = Field(default_factory=CamSettings)
    compute: ComputeSettings = Field(default_factory=ComputeSettings)
    paper: PaperFigures = Field(default_factory=PaperFigures)

    @field_validator("method", mode="before")
    @classmethod
    def _choose_schema(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        name, schema = method_schema(value.get("name", DEFAULT_METHOD))
        return schema.model_validate(value | {"name": name})


RUN_SECTIONS: dict[str, Any] = {name: field.annotation for name, field in RunSettings.model_fields.items()}


class StudyHeader(Section):
    study: str = Field("study", min_length=1, max_length=200, description="Names the MLflow experiment")
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**32, strict=True)], ...] = Field(
        min_length=1, description="Each run is repeated with each seed, which also draws the partition"
    )

    model_config = Section.model_config | {"coerce_numbers_to_str": True}


class Study(StudyHeader):
    data: DataSettings
    runs: dict[str, RunSettings]
    claims: dict[str, Claim] = Field(default_factory=dict)

    def training_settings(self, run: str) -> dict[str, Any]:
        """Everything that can change what a run learns, as plain JSON values."""
        sections = self.runs[run].model_dump(mode="json", exclude={"evaluate", "cam", "paper"})
        del sections["compute"]["checkpoint_seconds"]
        return {"data": self.data.model_dump(mode="json", exclude={"source"}), **sections}
