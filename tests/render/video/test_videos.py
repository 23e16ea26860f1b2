import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

from mocaptk.errors import InputError
from mocaptk.exports.video import write_video
from mocaptk.render.scene.figures import character_figure
from mocaptk.render.video.character_video import CharacterVideo
from mocaptk.render.video.image_video import ImageVideo
from mocaptk.render.video.live_plot import COLOURS, number
from mocaptk.render.video.overlays import Overlaid

SIZE = (200, 150)


def plain(frames, fps=25):
    return ImageVideo([np.full((40, 80, 3), (200, 0, 0), np.uint8)] * frames, fps)


def picture(video, frame=0):
    return next(video.pictures([frame], SIZE))


def test_a_character_is_rendered_from_several_sides(character):
    figure = character_figure(character, np.tile(character.model.qpos0, (3, 1)), "policy")
    alone, both = (
        CharacterVideo(figure, None, 30),
        CharacterVideo(figure, None, 30, cameras=["angle", "top"]),
    )
    left, right = np.split(picture(both), 2, axis=1)
    assert np.array_equal(left[:120], picture(alone)[:120])
    assert right.shape == left.shape
    assert not np.array_equal(right[50:120, 5:], left[50:120, 5:])
    assert alone.fingerprint == CharacterVideo(figure, None, 30).fingerprint != both.fingerprint
    with pytest.raises(InputError, match="front, side, top"):
        CharacterVideo(figure, None, 30, cameras=["back"])


def test_pictures_are_fitted_without_stretching():
    assert np.argwhere(picture(plain(1))[..., 1] == 0)[[0, -1]].tolist() == [[25, 0], [124, 199]]


def test_an_empty_overlay_changes_nothing():
    video = plain(3)
    assert np.array_equal(picture(Overlaid(video, None, {})), picture(video))
    assert Overlaid(video, None, {}).fingerprint == video.fingerprint


def test_a_plot_fills_in_as_the_video_plays():
    video = Overlaid(plain(11), None, {"height": np.arange(11.0)})
    ends = []
    for frame in (0, 5, 10):
        assert np.array_equal(picture(video, frame)[:, :200], picture(plain(1)))
        drawn = np.argwhere((picture(video, frame)[18:, 200:] == COLOURS[0]).all(axis=-1))
        ends.append((drawn[:, 0].min(), drawn[:, 1].max()))
    (y0, x0), middle, (y1, x1) = ends
    assert min(x1 - x0, y0 - y1) > 80
    assert middle == pytest.approx(((y0 + y1) / 2, (x0 + x1) / 2), abs=2)


def test_the_return_is_the_sum_so_far(monkeypatch):
    shown = []
    monkeypatch.setattr("mocaptk.render.video.overlays.number", shown.append)
    list(Overlaid(plain(4), np.array([1, np.nan, 2]), {}).pictures(range(4), SIZE))
    assert shown == [0, 1, 1, 3]


@pytest.mark.parametrize(
    "values", [[0.0], [], [5, 5, 5], [np.nan] * 3, [1, np.nan, np.inf], [-1e300, 1e-300, 1e300]]
)
def test_awkward_series_are_drawn(values):
    values = np.array(values, float)
    traces = {f"{'long ' * 20}{n}": np.tile(values[:, None], n) for n in (0, 1, 2, 30)}
    video = Overlaid(plain(max(len(values), 1)), values, traces)
    ((height, width, _),) = {each.shape for each in video.pictures(range(len(video)), SIZE)}
    assert height % 2 == width % 2 == 0


def test_numbers_are_short():
    values = (0, -1.0, 0.12345, -12.345, 1234.5678, 2e7, -3e-5, np.nan)
    assert " ".join(map(number, values)) == "0 -1 0.123 -12.3 1235 2e7 -3e-5 -"


@pytest.mark.parametrize("fps", [4, 125])
@pytest.mark.parametrize("suffix", [".mp4", ".gif", ".png"])
def test_a_video_is_written_once_and_lasts_as_long_as_it_should(tmp_path, suffix, fps):
    out, frames = tmp_path / f"video{suffix}", max(fps // 8, 2)
    video = Overlaid(plain(frames, fps), np.arange(frames), {"x": np.ones(frames)})
    assert [write_video(video, out), write_video(video, out)] == [False, True]
    assert video.fingerprint != Overlaid(plain(frames, fps), np.arange(frames), {}).fingerprint
    if suffix == ".mp4":
        reader = imageio_ffmpeg.read_frames(out)
        about = next(reader)
        assert about["size"] == next(video.pictures([0], (640, 480))).shape[1::-1]
        assert len(list(reader)) / about["fps"] == pytest.approx(frames / fps, rel=0.01)
    elif suffix == ".gif":
        with Image.open(out) as gif:
            assert gif.n_frames * gif.info["duration"] == 1000 * frames / fps
