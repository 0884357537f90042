"""The only code that touches Ray's private API: two changes for which Ray has no setting.

- `Node.start_api_server` is skipped. With `include_dashboard=False` Ray still starts that process
  for its usage statistics module, which queries the Azure, GCP and AWS metadata addresses even if
  statistics are disabled. Only a file in the user's home directory would prevent the queries.
- `services.ConsolePopen` starts each process in a new session. Ray blocks only SIGINT in its
  children, so a closing terminal's SIGHUP would stop Ray before the streams have drained.
"""

import importlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any

from classpulse.schemas.errors import ClasspulseError

API_SERVER_TARGET = "ray._private.node:Node.start_api_server"
POPEN_TARGET = "ray._private.services:ConsolePopen"


@contextmanager
def patch_ray_startup() -> Iterator[None]:
    """Apply both patches for the duration of the block, which must call `ray.init`.

    Raises `ClasspulseError` before the block if a target is missing, and after it if Ray did not
    call one, because the patch then had no effect.
    """
    uncalled_targets = {API_SERVER_TARGET, POPEN_TARGET}
    original_popen = getattr(*_resolve_target(POPEN_TARGET))

    def skip_api_server(*_arguments: Any, **_options: Any) -> None:
        uncalled_targets.discard(API_SERVER_TARGET)

    def start_in_new_session(*arguments: Any, **options: Any) -> Any:
        uncalled_targets.discard(POPEN_TARGET)
        return original_popen(*arguments, **options, start_new_session=True)

    replacements = {API_SERVER_TARGET: skip_api_server, POPEN_TARGET: start_in_new_session}
    with ExitStack() as stack:
        for target, replacement in replacements.items():
            owner, attribute = _resolve_target(target)
            stack.callback(setattr, owner, attribute, getattr(owner, attribute))
            setattr(owner, attribute, replacement)
        yield
    if uncalled_targets:
        raise _create_version_error(f"did not call {' or '.join(sorted(uncalled_targets))}")


def _resolve_target(target: str) -> tuple[Any, str]:
    """Return (owner, attribute name) for a target of the form `module:dotted.path`."""
    module_name, _, path = target.partition(":")
    *parents, attribute = path.split(".")
    try:
        owner: Any = importlib.import_module(module_name)
        for parent in parents:
            owner = getattr(owner, parent)
        getattr(owner, attribute)
    except ImportError, AttributeError:
        raise _create_version_error(f"has no {target}") from None
    return owner, attribute


def _create_version_error(problem: str) -> ClasspulseError:
    return ClasspulseError(
        f"Ray {version('ray')} {problem}, which classpulse patches to start a local cluster. "
        "Install the Ray version that classpulse requires, or set ray_address."
    )
