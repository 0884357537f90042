"""Parses a table's offsets into a recording, with the table's units and number format."""

from collections.abc import Sequence

from classpulse.inputs.tables import Row
from classpulse.inputs.times import detect_decimal_separator, parse_offset
from classpulse.schemas.names import normalize_name


class OffsetParser:
    """Parses the offsets in `columns` of a table. `default_unit` is for columns without one."""

    def __init__(self, rows: Sequence[Row], columns: Sequence[str], default_unit: str = "") -> None:
        self._default_unit = default_unit
        self._decimal_separator = detect_decimal_separator(
            (normalize_name(row[column]), self._get_unit(row, column))
            for row in rows
            for column in columns
            if row[column]
        )

    def parse_required(self, row: Row, column: str) -> float:
        unit = self._get_unit(row, column)
        return parse_offset(row.get_required(column), unit, self._decimal_separator)

    def parse_optional(self, row: Row, column: str) -> float | None:
        return self.parse_required(row, column) if row.get_optional(column) else None

    def parse_end(self, row: Row, start: float) -> float | None:
        """Return the `end`, or else `start` plus the `duration`, or else None."""
        if (end := self.parse_optional(row, "end")) is not None:
            return end
        duration = self.parse_optional(row, "duration")
        return None if duration is None else start + duration

    def _get_unit(self, row: Row, column: str) -> str:
        return (row.columns[column].unit if column in row.columns else "") or self._default_unit
