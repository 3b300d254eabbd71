"""`fedloom init`: a ready workspace, from the installed package alone."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from fedloom.errors import UserError

# Under other names, so that DVC and git do not act on them inside a checkout.
TEMPLATE = Path(__file__).parent / "template"
FILES = {"stages": "dvc.yaml", "params": "params.yaml", "gitignore": ".gitignore"}


def _run(folder: Path, *command: str, check: bool = True) -> bool:
    environment = os.environ | {"DVC_NO_ANALYTICS": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if check and done.returncode:
        raise UserError(f"`{' '.join(command)}` failed in {folder}: {done.stderr.strip()}")
    return not done.returncode


def main(folder: Path) -> None:
    made = [*FILES.values(), "studies", ".dvc", ".dvcignore"]
    if existing := [name for name in made if (folder / name).exists()]:
        raise UserError(
            f"{folder} already has {', '.join(existing)}; nothing was changed. Choose another folder"
        )
    if not shutil.which("git"):
        raise UserError("git is not installed, and DVC needs it")
    (folder / "studies").mkdir(parents=True)
    for source, target in FILES.items():
        shutil.copyfile(TEMPLATE / source, folder / target)
    for study in (TEMPLATE / "studies").glob("*.yaml"):
        shutil.copyfile(study, folder / "studies" / study.name)
    _run(folder, "git", "init", "--quiet")
    _run(folder, sys.executable, "-P", "-m", "dvc", "init", "--quiet")
    (folder / ".dvc/config").write_text("[core]\n    analytics = false\n    check_update = false\n")
    _run(folder, "git", "add", "--", *made)
    # `dvc exp run` needs a commit to start from.
    known = _run(folder, "git", "var", "GIT_COMMITTER_IDENT", check=False)
    identity = [] if known else ["-c", "user.name=fedloom", "-c", "user.email=fedloom@localhost"]
    _run(folder, "git", *identity, "commit", "--quiet", "--message", "Start a fedloom workspace", "--", *made)
    print(
        f"Made a workspace in {folder}. There, run `dvc repro`, then open report/index.html or `fedloom ui`."
    )
