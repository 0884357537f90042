"""The settings that `build` sends to the replicas."""

from classpulse.schemas.settings import Settings, restore_secrets, strip_secrets


def test_environment_secrets_are_stripped_from_settings_and_restored(monkeypatch):
    monkeypatch.setenv("CLASSPULSE_SECRET_KEY", "s" * 20)
    stripped = strip_secrets(Settings(token="given"))
    assert (stripped.secret_key, stripped.token.get_secret_value()) == (None, "given")
    assert restore_secrets(stripped) == Settings(token="given")
