"""Gives the workspace's MLflow database the schema of the installed MLflow."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from mlflow.db import upgrade
from mlflow.store import db_migrations
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from sqlalchemy import URL, NullPool, create_engine

from fedloom import layout
from fedloom.errors import UserError


def sqlite_uri(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()


def create_or_migrate(database: Path, artifacts: Path) -> None:
    """Works on a draft: MLflow's migrations are not atomic, and a kill must leave no half schema."""
    with create_engine(sqlite_uri(database), poolclass=NullPool).connect() as connection:
        found = MigrationContext.configure(connection).get_current_revision()
    known = [script.revision for script in ScriptDirectory(db_migrations.__path__[0]).walk_revisions()]
    if found == known[0]:
        return
    if found and found not in known:
        raise UserError("a newer MLflow wrote it; run `pip install --upgrade mlflow`")
    with tempfile.TemporaryDirectory(dir=layout.scratch(), ignore_cleanup_errors=True) as folder:
        draft = Path(folder) / database.name
        _copy(database, draft)
        upgrade([sqlite_uri(draft)], standalone_mode=False)
        SqlAlchemyStore(sqlite_uri(draft), artifacts.as_uri()).engine.dispose()
        _copy(draft, database)


def _copy(source: Path, target: Path) -> None:
    """In one transaction, which other open connections see."""
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)
