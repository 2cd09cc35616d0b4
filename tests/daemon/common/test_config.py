import re

import pytest

from daemon.common import config
from daemon.common.errors import ConfigError

URL = 'url = "http://127.0.0.1:1/replikering"'


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "spejl.toml").write_text(text, encoding)
    return config.load(tmp_path / "spejl.toml")


def test_paths_start_at_the_files_folder(tmp_path):
    assert load(tmp_path, "").database == tmp_path / "spejl.db"
    assert load(tmp_path, 'database = "æ/b.db"\r\n', "utf-8-sig").database == tmp_path / "æ/b.db"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("databse = 'x'", "unknown key `databse`"),
        ("[dawa]", "missing key `url`"),
        ("[dawa]\nurl = 'dawa.example'", "must start with http"),
        (f"[dawa]\n{URL}\nschedul = '1h'", "unknown key `schedul` - at `dawa`"),
        (f"[dawa]\n{URL}\nschedule = 5", 'such as "5m"'),
        (f"[dawa]\n{URL}\nschedule = 'often'", "not a length of time"),
        (f"[dawa]\n{URL}\nentities = []", "dawa.entities"),
        ("timezone = 'Europe'", "not a time zone"),
        ("[inbox]\npath = '~nobody-at-all/inbox'", "home directory"),
        ('database = "a\\u0000"', "null"),
        ("database = ", "Invalid value"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load(tmp_path, text)


def test_the_option_beats_the_environment(spejl):
    for name in "ab":
        (spejl.folder / f"{name}.toml").write_text(f"database = '{name}.db'")
    spejl.environment["SPEJL_CONFIG"] = "a.toml"
    assert "a.db yet" in spejl("status", status=1).stdout
    assert "b.db yet" in spejl("--config", "b.toml", "status", status=1).stdout
    assert "No such file" in spejl.fails("--config", "c.toml", "status", status=2)


def test_init_writes_a_valid_file_and_never_replaces_one(spejl):
    spejl("init", "new/place")
    file = spejl.folder / "new/place/spejl.toml"
    assert "place/spejl.db: 0 events" in spejl("--config", file, "status", status=1).stdout
    # Every commented setting is a real one.
    file.write_text(edited := re.sub(r"(?m)^# (\[+\w+\]+|\w+ = )", r"\1", file.read_text()))
    assert config.load(file).dawa.schedule.text == "5m"
    spejl.fails("init", "new/place")
    assert file.read_text() == edited
