import re
from pathlib import Path

import pytest

from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.settings import Settings, load_settings


def test_arguments_override_environment_which_overrides_file(tmp_path, monkeypatch):
    config = tmp_path / "settings.toml"
    config.write_text("port = 1\nInterval_Seconds = 10\nmin_students = 2\n", "utf-8-sig")
    monkeypatch.setenv("CLASSPULSE_CONFIG", str(config))
    monkeypatch.setenv("CLASSPULSE_PORT", "2")
    monkeypatch.setenv("CLASSPULSE_MIN_STUDENTS", "3")
    settings = load_settings(port=4, interval_seconds=None)
    assert (settings.port, settings.min_students, settings.interval_seconds) == (4, 3, 10)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("intervall = 3", "intervall"), ("input_size = 1000", "multiple of 32"), ("port 3", "line 1")],
)
def test_error_names_the_invalid_setting(tmp_path, text, cause):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(ClasspulseError, match=cause):
        load_settings(tmp_path / "settings.toml")


def test_docs_list_every_setting_with_its_default():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    rows = dict(re.findall(r"^\| `(\w+)` \| ([^|]*) \|", page, re.MULTILINE))
    assert rows.keys() == Settings.model_fields.keys()
    for name, field in Settings.model_fields.items():
        if field.default is None:
            assert rows[name] == "unset", name
        elif isinstance(field.default, str | int | float):
            assert rows[name].lower() == f"`{field.default}`".lower(), name


def test_blank_media_dir_is_unset_and_not_the_working_directory(tmp_path):
    (tmp_path / "settings.toml").write_text('media_dir = ""')
    assert load_settings(tmp_path / "settings.toml").media_dir is None
    assert load_settings(media_dir=" ").media_dir is None
