"""The pin of a camera's TLS certificate."""

from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field

CA_PIN = "ca"
"""The pin of a camera whose certificate a trusted CA issued. Renewals are accepted."""

type Pin = Annotated[
    str,
    Field(pattern=rf"^({CA_PIN}|[0-9a-f]{{64}})$"),
    BeforeValidator(lambda pin: pin.replace(":", "").lower() if isinstance(pin, str) else pin),
]


class FirstPin(NamedTuple):
    """The pin that a camera's first TLS connection set, on its way to the store."""

    address: str
    pin: str
