from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from classpulse.video.live.urls import CameraUrl, CameraUrlError, parse_camera_url, redact_url

PASSWORDS = st.text("aZ09@#/%:?+ &é", min_size=1, max_size=12)


@pytest.mark.parametrize(
    "password", ["p@ss", "p#ss", "pa/ss", "100%sure", "a:b", "a b+c?", "p@#/%x", "50%ab", "x%12"]
)
def test_raw_password_is_parsed_literally(password):
    camera_url = parse_camera_url(f"rtsp://admin:{password}@cam.local:554/live?channel=1")
    assert camera_url == CameraUrl("rtsp://cam.local:554/live?channel=1", "admin", password)


@given(PASSWORDS)
def test_encoded_password_and_password_field_are_equivalent(password):
    encoded = parse_camera_url(f"rtsp://admin:{quote(password, safe='')}@[::1]/live")
    assert encoded == parse_camera_url("rtsp://[::1]/live", "admin", password)
    assert encoded.password == password
    assert parse_camera_url(encoded.to_unredacted_url()) == encoded


@given(PASSWORDS, PASSWORDS)
def test_raw_password_is_never_parsed_as_the_host_or_displayed(prefix, suffix):
    url = f"rtsp://admin:{prefix}SECRET{suffix}@cam/live"
    try:
        camera_url = parse_camera_url(url)
    except CameraUrlError as error:
        displayed_text = str(error)
    else:
        assert camera_url.address == "rtsp://cam/live"
        displayed_text = f"{camera_url} {camera_url!r}"
    assert "SECRET" not in displayed_text + redact_url(url)


@pytest.mark.parametrize(
    "url", ["rtsp://u:p@ss/word@cam/live", "rtsp://u:123/x@cam/live", "rtsp://u:x%41y@cam/live"]
)
def test_ambiguous_url_is_rejected_with_a_hint_to_use_the_fields(url):
    with pytest.raises(CameraUrlError, match="`username` and `password` fields"):
        parse_camera_url(url)


def test_path_may_contain_an_at_sign_if_the_fields_are_given():
    assert parse_camera_url("rtsp://cam:554/a@b", "u", "p").address == "rtsp://cam:554/a@b"


@pytest.mark.parametrize(
    "url",
    [
        *("", "lesson.mp4", "file:///lesson.mp4", "ftp://u:SECRET@cam/", "rtsp://"),
        *("rtsp://u:SECRET@cam:0/", "rtsp://u:SECRET@cam:99999/", "rtsp://u:SECRET@/live"),
        *("rtsp://u:SECRET@cam/a\r\nb", f"rtsp://u:{'SECRET' * 30}@cam/", "rtsp://u:SECRET"),
        "rtsp://cam/" + "SECRET" * 400,
    ],
    ids=lambda url: url[:30],
)
def test_invalid_url_is_rejected_without_being_quoted(url):
    with pytest.raises(CameraUrlError) as error_info:
        parse_camera_url(url)
    assert "SECRET" not in str(error_info.value) + redact_url(url)


def test_secrets_in_the_path_are_redacted():
    url = "rtsp://cam/user=admin&password=SECRET&channel=1?token=SECRET"
    assert redact_url(url) == "rtsp://cam/user=admin&password=***&channel=1?token=***"
    assert parse_camera_url(url).to_unredacted_url() == url
