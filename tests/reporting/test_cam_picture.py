import numpy as np
import pytest

from fedloom.reporting.cam_picture import Example, draw_maps


@pytest.mark.parametrize("show_images", [True, False])
def test_the_picture_depends_on_the_image_only_if_it_is_shown(show_images, tmp_path):
    generator = np.random.default_rng(0)
    maps = {"model": generator.random((8, 8)), "supervisor": generator.random((8, 8))}
    paths = [tmp_path / "first.png", tmp_path / "second.png"]
    for path in paths:
        draw_maps([Example("client 0", generator.random((3, 8, 8)), maps)], path, show_images)
    assert (paths[0].read_bytes() != paths[1].read_bytes()) == show_images
