"""Access tokens and the audit log."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from classpulse.schemas.api.cameras import Name

Role = Literal["reader", "teacher", "admin"]


class Access(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name = Field(description="The token's holder, as the audit log shows it.")
    role: Role = Field(
        default="reader",
        description="A reader gets results; a teacher also manages lessons; an admin has no limit.",
    )
    rooms: list[Name] | None = Field(
        default=None, min_length=1, max_length=500, description="Null for every room."
    )

    @model_validator(mode="after")
    def _check_admin_rooms(self) -> Self:
        if self.role == "admin" and self.rooms:
            raise ValueError("an admin cannot be limited to rooms")
        return self

    def can_access_room(self, room: str) -> bool:
        return self.rooms is None or room in self.rooms


class IssuedToken(Access):
    token: str = Field(description="Returned only once. Only its hash is stored.")


class TokenList(BaseModel):
    items: list[Access]


class AuditEntry(BaseModel):
    id: str
    t: float
    by: str
    action: str
    target: str
    detail: str = ""


class AuditPage(BaseModel):
    items: list[AuditEntry] = Field(description="Newest first.")
    next: str | None
