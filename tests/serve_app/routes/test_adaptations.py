"""A camera's and a room's adaptation."""

import json

from click.testing import CliRunner

from classpulse.cli import main
from tests.http_server import serve_app
from tests.serve_app.samples import make_adaptation


def test_an_adaptation_is_stored_kept_removed_and_checked(api, settings, tmp_path):
    adaptation = make_adaptation(settings)
    head = adaptation["heads"]["sleeping"]
    assert api.post("/v1/cameras", json={"id": "c", "room": "r", "url": "simulated"}).is_success
    for method, path, other_change in (
        ("PATCH", "/v1/cameras/c", {"paused": True}),
        ("PUT", "/v1/rooms/r/options", {"teacher": True}),
    ):
        assert api.request(method, path, json={"adaptation": adaptation}).is_success
        for change in ({"model": "0" * 64}, {"heads": {"dancing": head}}, {"version": 2}):
            response = api.request(method, path, json={"adaptation": adaptation | change})
            assert response.status_code == 422
            assert response.json()["detail"][0]["loc"][:2] == ["body", "adaptation"]
        assert api.request(method, path, json=other_change).json()["adaptation"] == adaptation
        result = api.request(method, path, json={"adaptation": None}).json()
        assert result["adaptation"] is None and other_change.items() <= result.items()

    file = tmp_path / "adaptation.json"
    file.write_text(json.dumps(adaptation))
    with serve_app(api.app) as url:
        runner = CliRunner(env={"CLASSPULSE_TOKEN": "the-token"})
        for noun, name in (("cameras", "c"), ("rooms", "r")):
            for argument, expected in ((str(file), adaptation), ("--remove", None)):
                result = runner.invoke(main, [noun, "adapt", name, argument, "--url", url])
                assert result.exit_code == 0, result.output
                assert api.get(f"/v1/{noun}").json()["items"][0]["adaptation"] == expected
