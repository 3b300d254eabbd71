"""MLflow's UI on the workspace's store."""

import os
import socket
import sys

from fedloom import layout
from fedloom.errors import UserError
from fedloom.reporting import store
from fedloom.settings.loading import load_study

LOOPBACK = "127.0.0.1"


def open_ui(port: int) -> None:
    """Prints a link to the study's runs; this process then becomes the server, unless there is one."""
    study = load_study(layout.PARAMS).study
    try:
        experiment = store.Experiment(study)
    except Exception as error:
        raise UserError(store.failure_advice(error, "try again when it is back")) from None
    # Without the query, a new browser gets MLflow's views for tracing language models.
    runs_page = f"/#/experiments/{experiment.id}/runs?workflowType=machine_learning"
    if store.uses_server():
        print(f"The runs of {study} are at {store.store_name().rstrip('/')}{runs_page}")
        return
    try:
        socket.create_server((LOOPBACK, port)).close()
    except (OSError, OverflowError) as error:
        raise UserError(f"cannot serve on port {port} ({error}); choose another with --port") from error
    print(f"Starting MLflow; Ctrl-C stops it. The runs of {study} will be at", flush=True)
    print(f"  http://{LOOPBACK}:{port}{runs_page}", flush=True)
    options = {
        "--host": LOOPBACK,
        "--port": port,
        "--workers": 1,
        "--default-artifact-root": store.artifact_root().as_uri(),
        "--uvicorn-opts": "--log-level warning",
    }
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": experiment.uri,  # an argument would show a password in `ps`
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # several idle processes, for language models
        "MLFLOW_MODEL_CATALOG_URI": "",  # else the server fetches a price list from the internet
    }
    arguments = [f"{name}={value}" for name, value in options.items()]
    command = [sys.executable, "-m", "mlflow", "server", "--no-serve-artifacts", *arguments]
    os.execve(sys.executable, command, environment)
