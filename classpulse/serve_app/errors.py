"""Map exceptions to HTTP responses whose messages can be shown beside a form field."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from redis import RedisError

from classpulse.schemas.errors import (
    ClasspulseError,
    ConflictError,
    NotFoundError,
    RevisionMismatchError,
)

_STATUS_CODES = {NotFoundError: 404, ConflictError: 409, RevisionMismatchError: 412}
_DEFAULT_MESSAGE = "This value is not valid."
_MESSAGES_BY_ERROR_TYPE = {
    "missing": "This is required.",
    "extra_forbidden": "There is no such field.",
    "json_invalid": "The request is not valid JSON.",
    "string_type": "Enter text.",
    "string_too_short": "This cannot be empty.",
    "string_too_long": "Use at most {max_length} characters.",
    "string_pattern_mismatch": "This has a character that is not allowed, such as a line break.",
    "too_short": "Give at least {min_length}.",
    "too_long": "Give at most {max_length}.",
    "greater_than": "Enter a number above {gt:.10g}.",
    "greater_than_equal": "Enter {ge:.10g} or more.",
    "less_than": "Enter a number below {lt:.10g}.",
    "less_than_equal": "Enter {le:.10g} or less.",
    "literal_error": "Choose {expected}.",
    "list_type": "Give a list.",
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "Enter a number."),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "Enter a whole number."),
    **dict.fromkeys(("bool_type", "bool_parsing"), "Give true or false."),
}


def _format_message(error: Mapping[str, Any]) -> str:
    """Convert one of pydantic's errors to a sentence."""
    error_type, context = error["type"], error.get("ctx", {})
    if error_type == "value_error":
        message = error["msg"].removeprefix("Value error, ").removesuffix(".")
        return f"{message[:1].upper()}{message[1:]}."
    if error_type.startswith("too_") and context.get("field_type") == "Value":
        error_type = f"string_{error_type}"  # A SecretStr is validated as a generic sequence.
    return _MESSAGES_BY_ERROR_TYPE.get(error_type, _DEFAULT_MESSAGE).format_map(context)


def _locate_field(request: Request, field: str | None) -> list[str]:
    is_query = request.method in ("GET", "DELETE") or field == "timezone"
    return ["query" if is_query else "body", *([field] if field else [])]


def register_error_handlers(api: FastAPI) -> None:
    @api.exception_handler(RequestValidationError)
    def handle_validation_error(_: Request, error: RequestValidationError) -> Response:
        """Omit the `input` that FastAPI's default response echoes: it may contain a password."""
        details = [
            {"loc": item["loc"], "msg": _format_message(item), "type": item["type"]}
            for item in error.errors()
        ]
        return JSONResponse({"detail": details}, 422)

    @api.exception_handler(ClasspulseError)
    def handle_application_error(request: Request, error: ClasspulseError) -> Response:
        """Errors without a status in `_STATUS_CODES` take the form of a validation error."""
        if status_code := _STATUS_CODES.get(type(error)):
            field = {"field": error.field} if error.field else {}
            return JSONResponse({"detail": str(error), **field}, status_code)
        location = _locate_field(request, error.field)
        detail = {"loc": location, "msg": str(error), "type": "value_error"}
        return JSONResponse({"detail": [detail]}, 422)

    @api.exception_handler(RedisError)
    def handle_redis_error(_: Request, error: RedisError) -> Response:
        return JSONResponse({"detail": f"Redis is not available ({type(error).__name__})."}, 503)
