"""The `backup` and `restore` commands."""

import gzip
import time

import pytest

from classpulse.cluster.local.store_connection import open_store
from classpulse.schemas.settings import Settings
from classpulse.store.restore import restore_backup
from tests.commands import run_command
from tests.service.samples import ROOM, write_past_intervals


@pytest.fixture
def backup_path(settings, store, api, tmp_path):
    api.post("/v1/cameras", json={"id": "a", "room": ROOM, "url": "rtsp://u:hunter2@127.0.0.1:1/a"})
    write_past_intervals(store, ROOM, time.time() // 30 * 30 - 900, hands=3)
    api.post(f"/v1/rooms/{ROOM}/stage", json={"stage": "listening"})
    api.put(f"/v1/rooms/{ROOM}/options", json={"teacher": True})
    api.post("/v1/tokens", json={"name": "ann"})
    environment = {
        "CLASSPULSE_REDIS_URL": settings.redis_url.get_secret_value(),
        "CLASSPULSE_SECRET_KEY": "k" * 32,
    }
    assert "intervals 20" in run_command("backup", tmp_path / "backup.gz", env=environment)
    return tmp_path / "backup.gz"


def read_contents(store):
    records = store.cameras.list_cameras()
    cameras = [(record.spec, store.cameras.decrypt_source(record)) for record in records]
    history = (list(store.history.scan_intervals(ROOM)), store.lessons.list_overlapping(ROOM))
    options = store.rooms.get_options(store.rooms.list_configured_rooms())
    return cameras, history, options, store.tokens.get_access_by_digest()


def test_backup_restores_completely_under_another_secret_key(backup_path, store, tmp_path):
    assert b"hunter2" not in gzip.decompress(backup_path.read_bytes())
    assert backup_path.stat().st_mode & 0o077 == 0
    restore_arguments = ["restore", backup_path, "--data-dir", tmp_path / "new"]
    assert "another secret_key" in run_command(*restore_arguments)
    (tmp_path / "key").write_text("k" * 32 + "\n")
    assert run_command(*restore_arguments, "--old-key", tmp_path / "key") == "Added: nothing.\n"
    with open_store(Settings(data_dir=tmp_path / "new")) as restored:
        assert read_contents(restored) == read_contents(store)
        assert restored.audit.read_entries(99)[2:] == store.audit.read_entries(99)


def test_restore_skips_a_token_that_was_revoked_after_the_backup(backup_path, store):
    store.tokens.revoke_token("ann")
    assert "tokens" not in restore_backup(store, backup_path, store.cameras)
    assert not store.tokens.get_access_by_digest()


@pytest.mark.parametrize(
    "corrupt_data",
    [lambda data: data[:-40], lambda data: data.replace(b'"version":2', b'"version":9', 1)],
    ids=["truncated", "newer version"],
)
def test_invalid_backup_restores_nothing(backup_path, tmp_path, corrupt_data):
    backup_path.write_bytes(gzip.compress(corrupt_data(gzip.decompress(backup_path.read_bytes()))))
    output = run_command("restore", backup_path, "--data-dir", tmp_path / "new", exit_code=1)
    assert "not a complete backup" in output
    with open_store(Settings(data_dir=tmp_path / "new")) as restored:
        assert not restored.history.list_rooms()


def test_backup_of_an_unused_data_directory_is_rejected(tmp_path):
    output = run_command("backup", tmp_path / "b", "--data-dir", tmp_path / "typo", exit_code=1)
    assert "No service has used" in output
