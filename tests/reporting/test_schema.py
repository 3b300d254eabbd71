import sqlite3
from contextlib import closing

import pytest
from alembic import command
from mlflow.store.db.utils import _get_alembic_config
from mlflow.store.tracking.dbmodels.initial_models import Base
from sqlalchemy import NullPool, create_engine

from fedloom.errors import UserError
from fedloom.pipeline import track
from fedloom.reporting import schema, store
from tests.reporting.synthetic import make_study

OLD_REVISION = "7d34483879f0"  # MLflow 3.12
ONE_RUN = """
insert into experiments (experiment_id, name, lifecycle_stage) values (7, 'trial', 'active');
insert into runs (run_uuid, name, status, start_time, lifecycle_stage, experiment_id, user_id)
    values ('abc', 'kept', 'FINISHED', 1, 'active', 7, 'ada');
insert into metrics (key, value, timestamp, run_uuid, step, is_nan) values ('score', 0.5, 1, 'abc', 3, 0);
"""


def execute(script):
    with closing(sqlite3.connect(store.database())) as connection:
        connection.executescript(script)


def test_an_older_mlflows_store_survives_an_interrupted_migration_and_opens_whole(monkeypatch):
    uri = schema.sqlite_uri(store.database())
    Base.metadata.create_all(create_engine(uri, poolclass=NullPool))
    command.upgrade(_get_alembic_config(uri), OLD_REVISION)
    execute(ONE_RUN)
    before = store.database().read_bytes()

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(schema, "SqlAlchemyStore", interrupt)
        with pytest.raises(KeyboardInterrupt):
            store.prepare_store()
    assert store.database().read_bytes() == before

    experiment = store.Experiment("trial")
    (run,) = experiment.client.search_runs([experiment.id])
    (point,) = experiment.client.get_metric_history(run.info.run_id, "score")
    assert (run.info.run_name, point.step, point.value) == ("kept", 3, 0.5)


@pytest.mark.usefixtures("database")
def test_a_newer_mlflows_store_is_refused_untouched():
    make_study({"a": {}})
    execute("update alembic_version set version_num = 'future'")
    before = store.database().read_bytes()
    with pytest.raises(UserError, match=r"a newer MLflow wrote it; run `pip install --upgrade mlflow`$"):
        track.main()
    assert store.database().read_bytes() == before
