import numpy as np
import pytest
from formats.support import assert_same_motion, from_y_up, place, refusal

from mocaptk.errors import InputError
from mocaptk.formats import NotMotionError, companions, read_motion

ASF = """\
:version 1.10
:units
  angle deg
:root
  order TX TY TZ RX RY RZ
  axis XYZ
  position 0 0 0
  orientation 0 0 0
:bonedata
  begin
    name lower
    direction 1 0 0
    length 0.5
    axis 0 0 90 XYZ
    dof rx
    limits (-10.0 170.0)
  end
  begin
    name upper
    direction 0 1 0
    length 2.0
    axis 0 0 0 XYZ
    dof rx rz
  end
:hierarchy
  begin
    root upper
    upper lower
  end
"""
AMC = """\
# a comment
:FULLY-SPECIFIED
:DEGREES
1
root 1.0 2.5 3 0 0 0
upper 0 0
lower 90
2
lower 0
root 0 0 0 0 0 0
upper 90 90
"""


@pytest.fixture
def write(tmp_path):
    def write(amc=AMC, asf=ASF, skeletons=("35.asf",), encoding="utf-8"):
        for name in skeletons:
            (tmp_path / name).write_bytes(asf.encode(encoding))
        (tmp_path / "35_01.amc").write_bytes(amc.encode(encoding))
        return tmp_path / "35_01.amc"

    return write


def test_bones_turn_about_their_own_axes_in_the_listed_order(write):
    motion = read_motion(write(), unit="m", up="y")
    assert (motion.joint_names, motion.fps, motion.warnings) == (
        ["root", "upper", "lower"],
        120,
        (),
    )
    expected = from_y_up([[1, 4.5, 2.5], [0, 0.5, 2]])
    np.testing.assert_allclose(place(motion, "lower tip"), expected, atol=1e-6)


def test_radians_and_a_stated_rate(write):
    expected = read_motion(write(), fps=60)
    amc = AMC.replace(":DEGREES", ":RADIANS\n:SAMPLES-PER-SECOND 60").replace("90", "1.5707963")
    assert_same_motion(read_motion(write(amc)), expected)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("old", "new"), [("\n", "\r\n"), ("\n", "\r"), (".", ","), (" ", "\t")])
def test_reads_the_same_however_saved(write, old, new, encoding):
    expected = read_motion(write())
    path = write(AMC.replace(old, new), ASF.replace(old, new), encoding=encoding)
    assert_same_motion(read_motion(path), expected)


@pytest.mark.parametrize(
    "skeletons", [("35_01.ASF", "35.asf"), ("35.Asf", "3.asf", "36.asf"), ("anyone.asf",)]
)
def test_finds_its_skeleton(write, skeletons):
    assert [file.name for file in companions(write(skeletons=skeletons))] == [skeletons[0]]


@pytest.mark.parametrize(
    ("skeletons", "cause"), [((), "no .asf"), (("3.asf", "36.asf"), "any of 3.asf, 36.asf")]
)
def test_refuses_a_missing_or_ambiguous_skeleton(write, skeletons, cause):
    path = write(skeletons=skeletons)
    refusal(path, cause)
    assert companions(path) == []


def test_a_skeleton_alone_asks_for_the_motion(write):
    assert isinstance(refusal(write().with_name("35.asf"), ".amc"), NotMotionError)


@pytest.mark.parametrize("end", ["3\n", "3\nroot 0 0 0 0 0 0\nupp", "3\nroot 0 0"])
def test_a_cut_frame_is_dropped(write, end):
    motion = read_motion(write(AMC + end))
    assert motion.frames == 2
    assert "stops inside frame 3" in motion.warnings[0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("lower 90", "lower nan", "line 7: lower is 'nan'"),
        ("upper 0 0", "upper 0", "not 2 usable numbers"),
        ("lower 90\n", "", "frame 1 has no values for lower"),
        ("lower 90", "tail 90", "not a bone of 35.asf"),
        ("\n2\n", "\n", "twice"),
        (AMC, ":DEGREES\n", "no frames"),
    ],
)
def test_refuses_bad_frames(write, old, new, cause):
    refusal(write(AMC.replace(old, new)), cause)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("root upper", "lower upper", "cycle"),
        ("upper lower", "upper tail", "tail"),
        ("upper lower", "", "not in the hierarchy"),
        ("length 0.5", "length inf", "line 13"),
        ("dof rx rz", "dof rx rw", "channel"),
        (":hierarchy", "begin\n" * 3000, "limit"),
    ],
)
def test_a_bad_skeleton_is_named(write, old, new, cause):
    with pytest.raises(InputError, match=rf"35\.asf.*{cause}"):
        read_motion(write(asf=ASF.replace(old, new)))


@pytest.mark.parametrize("clip", ["02_01", "09_01", "16_01", "35_01"])
def test_agrees_with_the_bvh_conversion(data, clip):
    amc = read_motion(data / "motion_formats" / "asf_amc" / f"{clip}.amc")
    bvh = read_motion(data / "cmu" / f"{clip}.bvh")
    for ours, theirs in [("root", "Hips"), ("ltibia", "LeftLeg"), ("rtoes", "RightToeBase")]:
        np.testing.assert_allclose(place(amc, ours), place(bvh, theirs), atol=1e-3)
