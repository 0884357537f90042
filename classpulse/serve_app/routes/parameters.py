"""Query parameters that several routers share."""

from typing import Annotated

from fastapi import Query

DEFAULT_PAGE_SIZE = 200
MAX_PAGE_SIZE = 1000
CURSOR_DESCRIPTION = "The `next` value of the previous page."

_TIMESTAMP_QUERY = Query(allow_inf_nan=False, description="Unix time in seconds.")

PageSize = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)]
OptionalTimestamp = Annotated[float | None, _TIMESTAMP_QUERY]
RequiredTimestamp = Annotated[float, _TIMESTAMP_QUERY]
