import numpy as np
import pytest

from mocaptk import InputError
from mocaptk.exports.courses import read_course


def course_of(tmp_path, content, speed=None):
    path = tmp_path / "course.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_course(path, speed, pace=1.0)


def journey(course):
    """Of a point that does just as it is told."""
    places = [course.start]
    while (time := (len(places) - 1) / 30) < course.seconds:
        places.append(places[-1] + course.command(time, places[-1]) / 30)
    return np.array(places)


@pytest.mark.parametrize(
    "content",
    [
        "0,0\n4.5,0\n4.5,-3",
        "0 0\n4.5   0\n\n4.5 -3\n",
        "\ufeffX, Y\r\n0,0\r\n4.5,0\r\n4.5,-3\r\n,\r\n",
        "sep=;\nx;y\n0;0\n4,5;0\n4,5;\N{MINUS SIGN}3\n",
        "x\ty\n0\t0\n4.5\t0\n4.5\t-3\n".encode("utf-16"),
        '# a corner\nname,"y (m)","x (m)"\n"a, b",0,0\nc,0,"4,5"\nc,0,4.5\nd,-3e0,4.5\n',
        ",x,y,speed\r0,0,0,1\r1,4.5,0,1\r2,4.5,-3,0\r",
        "x,y,speed [km/h]\n0,0,3.6\n4.5,0,3.6 # the corner\n4.5,-3,\n",
        "# y,x\n0,0\n0,4.5\n-3,4.5\n",
        "0,1\n0.0,0.0\n4.5,0.0\n4.5,-3.0\n",
        '"x" "y"\n"1" 0 0\n"2" 4.5 0\n"3" 4.5 -3\n',
        "x_cm,y (mm),z,x_error_of_the_fit\n0,0,1,9\n450,0,1,9\n450,-3000,1.1,9\n",
    ],
)
def test_waypoints_read_the_same_however_they_were_saved(tmp_path, content):
    clean = journey(course_of(tmp_path, "x,y\n0,0\n4.5,0\n4.5,-3\n"))
    np.testing.assert_allclose(journey(course_of(tmp_path, content)), clean, atol=1e-9)
    assert abs(clean[-1] - (4.5 - 3j)) < 0.3


@pytest.mark.parametrize(
    "content",
    [
        "time,vx,vy\n1,2,0\n2,0,1",
        "# time vx vy\n1 2 0\n2 0 1",
        "time_ms speed heading (\N{DEGREE SIGN})\n1000 2 0\n2000 1 90",
        "Time [s],speed,heading (deg)\n1,2,0\n2,1,90",
        f"time,speed,heading\n1,2,0\n2,1,{np.pi / 2}",
    ],
)
def test_commands_hold_until_the_next(tmp_path, content):
    places = journey(course_of(tmp_path, content))
    np.testing.assert_allclose(places[[30, 60, -1]], [0, 2, 2 + 2j], atol=1e-9)


@pytest.mark.parametrize("first", [0, 1_700_000_000])
def test_timed_waypoints_keep_their_times_and_waits(tmp_path, first):
    rows = [f"{first + time},{x},0" for time, x in ((0, 0), (3, 4), (6, 4), (9, 8))]
    places = journey(course_of(tmp_path, "\n".join(["t,x,y", *rows])))
    np.testing.assert_allclose(places[[45, 120, 150, 225, -1]], [2, 4, 4, 6, 8], atol=0.35)


@pytest.mark.parametrize("name", ["line", "circle", "eight", "square", "zigzag"])
def test_every_stretch_of_a_built_in_path_is_travelled(name):
    course = read_course(name, 2.0, pace=1.0)
    places = journey(course)
    assert course.metrics(places, 30)["arrived"]
    assert np.abs(course.marks[:, None] - places).min(axis=1).max() < 0.8
    assert np.median(np.abs(np.diff(places))) * 30 == pytest.approx(2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("x,y\n", "first line must name"),
        ("a,b\n1,2\n", "first line must name"),
        ("0,1,2\n1,2,3\n", "first line must name"),
        (b"\0\1\2\xff" * 9, "not text"),
        ("x,y\n0,0\n\n1,far\n", "line 4: y is not a number"),
        ("x,y\n0,0\n1\n", "line 3: y is not a number"),
        ("x,y\n0,0\nnan,1\n", "line 3: x is not a number"),
        ("x,y\n0,5,1,5\n2,5,1,5\n", "line 2: it has more cells"),
        ('name,x,y\n"a,0,0\nb,1,1\n', "line 2: x is not a number"),
        ("x (px),y\n0,0\n1,1\n", "cannot be in 'px'"),
        ("x,y,z\n0,1,0\n1,1,5\n", "moves along z"),
        ("time,speed,heading\n0,1,0\n1,1,90\n", "line 3: this is over a whole turn"),
        ("x,y\n1,1\n1,1\n", "two different points"),
        ("x,y,speed\n0,0,0\n1,1,1\n", "not above 0"),
        ("time,vx,vy\n0,1,0\n2,1,0\n1,1,0\n", "line 4: times must rise"),
        ("time,vx,vy\n0,130,0\n", "metres and seconds"),
        ("x,y\n0,0\n1e8,0\n", "metres and seconds"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"course\.csv.*{message}"):
        course_of(tmp_path, content)
