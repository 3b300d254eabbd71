"""Stage `train`: one run and seed, from the first round or from its checkpoint."""

from fedloom import layout
from fedloom.data.splits import load_partition
from fedloom.data.store import open_store
from fedloom.federation.checkpoints import TimedCheckpoint
from fedloom.federation.experiment import Experiment
from fedloom.federation.images import Images
from fedloom.federation.memory import require_memory
from fedloom.federation.module import FederatedModule
from fedloom.federation.network import OrdinaryNetwork
from fedloom.federation.saved import save_models
from fedloom.federation.trainer import RoundBar, make_trainer
from fedloom.files import read_json, read_plan, write_json
from fedloom.history import write_rows
from fedloom.layout import RunFiles
from fedloom.plugins import load_object
from fedloom.provenance import describe_run
from fedloom.reporting.lightning_logger import LiveLogger
from fedloom.resume_state import checkpoint_folder
from fedloom.settings.methods import method_path
from fedloom.settings.study import RunSettings


def main(files: RunFiles) -> None:
    plan = read_plan("train", files.run)
    study = read_json(layout.STUDY_PLAN)  # no dependency: it holds only what cannot change the result
    settings = RunSettings.model_validate(
        {key: value for key, value in plan["settings"].items() if key != "data"}
    )
    store = open_store(layout.STORE)
    images = Images(store.images, store.labels, store.info)
    method = load_object(method_path(settings.method.name))
    experiment = Experiment(method, settings, images, load_partition(files.partition), files.seed)
    require_memory(experiment)
    for network in experiment.networks:
        if isinstance(network, OrdinaryNetwork):
            print(f"Clients run one at a time, since the model cannot be stacked: {network.reason}")

    record = describe_run(files, plan, store.info.digest)
    logger = LiveLogger(study["study"], record)
    checkpoint = TimedCheckpoint(checkpoint_folder(record["key"]), study["checkpoint_seconds"][files.run])
    trainer = make_trainer(
        settings.compute, [checkpoint, RoundBar(f"{files.run}, seed {files.seed}")], logger
    )
    record["environment"]["device"] = trainer.strategy.root_device.type
    module = FederatedModule(experiment)
    try:
        trainer.fit(module)
        if trainer.is_global_zero:
            save_models(files.models, experiment, module.models)
            write_rows(files.history, experiment.history)
            environment = record["environment"] | {"workers": experiment.executor.workers}
            write_json(
                files.record,
                record | {"environment": environment, "selected_round": experiment.selected_round},
            )
            checkpoint.finish()
    except BaseException as error:
        logger.close("FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    logger.close("FINISHED")
