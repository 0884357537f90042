"""The HTTP client with which commands call a running service."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from classpulse.cli import options
from classpulse.schemas.errors import ClasspulseError

if TYPE_CHECKING:
    import httpx

_REQUEST_TIMEOUT_SECONDS = 300
_CONNECT_TIMEOUT_SECONDS = 5


class UnreachableError(ClasspulseError):
    """The connection to the service failed or timed out."""


def quote_segment(name: str) -> str:
    """Percent-encode `name` as a single URL path segment."""
    return quote(name, safe="")


class Client:
    def __init__(self, url: str | None, data_dir: Path | None, config: Path | None) -> None:
        """Connect to `url`, or by default to the local service that uses `data_dir`."""
        import httpx

        from classpulse.schemas.settings import load_settings
        from classpulse.schemas.settings.service import RUNNING_FILE_NAME

        settings = load_settings(config, data_dir=data_dir)
        data_directory = settings.data_dir.expanduser()
        running_file, token_file = data_directory / RUNNING_FILE_NAME, data_directory / "token"
        local_url = settings.local_url
        if running_file.is_file():
            local_url = json.loads(running_file.read_text())["url"]
        self.url = (url or local_url).rstrip("/")
        is_local = self.url == local_url
        token = settings.token.get_secret_value() if settings.token else ""
        # The data directory's token is never sent to another service.
        if not token and is_local and token_file.is_file():
            token = token_file.read_text().strip()
        try:
            self._http = httpx.Client(
                base_url=self.url,
                headers={"Authorization": f"Bearer {token}"} if token else {},
                timeout=httpx.Timeout(_REQUEST_TIMEOUT_SECONDS, connect=_CONNECT_TIMEOUT_SECONDS),
                trust_env=not is_local,  # A proxy cannot reach the local loopback address.
            )
        except httpx.InvalidURL, UnicodeError:
            raise ClasspulseError("The service URL or the token is malformed.") from None

    @contextmanager
    def open_stream(
        self, method: str, path: str, params: dict[str, Any] | None = None, **arguments: Any
    ) -> Iterator[httpx.Response]:
        """Yield a successful streaming response. `params` whose value is None are omitted."""
        import httpx

        params = {name: value for name, value in (params or {}).items() if value is not None}
        try:
            with self._http.stream(method, path, params=params, **arguments) as response:
                if not response.is_success:
                    response.read()
                    raise ClasspulseError(_format_error(response))
                yield response
        except httpx.HTTPError as error:
            raise UnreachableError(
                f"No answer from {self.url} ({type(error).__name__}). Start `classpulse up`, "
                "or give --url or --data-dir."
            ) from None

    def request_json(self, method: str, path: str, **arguments: Any) -> Any:
        """Return the decoded response body, or None if it is empty."""
        with self.open_stream(method, path, **arguments) as response:
            return json.loads(response.read() or "null")


def _format_error(response: httpx.Response) -> str:
    try:
        detail = response.json()["detail"]
        if isinstance(detail, list):
            # `loc` is ["body" or "query", field name, ...]; the field name may be absent.
            detail = "; ".join(
                ": ".join([*map(str, item["loc"][1:2]), item["msg"]]) for item in detail
            )
    except ValueError, LookupError, TypeError:
        detail = f"The service responded with {response.status_code} {response.reason_phrase}."
    return f"{detail} Set CLASSPULSE_TOKEN." if response.status_code == 401 else str(detail)


def pass_client(command: Callable[..., None]) -> Any:
    """Add --url, --data-dir and --config to `command`, and pass a `Client` as first argument."""

    @click.option("--url", envvar="CLASSPULSE_URL", help="Service URL. Default: the local service.")
    @options.data_dir
    @options.config
    @wraps(command)
    def run_command(
        url: str | None, data_dir: Path | None, config: Path | None, **arguments: Any
    ) -> None:
        command(Client(url, data_dir, config), **arguments)

    return run_command
