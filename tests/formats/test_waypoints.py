import numpy as np
import pytest

from mocaptk.errors import InputError
from mocaptk.formats.waypoints import read_waypoints


@pytest.mark.parametrize("delimiter", ",;\t ")
@pytest.mark.parametrize("header", ["x,y\n0,0\n", ""])
@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#NAME?", "#NV", "#¡VALOR!", "#Н/Д"])  # noqa: RUF001
def test_a_spreadsheet_error_is_refused_by_line(tmp_path, error, header, delimiter):
    path = tmp_path / "path.csv"
    path.write_text(f"{header}{error},1\n2,2\n".replace(",", delimiter))
    with pytest.raises(InputError, match=f"line {3 if header else 1}: .*error value"):
        read_waypoints(path)


def test_comments_are_not_taken_for_spreadsheet_errors(tmp_path):
    path = tmp_path / "path.csv"
    path.write_text("#####\n#TODO\n#X,Y\n0,0\n#1,1\n# N/A here\n#STOP! and turn\n2,3 # end\n")
    np.testing.assert_array_equal(read_waypoints(path)["y"], [0, 3])


@pytest.mark.parametrize("encoding", ["cp1252", "cp932", "utf-8-sig"])
def test_a_degree_sign_is_read_in_any_encoding(tmp_path, encoding):
    (tmp_path / "a.csv").write_text("time,speed,heading (\N{DEGREE SIGN})\n0,1,180\n", encoding)
    assert read_waypoints(tmp_path / "a.csv")["heading"] == pytest.approx([np.pi])


@pytest.mark.parametrize(
    "text", ["Route 7, north;;\n;;\nx;y\n0;0\n2;3\n", "x,slope,y\n0,#DIV/0!,0\n2,1,3\n"]
)
def test_a_title_and_errors_in_other_columns_are_ignored(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    np.testing.assert_array_equal(read_waypoints(tmp_path / "a.csv")["y"], [0, 3])
