"""The `fedloom` command. Each subcommand imports only what it uses."""

import argparse
import io
import pkgutil
import signal
import sys
from importlib.metadata import version
from pathlib import Path

from fedloom import layout
from fedloom.errors import UserError

from .stage import RUN_STAGES, STUDY_STAGES


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "fedloom", description="Personalized federated learning. `dvc repro` runs a study."
    )
    parser.add_argument("--version", action="version", version=f"fedloom {version('fedloom')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(function=f"fedloom.{function}")
        return added

    command("init", "pipeline.init:main", "make a workspace").add_argument("folder", type=Path)
    check = command("check", "pipeline.check:main", "validate params.yaml and list its runs")
    check.add_argument("path", type=Path, nargs="?", default=layout.PARAMS)
    command("report", "pipeline.report:main", "write the report of the runs that have finished")
    command("summary", "reporting.summary:print_summary", "print the last report's table")
    command("sync", "pipeline.track:main", "bring MLflow in line with the result files")
    command("ui", "reporting.ui:open_ui", "open MLflow's UI on loopback").add_argument(
        "--port", type=int, default=5000
    )
    stage = command("stage", "pipeline.stage:run_stage", "run one stage, as dvc.yaml does")
    stage.add_argument("stage", choices=[*STUDY_STAGES, *RUN_STAGES])
    stage.add_argument("run", nargs="?")
    stage.add_argument("seed", nargs="?", type=int)
    return parser


def main() -> None:
    arguments = vars(build_parser().parse_args())
    if isinstance(
        sys.stdout, io.TextIOWrapper
    ):  # names of runs and classes may not fit the console's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    # Left to Lightning, SIGTERM would wait for the round's end and then exit with status 0.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        pkgutil.resolve_name(arguments.pop("function"))(**arguments)
    except (UserError, OSError) as error:
        sys.exit(f"fedloom: {error}")
    except KeyboardInterrupt:
        print("fedloom: interrupted", file=sys.stderr)
        sys.exit(130)
