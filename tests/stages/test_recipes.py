import subprocess
import sys

import pytest

from mocaptk import InputError
from mocaptk.built_in import recipes
from mocaptk.stages.run import _load


def load(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)
    return _load(str(tmp_path / "mine.toml"))


@pytest.mark.parametrize("name", recipes())
def test_every_built_in_recipe_is_valid(name):
    assert f'method = "{_load(name)["train"]["method"]}"' in recipes()[name].read_text()


def test_only_what_a_recipe_gives_is_passed_on_and_it_is_passed_whole(tmp_path):
    text = f"""
        ingest = {{ paths = " a, b.bvh", unit = 0.01, character = "myolegs", rig = "rig.toml" }}
        train = {{ seed = {2**62 + 1}, samples = 4e3, settings = {{ hidden = [8, 8] }} }}
        video = {{ path = "eight", cameras = [] }}"""
    tables = load(tmp_path, text)
    assert tables == {
        "ingest": {
            "paths": [tmp_path / " a, b.bvh"],
            "unit": "0.01",
            "character": "myolegs",
            "rig": tmp_path / "rig.toml",
        },
        "train": {
            "method": "track",
            "seed": 2**62 + 1,
            "samples": 4000,
            "settings": {"hidden": [8, 8]},
        },
        "video": {"path": "eight", "cameras": []},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[direct]", "`direct` follows `calm`"),
        ("train.method = 'direct'", "`direct` follows `calm`"),
        ("train.method = 'her'\n[polish]", "cannot be polished"),
        ("train.method = 'calm'\ndirect.settings.nois = 1", "Did you mean noise"),
        ("train.sed = 1", r"not a key of \[train\]. Did you mean seed"),
        ("train.minutes = 0", "minutes must be a number"),
        ("train.settings = 3", "settings is a table"),
        ("ingest.paths = [1]", "paths must be a list of names"),
        ("ingest.rig = ['a']", "rig must be text"),
        ("ingest.mirror = 1", "mirror must be true or false"),
    ],
)
def test_a_mistake_is_refused_by_name(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"mine\.toml: .*{message}"):
        load(tmp_path, text)


def test_a_recipe_that_cannot_be_parsed_is_refused_without_torch(tmp_path):
    (tmp_path / "deep.toml").write_text("a = " + "[" * 5000)
    code = "import sys; sys.modules['torch'] = None; from mocaptk.cli.main import main; main()"
    command = [sys.executable, "-c", code, "run", tmp_path / "deep.toml", "--out", tmp_path / "o"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "nested" in done.stderr.replace(str(tmp_path), "")) == (1, True)
