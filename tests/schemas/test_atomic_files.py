import pytest

from classpulse.schemas.atomic_files import replace_atomically


def test_file_is_replaced_only_when_the_block_ends(tmp_path):
    path = tmp_path / "results.csv"
    path.write_text("old")
    with replace_atomically(path) as temporary_path:
        assert temporary_path.name == path.name
        temporary_path.write_text("new")
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_exception_keeps_the_old_file_and_removes_the_temporary_one(tmp_path, error):
    path = tmp_path / "results.csv"
    path.write_text("old")
    with pytest.raises(error), replace_atomically(path) as temporary_path:
        temporary_path.write_text("partial")
        raise error
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_directory_appears_with_its_contents(tmp_path):
    path = tmp_path / "run"
    with replace_atomically(path) as temporary_path:
        temporary_path.mkdir()
        (temporary_path / "model").write_text("new")
        assert not path.exists()
    assert (path / "model").read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_non_empty_directory_is_not_replaced(tmp_path):
    path = tmp_path / "run"
    path.mkdir()
    (path / "model").write_text("old")
    with pytest.raises(OSError), replace_atomically(path) as temporary_path:
        temporary_path.mkdir()
    assert (path / "model").read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
