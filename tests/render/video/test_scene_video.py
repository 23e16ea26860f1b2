import mujoco
import numpy as np
import pytest

from mocaptk.errors import InputError
from mocaptk.render.scene.model import Pose
from mocaptk.render.video.scene_video import SceneVideo

SIZE = (160, 120)
FOCAL = 60 / np.tan(np.radians(20))
RED = 'rgba="1 0 0 1"'
ASSETS = """
<mesh name="wedge" vertex="0 0 0  .9 0 0  0 .7 0  0 0 .8  .5 .5 .5"/>
<hfield name="hills" nrow="2" ncol="3" size=".6 .4 .5 1e-4" elevation="0 0 .3 1 .5 .6"/>
<material name="green" rgba="0 1 0 1"/>"""
EYE = '<camera name="eye" pos="0 -4 1" xyaxes="1 0 0 0 0 1" fovy="40"/>'
FLOOR = '<geom type="plane" size="0 0 1"/>'


def build(world, rest=""):
    xml = f"<mujoco><asset>{ASSETS}</asset><worldbody>{world}</worldbody>{rest}</mujoco>"
    model = mujoco.MjModel.from_xml_string(xml)
    return model, mujoco.MjData(model)


def pose(model, data):
    mujoco.mj_forward(model, data)
    return Pose.of(model, data)


def shoot(model, poses, cameras=("eye",)):
    video = SceneVideo(model, poses, cameras, 25)
    return np.stack(list(video.pictures(range(len(video)), SIZE))).astype(int)


def still(world, cameras=("eye",)):
    model, data = build(world)
    return shoot(model, [pose(model, data)], cameras)[0]


def where(picture, channel=0, by=70):
    return picture[..., channel] > np.delete(picture, channel, -1).max(axis=-1) + by


def centre(mask):
    return np.argwhere(mask).mean(axis=0)[::-1]


def test_a_ball_has_the_place_and_size_that_geometry_gives():
    mask = still(f'{EYE}<geom pos="0 0 1" size=".5" {RED}/>')[:95, :, 1] < 135
    assert mask.sum() == pytest.approx(np.pi * (FOCAL * np.tan(np.arcsin(0.5 / 4))) ** 2, rel=0.04)
    assert centre(mask) == pytest.approx((79.5, 59.5), abs=0.2)


@pytest.mark.parametrize(
    "shape",
    [
        'type="box" size=".5 .3 .4"',
        'type="capsule" size=".3 .5"',
        'type="cylinder" size=".4 .5"',
        'type="ellipsoid" size=".7 .3 .5"',
        'type="mesh" mesh="wedge"',
        'type="hfield" hfield="hills"',
        'type="plane" size=".6 .4 1"',
        'type="box" size=".1 9 .1"',
    ],
)
def test_shapes_cover_the_pixels_whose_rays_hit_them(shape):
    euler = "3 0 9" if " 9 " in shape else "70 20 10"  # that bar passes behind the camera
    model, data = build(f'{EYE}<geom pos="0 0 .7" euler="{euler}" {shape} {RED}/>')
    mask = where(shoot(model, [pose(model, data)])[0])[:100:2, ::2]
    truth = np.zeros_like(mask)
    for row, column in np.ndindex(mask.shape):
        ray = np.array([2 * column - 79.5, FOCAL, 59.5 - 2 * row])
        truth[row, column] = (
            mujoco.mj_ray(model, data, data.cam_xpos[0], ray, None, 1, -1, None) > 0
        )
    assert truth.sum() > 100
    assert (mask != truth).sum() < 0.08 * truth.sum()


def test_near_hides_far_and_the_floor_hides_what_is_under_it():
    picture = still(
        f'{EYE}{FLOOR}<geom pos="0 -1 1" size=".1" material="green"/>'
        f'<geom pos="0 0 1" size=".4" {RED}/><geom pos="1 0 -.25" size=".2" rgba="0 0 1 1"/>'
    )
    assert where(picture, 1)[60, 80]
    assert where(picture)[60, 90]
    assert not where(picture, 2).any()


@pytest.mark.parametrize("veil", ['rgba="0 0 1 0"', 'group="3"', 'rgba="1 1 1 .3"'])
def test_what_is_clear_or_hidden_does_not_hide_the_scene(veil):
    screen = f'<geom type="box" pos="0 -2 1" size="2 .1 2" {veil}/>'
    assert where(still(f'{EYE}{screen}<geom pos="0 0 1" size=".3" {RED}/>'))[60, 80]


def test_a_goal_moves_with_the_model_and_shows_through_a_wall():
    wall = '<geom type="box" pos="1 -1 1" size=".6 .1 .6"/>'
    model, data = build(f'{EYE}{wall}<site pos="-1 0 1" size=".1" {RED}/>')
    poses = [pose(model, data)]
    model.site_pos[0, 0] = 1
    for picture, x in zip(shoot(model, [*poses, Pose.of(model, data)]), (-1, 1), strict=True):
        assert centre(where(picture, by=35)) == pytest.approx((79.5 + x * FOCAL / 4, 59.5), abs=1)


def test_shadows_fall_on_the_floor_and_on_tables():
    above = '<camera name="eye" pos="0 0 5"/>'
    ball = f'<geom pos="0 0 1" size=".25" {RED}/>'
    for ground in (FLOOR, '<geom type="box" pos="0 0 -.1" size="3 3 .1"/>'):
        grey = still(above + ground + ball)[..., 1]
        assert grey[42, 76] < 0.8 * grey[78, 76]


def test_a_rolled_camera_sees_the_same_floor():
    turned = '<camera name="over" pos="0 -4 1" xyaxes="0 0 1 -1 0 0" fovy="40"/>'
    world = f'{EYE}{turned}{FLOOR}<geom pos="0 0 .5" size=".3" {RED}/>'
    upright, rolled = (still(world, [name])[:, 20:140] for name in ("eye", "over"))
    assert np.abs(np.rot90(rolled) - upright)[:90, 30:].mean() < 1


def test_built_in_views_hold_a_travelling_body_through_a_reset():
    model, data = build(f'{FLOOR}<body pos="0 0 .5"><freejoint/><geom size=".3" {RED}/></body>')
    poses = []
    for frame in range(8):
        data.qpos[0] = 4.0 * (frame % 4) + 500 * (frame // 4)
        poses.append(pose(model, data))
    for picture in shoot(model, poses, ["angle", "top"]):
        for view in np.split(where(picture), 2, axis=1):
            assert view.sum() > 1000
            assert centre(view) == pytest.approx((80, 60), abs=8)


@pytest.mark.parametrize("view", ["angle", "front", "side", "top"])
def test_views_hold_the_action_and_the_goal_but_not_a_distant_handle(view):
    model, data = build(
        f'{FLOOR}<body name="arm" pos="0 0 .5"><freejoint/><geom size=".1" {RED}/></body>'
        '<body mocap="true" pos="1 1 1"><geom size=".1" material="green" contype="0" '
        'conaffinity="0"/></body><body name="handle" mocap="true" pos="90 0 0"><geom size=".1"/>'
        "</body>",
        '<equality><weld body1="handle" body2="arm"/></equality>',
    )
    poses = [pose(model, data)]
    data.qpos[0], data.mocap_pos[0, 2] = 0.3, 0.8
    for picture in shoot(model, [*poses, pose(model, data)], [view]):
        assert min(where(picture).sum(), where(picture, 1).sum()) > 60


def test_empty_and_diverged_scenes_are_still_drawn():
    assert still(FLOOR, ()).shape == still("", ()).shape == (120, 160, 3)
    model, data = build(f'{FLOOR}<body pos="0 0 1"><freejoint/><geom size=".3" {RED}/></body>')
    good = pose(model, data)
    first, lost = shoot(model, [good, Pose(good.positions * np.nan, good.rotations)], ())
    assert where(first).any()
    assert not where(lost).any()


def test_an_unknown_camera_is_refused_with_the_choices():
    with pytest.raises(InputError, match=r"'back'.*angle, front, side, top, eye"):
        still(EYE, ["side", "back"])


def test_the_fingerprint_follows_whatever_shows():
    def fingerprint(geom='size=".3"', cameras=("eye",), fps=25):
        model, data = build(f"{EYE}<geom {geom}/>")
        return SceneVideo(model, [pose(model, data)], cameras, fps).fingerprint

    geoms = ['size=".4"', f'size=".3" {RED}', 'size=".3" pos="0 0 1"']
    others = [*map(fingerprint, geoms), fingerprint(cameras=["top"]), fingerprint(fps=50)]
    assert len({fingerprint(), fingerprint(), *others}) == 6
