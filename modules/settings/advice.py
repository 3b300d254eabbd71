"""What the writer of an unknown key probably meant."""

from collections.abc import Iterable

from fedloom.settings.base import nearest
from fedloom.settings.data import DataSettings
from fedloom.settings.methods import METHODS
from fedloom.settings.study import RUN_SECTIONS, Study


def _homes(key: object) -> list[str]:
    schemas = [("data", DataSettings), *RUN_SECTIONS.items()]
    homes = [name for name, schema in schemas if key in schema.model_fields]
    return homes or ["method"] * any(key in schema.model_fields for _, schema in METHODS.values())


def unknown_key(key: object, value: object, known: Iterable[str], section: str = "") -> str:
    """`section` is the one where the key was found, if any."""
    first, dot, rest = str(key).partition(".")
    homes = _homes(key)
    if key in Study.model_fields:
        advice = "it is set once, at the top level, for all runs"
    elif homes and section not in homes:
        advice = f"it belongs under {' or '.join(homes)}"
    elif ":" in str(key):
        advice = "put a space after the colon"
    elif dot and first in ("data", *RUN_SECTIONS):
        advice = f"write it as {first}: {{{rest}: ...}}"
    elif isinstance(value, dict) and value and value.keys() <= RUN_SECTIONS.keys():
        advice = f"if it is a run, indent it like the others under runs; else {nearest(key, known)}"
    else:
        advice = nearest(key, known)
    return f"unknown key; {advice}"
