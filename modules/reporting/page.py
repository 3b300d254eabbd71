"""The parts of the report's page, and their rendering to one self-contained file."""

import base64
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fedloom.reporting.markup import Table


@dataclass(frozen=True)
class Picture:
    path: Path
    caption: str

    @property
    def address(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.path.read_bytes()).decode()


@dataclass
class Section:
    title: str
    notes: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    folded_tables: list[Table] = field(default_factory=list)
    tiled: bool = False  # small pictures, side by side

    def bounded(self, items: list[Any], limit: int, what: str, others: str) -> list[Any]:
        """The first `limit` items; the section says so if there are more."""
        if len(items) > limit:
            self.notes.append(f"Only {limit} of {len(items)} {what} are drawn here; {others}.")
        return items[:limit]


def render_page(sections: list[Section], **content: Any) -> str:
    environment = Environment(
        loader=PackageLoader("fedloom.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shown = [section for section in sections if section.tables or section.pictures]
    return environment.get_template("index.html").render(sections=shown, **content)
