"""Create the Secret `classpulse` with random values, unless it exists."""

import os
import secrets
import ssl
import sys
from http import HTTPStatus
from pathlib import Path

import httpx

KEYS = ("token", "metrics_token", "secret_key", "redis_password", "auth_token")

account_directory = Path(sys.argv[1])
secrets_url = httpx.URL(
    scheme="https",
    host=os.environ["KUBERNETES_SERVICE_HOST"],
    port=int(os.environ["KUBERNETES_SERVICE_PORT"]),
    path=f"/api/v1/namespaces/{(account_directory / 'namespace').read_text()}/secrets",
)
response = httpx.post(
    secrets_url,
    json={
        "metadata": {"name": "classpulse"},
        "stringData": {key: secrets.token_hex(32) for key in KEYS},
    },
    headers={"Authorization": f"Bearer {(account_directory / 'token').read_text()}"},
    verify=ssl.create_default_context(cafile=account_directory / "ca.crt"),
    trust_env=False,
)
if response.status_code != HTTPStatus.CONFLICT:
    response.raise_for_status()
