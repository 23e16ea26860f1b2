"""Scripts of styles for a CALM character."""

import pytest

from mocaptk.formats.script import Step, read_script


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_script_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = '[[step]]\r\nstyle = "é"\r\nto = [1, -2.5]\r\n'
    text += '[[step]]\r\nstyle = "b"\r\nheading = 0\r\nseconds = 2'
    (tmp_path / "s.toml").write_bytes(text.encode(encoding))
    assert read_script(tmp_path / "s.toml") == [Step("é", to=1 - 2.5j), Step("b", 2, heading=0)]
