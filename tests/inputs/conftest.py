import pytest


@pytest.fixture
def write_table(tmp_path):
    def write_file(text, name="table.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write_file
