"""Stage `evaluate`: final figures from the saved models."""

from fedloom.analysis.evaluation import evaluate
from fedloom.analysis.graphs import draw_graph, graph_figures
from fedloom.analysis.theory import bound_report
from fedloom.analysis.trained_run import TrainedRun
from fedloom.files import read_plan, write_json
from fedloom.history import read_rows, write_rows
from fedloom.layout import RunFiles
from fedloom.settings.methods import GossipSettings
from fedloom.settings.sections import EvaluateSettings


def main(files: RunFiles) -> None:
    settings = EvaluateSettings(**read_plan("evaluate", files.run)["settings"]["evaluate"])
    run = TrainedRun(files)
    figures, clients = evaluate(run, read_rows(files.history), settings.target_accuracy)
    files.analysis.mkdir(exist_ok=True)
    if isinstance(graph := run.settings.method, GossipSettings):
        figures |= graph_figures(graph, run.models.members, files.seed, run.settings.train.rounds)
        draw_graph(
            graph, run.models.members, files.seed, figures["graph_lambda"], files.analysis / "graph.png"
        )
    details = {"key": run.record["key"], "settings": settings.model_dump(mode="json")}
    if settings.bounds:
        details["bounds"] = bound_report(run, figures)

    write_rows(files.clients, clients)
    write_json(files.metrics, figures)
    write_json(files.analysis / "evaluation.json", details)
    print(
        f"{files.run}, seed {files.seed}: test accuracy {figures['test_accuracy']:.3f} "
        f"(guessing each client's commonest class: {figures['majority_accuracy']:.3f})"
    )
