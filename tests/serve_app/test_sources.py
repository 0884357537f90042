"""Which camera sources are accepted."""

import pytest

from classpulse.video.live import addresses
from classpulse.video.live.urls import CameraUrlError, parse_camera_url
from tests.serve_app.samples import CAMERA
from tests.service.samples import create_client


def test_only_files_under_media_dir_or_the_startup_source_are_accepted(settings, tmp_path):
    media_directory, outside_file, startup_file = (
        tmp_path / "media",
        tmp_path / "media-2.mp4",
        tmp_path / "given.mp4",
    )
    media_directory.mkdir()
    for path in (media_directory / "a b.mp4", outside_file, startup_file):
        path.touch()
    (media_directory / "link.mp4").symlink_to(outside_file)

    def is_accepted(api, url):
        api.delete("/v1/cameras/front")
        status = api.post("/v1/cameras", json=CAMERA | {"url": str(url)}).status_code
        assert status in (201, 422)
        return status == 201

    assert not is_accepted(create_client(settings), media_directory / "a b.mp4")
    api = create_client(settings, media_dir=media_directory, source=str(startup_file))
    assert all(
        is_accepted(api, url) for url in ("a b.mp4", media_directory / "a b.mp4", startup_file)
    )
    rejected_urls = (
        outside_file,
        "../media-2.mp4",
        "link.mp4",
        "absent",
        ".",
        f"file://{startup_file}",
        "x" * 999,
    )
    assert not any(is_accepted(api, url) for url in (*rejected_urls, "\0"))


@pytest.mark.parametrize(
    "host", ["169.254.1.1", "2851995905", "0xa9.0xfe.1.1", "[fe80::1]", "[::ffff:169.254.1.1]"]
)
def test_link_local_address_is_rejected_in_every_notation(api, host):
    """The API only stores cameras, so no connection is attempted."""
    response = api.post("/v1/cameras", json={"id": "a", "room": "b", "url": f"rtsp://{host}/a"})
    assert response.status_code == 422 and "Link-local" in response.text


def test_hostname_resolving_to_link_local_is_rejected_before_connecting(monkeypatch):
    url = parse_camera_url("rtsp://camera.invalid/a")
    monkeypatch.setattr(addresses.socket, "getaddrinfo", lambda *_, **__: [(2, ("169.254.1.1", 0))])
    with pytest.raises(CameraUrlError):
        addresses.reject_link_local(url, resolve=True)
    assert not any(map(addresses.is_forbidden, ["10.0.0.5", "192.168.1.9", "fd12::1"]))
