"""CALM's skill library: styles, windows, bent copies and the classifier."""

import numpy as np
import pytest
import torch
from characters import dataset_of, motions_from

from helpers import standing
from mocaptk import InputError
from mocaptk.character.clip import Clip
from mocaptk.character.reference import Reference
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.skills.classifier import StyleClassifier
from mocaptk.envs.skills.styles import Styles, clip_weights
from mocaptk.envs.skills.windows import Windows
from mocaptk.methods import METHODS
from mocaptk.motion.rotations import steady_heading
from mocaptk.retarget.edit.bend import bent
from mocaptk.settings import updated

NAMES = ["a@1:2", "a_mirror@1:2", "b", "b_mirror", "c[1]"]


@pytest.fixture(scope="module")
def dataset(store):
    return dataset_of(store)


def test_a_clip_is_a_style_with_its_mirror_image_unless_it_is_grouped():
    assert Styles.of(NAMES, {}) == Styles(["a", "b", "c[1]"], [0, 0, 1, 1, 2])
    assert Styles.of(["a@:2", "a@2:"], {}).names == ["a@:2", "a@2:"]
    grouped = Styles.of(NAMES, {"slow": ["c[1]", "a"], "odd": ["b_m*"]})
    assert grouped == Styles(["slow", "odd", "b"], [0, 0, 2, 1, 0])
    assert Styles.of(NAMES, {"left": ["b"], "right": ["b_mirror"]}).of_clip[2:4] == [0, 1]
    assert clip_weights(NAMES, {"*": 2, "b": 5}) == [2, 2, 5, 5, 2]
    with pytest.raises(InputError, match=r"styles\.x names 'd'"):
        Styles.of(NAMES, {"x": ["d"]})
    with pytest.raises(InputError, match=r"both styles\.x and styles\.y"):
        Styles.of(NAMES, {"x": ["b"], "y": ["*"]})


def test_tables_are_set_whole_or_an_entry_at_a_time():
    defaults = METHODS["calm"].defaults
    typed = updated(defaults, {"styles.go": "a, b@1.5:2", "weights.a@1.5:2": "2"})
    assert typed == updated(
        defaults, {"styles": {"go": ["a", "b@1.5:2"]}, "weights": {"a@1.5:2": 2}}
    )
    for wrong in ({"styles": "a"}, {"styles.go": ""}, {"weights.a": "0"}, {"noise.a": 1}):
        with pytest.raises(InputError, match=next(iter(wrong))):
            updated(defaults, wrong)


@pytest.mark.parametrize("share", [-1, 0.5])
def test_a_bent_walk_goes_round_a_circle_and_leans_into_it(character, dataset, share):
    walk = dataset.clips[1]
    played = bent(character, walk, share, 1.2).play(0, 331)
    rate, places = share * 1.2, played.qpos[:, :2] @ (1, 1j)
    turned = np.unwrap(steady_heading(played.qpos[:, 3:7]))
    assert turned[-1] - turned[0] == pytest.approx(rate * 11, abs=0.01)
    radius = walk.speed / rate
    assert np.abs(places - 1j * radius) == pytest.approx(abs(radius), abs=0.1)
    left = character.place(played.qpos).orientations[:, 0, 2, 1].mean()
    assert left == pytest.approx(-np.sin(np.arctan(walk.speed * rate / 9.81)), abs=0.01)


def test_windows_go_round_loops_and_stay_inside_other_clips(character, dataset):
    qpos, times = standing(character, 100)
    qpos[:, 0] = times**2
    speeding = Clip(
        "s", Reference.from_poses(30, qpos, np.zeros((100, 2), bool)), None, np.zeros((100, 3, 3))
    )
    motions = MotionLib(character, [dataset.clips[1], speeding])
    windows, random = Windows(motions, 2, torch.ones(2), False), torch.Generator().manual_seed(0)
    assert windows.velocity[:33].real.numpy() == pytest.approx(dataset.clips[1].speed, abs=0.02)
    starts = np.minimum(np.arange(100), 40)
    assert windows.velocity[33:].real.numpy() == pytest.approx((2 * starts + 59) / 30, abs=0.01)
    drawn = windows.draw(2000, random)
    assert motions.clip[drawn].float().mean() == pytest.approx(0.5, abs=0.04)
    assert (windows.rows[drawn] == windows.inside(drawn, random, 8)[:, None]).any(1).all()
    near = windows.near(drawn, random)
    assert torch.equal(motions.clip[near], motions.clip[drawn])
    assert (windows.rows[near, 0] - windows.rows[drawn, 0])[drawn > 32].abs().max() == 15  # 0.5 s


def test_centred_windows_cover_a_clip_evenly(character):
    qpos, times = standing(character, 180)
    qpos[:, 0] = times**2 / 6
    motions = motions_from(character, qpos)
    windows = Windows(motions, 2, torch.ones(1), True)
    assert windows.speed.mean() == pytest.approx(motions.clips[0].speed, rel=0.01)
    rows, random = torch.arange(180), torch.Generator().manual_seed(0)
    assert (windows.rows == rows[:, None]).any(1).all()
    assert (windows.rows[windows.near(rows, random), 0] - windows.rows[:, 0]).abs().max() == 15


def test_the_classifier_knows_a_gait_wherever_it_faces(character, dataset):
    run, walk = dataset.clips
    classifier = StyleClassifier(character, [run, walk], [0, 1])
    for style, clip in enumerate((run, walk)):
        assert (classifier(bent(character, clip, 0.5, 1).play(5, 90).qpos) == style).all()
    assert classifier.accuracy() == 1


def test_its_accuracy_owes_nothing_to_overlapping_windows(character):
    """Two styles of random poses have nothing in them to recognise."""
    clips, random = [], np.random.default_rng(0)
    for name in ("a", "b"):
        qpos = standing(character, 300)[0]
        qpos[:, 7:] += 0.2 * random.normal(size=(300, 28))
        reference = Reference.from_poses(30, qpos, np.zeros((300, 2), bool))
        clips.append(Clip(name, reference, None, None))
        clips.append(Clip(f"{name}_mirror@2:", reference.take(slice(60, None)), None, None))
    assert StyleClassifier(character, clips, [0, 0, 1, 1]).accuracy() == pytest.approx(
        0.5, abs=0.15
    )
