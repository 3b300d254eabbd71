"""run.json: what was trained, and from what."""

import hashlib
import json
import platform
import subprocess
from importlib.metadata import version
from typing import Any

from fedloom.layout import RunFiles

FORMAT = 1


def describe_run(files: RunFiles, plan: dict[str, Any], data_hash: str) -> dict[str, Any]:
    inputs = {"run": files.run, "seed": files.seed, **plan, "data_hash": data_hash}
    key = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode() + files.partition.read_bytes())
    commit = subprocess.run(
        ["git", "rev-parse", "--verify", "HEAD"], capture_output=True, text=True, check=False
    )
    environment = {
        "fedloom": version("fedloom"),
        "python": platform.python_version(),
        "torch": version("torch"),
        "git_commit": commit.stdout.strip() or "none",
    }
    return {"format": FORMAT, "key": key.hexdigest()[:32], **inputs, "environment": environment}
