"""FedAvg in Flower's simulation, one single-threaded actor a core, on the clients that fedloom samples."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from benchmarks.plain_loop import dataset, train

QUIET = {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1", "RAY_USAGE_STATS_ENABLED": "0"}
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def run_flower(experiment):
    """Returns each round's seconds and the final weights. Ray runs in a process of its own."""
    settings, method = experiment.settings.train, experiment.method
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Without this file Ray asks cloud metadata servers where it runs, even with its statistics off.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        for client, rows in enumerate(experiment.partition.train):
            torch.save(dataset(experiment, rows).tensors, folder / f"{client}.pt")
        job = {
            "model": method.models[0],
            "sampled": [method.sample(number).tolist() for number in range(1, settings.rounds + 1)],
            "clients": method.members,
            "settings": vars(settings),
        }
        torch.save(job, folder / "job.pt")
        paths = {"HOME": name, "PYTHONPATH": str(Path(__file__).parents[1])}
        command = [sys.executable, "-m", "benchmarks.flower_peer", name]
        done = subprocess.run(
            command, env=os.environ | QUIET | LOOPBACK | paths, capture_output=True, text=True
        )
        if not (folder / "seconds.json").exists():
            raise RuntimeError(f"Flower failed:\n{done.stderr[-3000:]}")
        return json.loads((folder / "seconds.json").read_text()), torch.load(folder / "weights.pt")


def simulate(folder: Path) -> None:
    from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
    from flwr.clientapp import ClientApp
    from flwr.serverapp import ServerApp
    from flwr.serverapp.strategy import FedAvg
    from flwr.simulation import run_simulation

    job = torch.load(folder / "job.pt", weights_only=False)  # written by run_flower, just before
    model, settings = job["model"], job["settings"]
    client_app, server_app = ClientApp(), ServerApp()

    @client_app.train()
    def train_client(message, context):
        torch.set_num_threads(1)
        data = torch.utils.data.TensorDataset(
            *torch.load(folder / f"{message.content['config']['client']}.pt")
        )
        model.load_state_dict(message.content["arrays"].to_torch_state_dict())
        loader = torch.utils.data.DataLoader(data, settings["batch_size"], shuffle=True)
        train(model, loader, set(model.state_dict()), settings["epochs"], settings["lr"], "cpu")
        reply = {
            "arrays": ArrayRecord(model.state_dict()),
            "metrics": MetricRecord({"num-examples": len(data)}),
        }
        return Message(RecordDict(reply), reply_to=message)

    @server_app.main()
    def serve(grid, context):
        while len(nodes := list(grid.get_node_ids())) < job["clients"]:
            time.sleep(0.1)
        arrays, strategy, seconds = ArrayRecord(model.state_dict()), FedAvg(), []
        for number, sampled in enumerate(job["sampled"], 1):
            started = time.perf_counter()
            messages = [
                Message(
                    RecordDict({"arrays": arrays, "config": ConfigRecord({"client": client})}),
                    nodes[client],
                    "train",
                )
                for client in sampled
            ]
            arrays, _ = strategy.aggregate_train(number, grid.send_and_receive(messages))
            seconds.append(time.perf_counter() - started)
        torch.save(arrays.to_torch_state_dict(), folder / "weights.pt")
        (folder / "seconds.json").write_text(json.dumps(seconds))

    backend = {
        "client_resources": {"num_cpus": 1, "num_gpus": 0},
        "init_args": {
            "include_dashboard": False,
            "num_cpus": torch.get_num_threads(),
            "log_to_driver": False,
        },
    }
    run_simulation(server_app, client_app, job["clients"], backend_config=backend)


if __name__ == "__main__":
    simulate(Path(sys.argv[1]))
