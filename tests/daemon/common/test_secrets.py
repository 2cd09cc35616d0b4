import pytest

from daemon.common.errors import ConfigError
from daemon.common.secrets import read_secret_file, read_secrets


def test_the_environment_outranks_a_credential_unless_it_is_blank(tmp_path, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    for name, value in ("my-shop", " set \n"), ("bank", " "):
        monkeypatch.setenv(f"SPEJL_SECRET_{name.replace('-', '_').upper()}", value)
        (tmp_path / name).write_text("blåbær\r\n", encoding="utf-8-sig")
    assert read_secrets(["my-shop", "bank", "absent"]) == {"my-shop": "set", "bank": "blåbær"}


def test_an_error_names_the_setting_and_never_the_path(tmp_path):
    (tmp_path / "wide").write_text("key", encoding="utf-16")
    for name, cause in ("wide", "is not UTF-8"), ("hunter2", "cannot be read"):
        with pytest.raises(ConfigError, match=f"^key_file {cause}") as raised:
            read_secret_file(tmp_path / name, "key_file")
        assert name not in str(raised.value)
