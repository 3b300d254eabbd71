"""Hashes of the code that a stage runs, found by reading imports without running them."""

import ast
import functools
import hashlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

import fedloom
from fedloom.plugins import search_workspace


@functools.cache
def _find(module: str) -> ModuleSpec | None:
    parent, _, _ = module.rpartition(".")
    if not parent or module == "fedloom.pipeline":  # in a checkout, that one lies beside its parent
        return None if module in sys.stdlib_module_names else importlib.util.find_spec(module)
    package = _find(parent)
    if package is None or package.submodule_search_locations is None:
        return None
    # Asked by its last name, since the spec of a folder without __init__.py wants its parent imported.
    return PathFinder.find_spec(module.rpartition(".")[2], list(package.submodule_search_locations))


def _source(module: str) -> Path | None:
    spec = _find(module)
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def _import_statements(nodes: Iterable[ast.AST]) -> Iterator[ast.Import | ast.ImportFrom]:
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield node
        elif isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            yield from _import_statements(node.orelse)
        elif not isinstance(node, ast.expr):
            yield from _import_statements(ast.iter_child_nodes(node))


@functools.cache
def _imports(module: str, path: Path) -> list[str]:
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    names = []
    for statement in _import_statements(ast.parse(path.read_bytes(), path).body):
        imported = [alias.name for alias in statement.names]
        if isinstance(statement, ast.Import):
            names += [*imported, *(fedloom.EXPORTS.values() if "fedloom" in imported else ())]
        elif package or not statement.level:
            base = importlib.util.resolve_name("." * statement.level + (statement.module or ""), package)
            exports = fedloom.EXPORTS if base == "fedloom" else {}
            names += [base, *(exports.get(name, f"{base}.{name}") for name in imported)]
            names += exports.values() if "*" in imported else ()
    return names


@functools.cache
def _in_workspace(top_level: str) -> bool:
    spec = _find(top_level)
    places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
    return any(Path(place).parent == Path.cwd() for place in places if place)


def source_files(roots: Iterable[str], with_settings: bool = False) -> dict[str, Path]:
    """What `roots` import, of fedloom, of their own packages and of the workspace. Libraries are left out.

    So are the settings, unless asked for: their whole effect on a run is the values in its plan.
    """
    search_workspace()
    waiting = list(roots)
    followed = {"fedloom", *(root.partition(".")[0] for root in waiting)}
    files: dict[str, Path] = {}
    seen = {"", "fedloom"}  # fedloom's own __init__ only lists names
    while waiting:
        module = waiting.pop()
        top_level = module.partition(".")[0]
        if module in seen or (module.startswith("fedloom.settings") and not with_settings):
            continue
        seen.add(module)
        if top_level in followed or _in_workspace(top_level):
            waiting.append(module.rpartition(".")[0])
            if path := _source(module):
                files[module] = path
                waiting += _imports(module, path)
    return files


def fingerprint(files: dict[str, Path]) -> str:
    """The same wherever the files lie, and whichever line ends git gave them."""
    digest = hashlib.sha256()
    for name, path in sorted(files.items()):
        digest.update(name.encode() + hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).digest())
    return digest.hexdigest()
