"""Validation of the `adaptation` field of a request."""

from fastapi.exceptions import RequestValidationError

from classpulse.models.adaptation import check_adaptation
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.adaptation import Adaptation
from classpulse.schemas.settings import Settings


def validate_adaptation(adaptation: Adaptation | None, settings: Settings) -> None:
    """Answer 422 unless `adaptation` is null or fits the service's model."""
    if adaptation is None:
        return
    try:
        check_adaptation(adaptation, settings)
    except ClasspulseError as error:
        detail = {"loc": ("body", "adaptation"), "msg": str(error), "type": "value_error"}
        raise RequestValidationError([detail]) from None
