"""Writes settings.md from the schema: python -m docs.settings_page"""

import json
from pathlib import Path

from fedloom.settings.claims import Claim, Comparison
from fedloom.settings.data import DataSettings
from fedloom.settings.methods import METHODS
from fedloom.settings.study import RUN_SECTIONS, StudyHeader

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """\
# Settings

<!-- Written by `python -m docs.settings_page`. Edit the schema in modules/settings instead. -->

`params.yaml` must have `seeds` and `runs`, which DVC reads to lay out the stages. Any other key may be
left out. `fedloom check` lists all faults at once.

Each entry under `runs` is a name and the sections in which that run differs; every section but `data` is
allowed. They merge into the top-level ones by key, but a run that names another method inherits no `method`
keys. A name is up to 80 letters, digits and `_ . + = -`. Named values forgive case and hyphens (`FedAvg`,
`CIFAR-10`); keys do not. A key that the run does not read, such as `alpha` under `iid`, reruns nothing;
two runs that differ only in such keys are refused.
"""


def table(schema, without=()):
    lines = ["| Key | Default | Meaning |", "|---|---|---|"]
    for key, field in schema.model_fields.items():
        if key not in without:
            value = round(field.default, 4) if isinstance(field.default, float) else field.default
            default = "required" if field.is_required() else f"`{json.dumps(value)}`".replace('"', "")
            lines.append(f"| `{key}` | {default} | {field.description} |")
    return "\n".join(lines) + "\n"


def page():
    parts = [INTRODUCTION, "## Top level\n", table(StudyHeader)]
    for name, schema in {"data": DataSettings, **RUN_SECTIONS}.items():
        parts += [f"## {name}\n", table(schema)]
    parts += [
        "## claims\n",
        "Each entry is a name with these keys. [Verdicts](report.md#claims) are in the report.\n",
    ]
    parts += [table(Claim), "Each comparison:\n", table(Comparison), "## Each method's own keys\n"]
    for schema in dict.fromkeys(schema for _, schema in METHODS.values()):
        if len(schema.model_fields) > 1:
            names = ", ".join(name for name, (_, own) in METHODS.items() if own is schema)
            parts += [f"### {names}\n", table(schema, without=["name"])]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
