"""Sends a run's curves to MLflow while it trains, from a thread that training never waits for."""

import sys
import threading
from collections.abc import Mapping
from typing import Any, Literal

from fedloom.reporting import store

BATCH_SECONDS = 5.0
RETRY_SECONDS = 30.0
CLOSE_SECONDS = 30.0  # a run that fails at once must still find time to build a new store
CLOSE_SECONDS_AFTER_FAILURE = 2.0

Status = Literal["FINISHED", "FAILED", "KILLED"]


class LiveRun:
    """`record` is the content of run.json. After a resume, log the earlier rounds again, in order."""

    def __init__(self, study: str, record: Mapping[str, Any]) -> None:
        store.configure_mlflow()
        self._study = study
        self._record = dict(record)
        self._rows: list[store.Row] = []  # all are kept: a run deleted meanwhile needs them again
        self._status: Status = "KILLED"
        self._closing = threading.Event()
        self._warned = False
        self._thread = threading.Thread(target=self._send_until_closed, name="mlflow", daemon=True)
        self._thread.start()

    def log(self, row: store.Row) -> None:
        self._rows.append(dict(row))

    def close(self, status: Status) -> None:
        self._status = status
        self._closing.set()
        self._thread.join(CLOSE_SECONDS_AFTER_FAILURE if self._warned else CLOSE_SECONDS)
        if self._thread.is_alive():
            self._warn_once("no answer in time")

    def _send_until_closed(self) -> None:
        while True:
            try:
                self._send()
                return
            except Exception as error:  # whatever went wrong, training goes on
                self._warn_once(store.describe_failure(error))
            if self._closing.is_set():
                return
            self._closing.wait(RETRY_SECONDS)

    def _send(self) -> None:
        run = store.Experiment(self._study).open_run(self._record)
        run.client.update_run(run.id, status="RUNNING")
        sent, closing = 0, False
        while not closing:
            closing = self._closing.wait(BATCH_SECONDS)
            rows = self._rows[sent:]
            run.log_rows(rows)
            sent += len(rows)
        run.client.set_terminated(run.id, self._status)

    def _warn_once(self, cause: str) -> None:
        if not self._warned:
            self._warned = True
            print(
                f"\nWarning: cannot log to MLflow at {store.store_name()} ({cause}). "
                "Training is not affected; `fedloom sync` completes the record later.",
                file=sys.stderr,
            )
