"""The errors that commands print as one line, without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class ClasspulseError(Exception):
    """An error that the user can fix. The message names the cause and contains no secret."""

    field: str | None = None
    """The input field that caused it, if there is exactly one."""

    def __init__(self, *arguments: object, field: str | None = None) -> None:
        super().__init__(*arguments)
        self.field = field


class NotFoundError(ClasspulseError):
    """The requested resource does not exist."""


class ConflictError(ClasspulseError):
    """The request conflicts with an existing resource, or exceeds a limit."""


class RevisionMismatchError(ClasspulseError):
    """The resource no longer has the revision on which a write was conditional."""


@contextmanager
def attribute_errors_to(field: str) -> Iterator[None]:
    """Set `field` on a `ClasspulseError` that the block raises without one."""
    try:
        yield
    except ClasspulseError as error:
        error.field = error.field or field
        raise


def format_validation_error(error: ValidationError) -> str:
    """Return each error's field path and message. Omit input values: they may be secret."""
    details = ((".".join(map(str, detail["loc"])), detail["msg"]) for detail in error.errors())
    return "; ".join(f"{field}: {message}" if field else message for field, message in details)
