"""Classes and factories named by an import path."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from fedloom.errors import UserError


def search_workspace() -> None:
    """Appended, so that a user's file cannot shadow a library."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def load_object(path: str) -> Any:
    search_workspace()
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, SyntaxError, NameError) as error:
        raise UserError(f"cannot import {path}: {error}") from error


def model_path(name: str) -> str:
    """A built-in model is the function of its name in the file of its name."""
    return name if ":" in name else f"fedloom.models.{name}:{name}"
