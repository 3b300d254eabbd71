"""Stage `cam`: class activation maps and their figures of merit."""

from fedloom.analysis.cam_study import chosen_images, examples, mean_merits, one_image_across_clients
from fedloom.analysis.trained_run import TrainedRun
from fedloom.files import read_plan, write_json
from fedloom.layout import RunFiles
from fedloom.reporting.cam_picture import draw_maps
from fedloom.settings.sections import CamSettings


def main(files: RunFiles) -> None:
    settings = CamSettings(**read_plan("cam", files.run)["settings"]["cam"])
    run = TrainedRun(files)
    layers, figures = mean_merits(run, settings.scored_images, settings.removed_fraction)
    files.cam.mkdir(exist_ok=True)
    if not layers:
        print("No maps: the model has no convolution with spatial size")
    elif settings.images:
        chosen = chosen_images(run, settings.images)
        drawn = [one for client, rows in chosen for one in examples(run, client, rows)]
        draw_maps(drawn, files.cam / "cam.png", settings.show_images)
        draw_maps(one_image_across_clients(run), files.cam / "clients.png", settings.show_images)
    details = {"key": run.record["key"], "settings": settings.model_dump(mode="json")}
    write_json(files.cam / "figures.json", details | {"layers": layers, "figures": figures})
