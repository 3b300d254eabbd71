"""What all sections share: strictness, and names that forgive letter case and separators."""

import difflib
import re
from collections.abc import Iterable
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

IMPORT_PATH = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*")


class Section(BaseModel):
    # Schemas are built on first use, since a study touches few of them and `plan` runs every time.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_switch_as_number(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and bool not in (kind, *get_args(kind)):
            raise ValueError(f"{str(value).lower()} is not a value for this setting")
        return value


def nearest(word: object, known: Iterable[str]) -> str:
    """The end of a message about a word that is not among the known ones."""
    names = list(known)
    close = difflib.get_close_matches(str(word).lower(), names, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(names)}"


def _plain(word: object) -> str:
    return re.sub(r"[-_ ]", "", str(word)).lower()


def known_name(value: object, names: Iterable[str], importable: bool = False) -> str:
    """`FedAvg` and `CIFAR-10` are the names `fedavg` and `cifar10`."""
    if importable and isinstance(value, str) and IMPORT_PATH.fullmatch(value):
        return value
    by_plain_form = {_plain(name): name for name in names}
    if value is None:  # not the name `none`: an empty value reads the same, and may mean the default
        raise ValueError(f"is empty; remove the line, or choose from {', '.join(by_plain_form.values())}")
    if _plain(value) not in by_plain_form:
        raise ValueError(f"unknown name '{value}'; {nearest(value, by_plain_form.values())}")
    return by_plain_form[_plain(value)]


def one_of(*names: str, importable: bool = False) -> BeforeValidator:
    return BeforeValidator(lambda value: known_name(value, names, importable))


Count = Annotated[int, Field(ge=0)]
PositiveCount = Annotated[int, Field(ge=1)]
NonNegative = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Momentum = Annotated[float, Field(ge=0, lt=1)]
