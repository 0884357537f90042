"""When each setting was last changed or deleted, derived from the audit log.

`restore` compares these times between the store and a backup, and keeps the later side. A decision
outlives its audit entry, so it holds a digest instead of a name.
"""

import hashlib
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict

from classpulse.schemas.api.access import AuditEntry

type Kind = Literal["camera", "choices", "timetable", "token", "lesson", "marks", "history", "room"]

_UNDO_SUFFIX = ".undo"
_KIND_BY_ACTION: dict[str, Kind] = {
    "camera.add": "camera",
    "camera.change": "camera",
    "camera.remove": "camera",
    "room.change": "choices",
    "room.remove": "room",
    "timetable.import": "timetable",
    "timetable.remove": "timetable",
    "token.issue": "token",
    "token.revoke": "token",
    "lesson.change": "lesson",
    "lesson.remove": "lesson",
    "lesson.mark": "marks",
    "lesson.stop": "marks",
    "history.delete": "history",
}


class Decision(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: Kind
    digest: str
    """Of the camera ID, token name or lesson ID; of the room for the other kinds."""
    t: float
    deleted_range: tuple[float, float] | None = None
    """The history that was deleted, as [start, end). It never extends beyond `t`."""


def derive_decision(entry: AuditEntry) -> Decision | None:
    action = entry.action.removesuffix(_UNDO_SUFFIX)
    kind, name, deleted_range = _KIND_BY_ACTION.get(action), entry.target, None
    if entry.action == "lesson.add" + _UNDO_SUFFIX:
        kind = "lesson"
    if kind is None:
        return None
    if kind == "lesson":
        name = entry.detail.partition(":")[0]
    elif kind == "history":
        start, _, end = entry.detail.partition(" to ")
        deleted_range = (float(start), min(float(end), entry.t))
    elif entry.action == "room.remove":
        deleted_range = (0, entry.t)
    return Decision(kind=kind, digest=_hash_name(name), t=entry.t, deleted_range=deleted_range)


def _hash_name(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:32]


class DecisionIndex:
    """The decisions that one side, the store or a backup, knows of."""

    def __init__(self, entries: Iterable[AuditEntry], archived: Iterable[Decision]) -> None:
        self.decisions = {*filter(None, map(derive_decision, entries)), *archived}
        self.last_time = max((decision.t for decision in self.decisions), default=0)
        self._by_subject: dict[tuple[Kind, str], list[Decision]] = defaultdict(list)
        for decision in sorted(self.decisions, key=lambda decision: decision.t):
            self._by_subject[decision.kind, decision.digest].append(decision)

    def list_decisions(self, kind: Kind, name: str) -> list[Decision]:
        """Return them oldest first."""
        return self._by_subject.get((kind, _hash_name(name)), [])

    def get_time(self, kind: Kind, name: str, before: float = math.inf) -> float:
        """Return the time of the last decision before `before`, or 0 if there is none."""
        decisions = self.list_decisions(kind, name)
        index = bisect_left(decisions, before, key=lambda decision: decision.t)
        return decisions[index - 1].t if index else 0

    def list_unseen_deletions(self, room: str, other: DecisionIndex) -> list[Decision]:
        """Return the deletions of `room`'s history that `other` knows of and this side does not."""
        removals = {*self.list_decisions("room", room), *other.list_decisions("room", room)}
        deletions = []
        for decision in sorted(removals, key=lambda decision: decision.t):
            if decision.deleted_range:
                deletions.append(decision)
            elif deletions:  # an undo cancels the preceding removal
                deletions.pop()
        deletions += other.list_decisions("history", room)
        return [decision for decision in deletions if decision not in self.decisions]
