"""The `doctor` command."""

import json

from classpulse.cluster.local.ports import find_free_port
from tests.commands import run_command
from tests.media import write_numbered_clip
from tests.rtsp import RtspServer


def test_doctor_passes_working_parts_and_gives_a_remedy_for_each_failure(tmp_path):
    def run_doctor(url, *, expect_ok, **settings):
        """Return the messages of the checks whose result is `expect_ok`, by part."""
        environment = {f"CLASSPULSE_{name}": value for name, value in settings.items()}
        arguments = ["doctor", url, "--json", "--data-dir", tmp_path]
        output = run_command(*arguments, exit_code=0 if expect_ok else 1, env=environment)
        assert "pw-1" not in output
        results = json.loads(output)
        return {result["part"]: result["said"] for result in results if result["ok"] == expect_ok}

    clip, closed_address = write_numbered_clip(tmp_path / "a.mp4"), f"127.0.0.1:{find_free_port()}"
    with RtspServer(tmp_path, login=("u", "pw-1")) as server, server.publish_clip(clip, "a"):
        passed = run_doctor(server.get_url("a", "u:pw-1"), expect_ok=True, DEVICE="cpu")
        failed = run_doctor(
            server.get_url("a", "u:pw-1x"),
            expect_ok=False,
            DEVICE="mps",
            DETECTOR="absent.pt",
            REDIS_URL=f"redis://:pw-1@{closed_address}",
            RAY_ADDRESS=closed_address,
        )
    assert passed.keys() == failed.keys() == {"weights", "redis", "ray", "gpu", "camera"}
    assert "160x96" in passed["camera"]
    assert "put it in" in failed["weights"]
    assert "unset ray_address" in failed["ray"]
    assert "--username" in failed["camera"]
