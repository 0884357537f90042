"""The dashboard files and /docs."""

import re

import pytest


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_pages_load_only_relative_resources(api, path):
    page = api.get(path, headers={"Authorization": ""}).text
    links = re.findall(r'(?:src|href)="([^"#]+)"', page)
    assert links
    assert not any(link.startswith("/") or ":" in link for link in links)
    assert all(api.get(link.removeprefix("./")).status_code == 200 for link in links)
