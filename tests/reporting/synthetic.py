"""Made-up result folders, in the format of docs/files.md."""

import hashlib
import json

import numpy as np
from PIL import Image

from fedloom import layout
from fedloom.files import read_json, write_json
from fedloom.reporting.markup import write_csv
from fedloom.settings.loading import load_study

CLIENTS = 20


def make_study(runs, seeds=(0,), **sections):
    """Writes params.yaml and every run's results into the current folder."""
    study = write_params(runs, seeds, **sections)
    for run in study.runs:
        for seed in study.seeds:
            write_result(study, run, seed)
    return study


def write_params(runs, seeds=(0,), **sections):
    content = {"study": "trial", "seeds": list(seeds), "train": {"rounds": 6}, "runs": runs} | sections
    layout.PARAMS.write_text(json.dumps(content), encoding="utf-8")
    return load_study(layout.PARAMS)


def stability_runs():
    factors = {
        "e1": {"train": {"epochs": 1}},
        "e2": {"train": {"epochs": 2}},
        "lr0.03": {"train": {"lr": 0.03}},
        "lr0.01": {"train": {"lr": 0.01}},
        "m50": {"partition": {"clients": 50}},
        "m10": {"partition": {"clients": 10}},
    }
    runs = {}
    for method in ("cpfl", "dpfl"):
        runs[method] = {"method": {"name": method}}
        runs |= {f"{method}-{name}": runs[method] | change for name, change in factors.items()}
    runs |= {f"cpfl-p{share}": {"train": {"participation": share}} for share in (0.5, 1.0)}
    runs |= {name: {"method": {"name": "dpfl", "topology": name}} for name in ("ring", "exponential", "full")}
    runs |= {name: {"method": {"name": name}} for name in ("fedavg", "local")}
    odd = {"train": {"lr_schedule": "inverse"}, "stability": {"perturb": "one_sample"}}
    return runs | {"theory": odd | {"evaluate": {"bounds": True}}}


def make_record(study, run, seed):
    settings = study.training_settings(run)
    return {
        "format": 1,
        "key": hashlib.sha256(json.dumps([run, seed, settings]).encode()).hexdigest(),
        "run": run,
        "seed": seed,
        "settings": settings,
        "data_hash": "da7a",
        "code": "c0de",
        "environment": {"fedloom": "0.1.0", "device": "cpu", "git_commit": None},
    }


def write_rows(path, rows):
    write_csv(path, list(dict.fromkeys(name for row in rows for name in row)), rows)


def edit_json(path, **changes):
    """A value of None removes its key."""
    write_json(path, {key: value for key, value in (read_json(path) | changes).items() if value is not None})


def _history(sections, random):
    train, rows = sections.train, []
    speed = (train.lr * train.epochs) ** 0.5 * random.uniform(0.25, 0.35)
    for step in range(1, train.rounds + 1):
        progress = 1 - np.exp(-speed * step)
        row = {"round": step, "train_seconds": 0.5, "bytes_sent": 2e6, "busiest_node_bytes": 1e6}
        if step % train.eval_every == 0 or step == train.rounds:
            accuracy, loss = 0.2 + 0.7 * progress + random.normal(0, 0.01), 2.3 - 2.1 * progress
            row |= {
                "eval_seconds": 0.1,
                "test_accuracy": accuracy,
                "test_accuracy_by_client": accuracy - 0.01,
            }
            row |= {
                "train_loss": loss,
                "test_loss": loss + 0.3 * progress,
                "generalization_gap": 0.3 * progress,
            }
            if sections.stability.perturb != "none":
                row |= {"parameter_distance": speed * step**0.5, "loss_difference": 0.1 * speed * progress}
        rows.append(row)
    return rows


def _picture(path, random, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    blocks = Image.fromarray(random.integers(120, 255, (4, 8, 3), dtype=np.uint8))
    blocks.resize((pixels, pixels // 2), Image.Resampling.NEAREST).save(path)


def write_result(study, run, seed, pixels=32):
    files, sections, record = layout.RunFiles(run, seed), study.runs[run], make_record(study, run, seed)
    random = np.random.default_rng(int(record["key"][:8], 16))
    history = _history(sections, random)
    write_json(files.record, record | {"selected_round": len(history)})
    write_rows(files.history, history)
    _picture(files.partition_picture, np.random.default_rng(seed), pixels)

    accuracies = (history[-1]["test_accuracy"] + random.normal(0, 0.05, CLIENTS)).clip(0, 1).tolist()
    sizes = {
        "train_samples": 60,
        "test_samples": 20,
        "rounds_joined": 2,
        "unseen": 0,
        "majority_accuracy": 0.5,
    }
    write_rows(files.clients, [{"client": i, "test_accuracy": a} | sizes for i, a in enumerate(accuracies)])
    metrics = history[-1] | {
        "test_accuracy_worst_tenth": float(np.mean(sorted(accuracies)[:2])),
        "majority_accuracy": 0.5,
        "majority_accuracy_by_client": 0.5,
        "bytes_sent": 2e6 * len(history),
        "never_sampled_clients": 0,
    }
    reached = [row for row in history if row.get("test_accuracy", 0) >= sections.evaluate.target_accuracy]
    metrics |= {"rounds_to_target": reached[0]["round"]} if reached else {}
    if hasattr(sections.method, "topology"):
        metrics |= {"graph_lambda": 0.9, "spectral_gap": 0.1, "kappa": 31.5}
        _picture(files.analysis / "graph.png", np.random.default_rng(len(sections.method.topology)), pixels)
    write_json(files.metrics, metrics)

    evaluation = {"format": 1, "key": record["key"], "settings": sections.evaluate.model_dump()}
    if sections.evaluate.bounds:
        bound = {"measured": 0.01, "measured_name": "loss_difference", "vacuous": False, "unmet": []}
        results = [
            bound | {"name": "C-PFL (8)", "value": 0.5},
            bound | {"name": "C-PFL (9)", "value": 40.0, "vacuous": True},
            bound | {"name": "FL", "value": None, "unmet": ["p < 1"]},
        ]
        evaluation["bounds"] = {"constants": {"L_u": 12.5, "G": 3.0}, "results": results}
    write_json(files.analysis / "evaluation.json", evaluation)

    cam = {"format": 1, "key": record["key"], "settings": sections.cam.model_dump()}
    write_json(files.cam / "figures.json", cam | {"layers": {"model": "conv2"}, "figures": {"spread": 0.4}})
    for name in ("cam.png", "clients.png"):
        (files.cam / name).unlink(missing_ok=True)
        if sections.cam.images:
            _picture(files.cam / name, random, pixels)
