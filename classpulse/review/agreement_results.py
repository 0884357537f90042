"""The result of `classpulse agree`."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from classpulse.review.agreement import Agreement, Statistics


class CodedTime(BaseModel):
    lesson: str
    coder: str
    spans: list[tuple[float, float]]
    is_inferred: bool = Field(description="Whether it runs from the first event to the last.")


class CoderPair(BaseModel):
    """In `behaviors`, `first` has the role of the run and `second` that of the coding."""

    first: str
    second: str
    behaviors: dict[str, Agreement]


class StudyAgreement(BaseModel):
    version: Literal[1] = 1
    bin: float
    behaviors: dict[str, Agreement] = Field(
        description="The run against each lesson's first coder."
    )
    coders: dict[str, dict[str, Agreement]] = Field(description="The run against each coder.")
    coder_pairs: list[CoderPair]
    coded_time: list[CodedTime]
    unused_codes: list[str]
    warnings: list[str]

    def to_rows(self) -> list[dict[str, Any]]:
        """Return flat rows for `pandas.DataFrame`. `lesson` is None for all lessons together."""
        comparisons = [("run", coder, behaviors) for coder, behaviors in self.coders.items()]
        comparisons += [(pair.first, pair.second, pair.behaviors) for pair in self.coder_pairs]
        return [
            {"compared": compared, "coder": coder, "behavior": behavior, "lesson": lesson}
            | _flatten_statistics(statistics)
            for compared, coder, behaviors in comparisons
            for behavior, agreement in behaviors.items()
            for lesson, statistics in [(None, agreement), *agreement.lessons.items()]
        ]


def _flatten_statistics(statistics: Statistics) -> dict[str, Any]:
    row = {}
    for name in Statistics.model_fields:
        value = getattr(statistics, name)
        if name.endswith("_interval"):
            stem = name.removesuffix("_interval")
            row[f"{stem}_low"], row[f"{stem}_high"] = value or (None, None)
        else:
            row[name] = value
    return row
