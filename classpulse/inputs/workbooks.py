"""Reads the sheets of an .xlsx workbook as rows of text."""

import io
import warnings
import zipfile
from datetime import datetime, time, timedelta
from typing import Any
from xml.etree.ElementTree import iterparse

from classpulse.schemas.errors import ClasspulseError

ZIP_SIGNATURE = b"PK\x03\x04"
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
MAX_UNCOMPRESSED_BYTES = 64 * 2**20
MAX_CELLS = 2_000_000

type Grid = list[list[str]]


def read_sheets(data: bytes, name: str) -> dict[str, Grid]:
    """Return the cells of each visible sheet, by sheet title."""
    import openpyxl  # slow to import

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings():
            if sum(member.file_size for member in archive.infolist()) > MAX_UNCOMPRESSED_BYTES:
                raise ClasspulseError(
                    f"{name} has over {MAX_UNCOMPRESSED_BYTES // 2**20} MiB of content."
                )
            warnings.filterwarnings("ignore", module="openpyxl")  # about unsupported formatting
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            return _read_grids(sheets, archive, name)
    except ClasspulseError:
        raise
    except Exception:  # openpyxl has no exception type of its own for a malformed file
        raise ClasspulseError(
            f"{name} is damaged, or not an .xlsx workbook. Save it again as .xlsx or CSV."
        ) from None


def _read_grids(sheets: list[Any], archive: zipfile.ZipFile, name: str) -> dict[str, Grid]:
    cell_count = 0

    def count_cells(count: int) -> None:
        nonlocal cell_count
        if (cell_count := cell_count + count) > MAX_CELLS:
            raise ClasspulseError(f"{name} has over {MAX_CELLS} cells.")

    grids: dict[str, Grid] = {}
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs declare a wrong range
        grid = grids[sheet.title] = []
        for row in sheet.iter_rows():
            count_cells(len(row) or 1)
            grid.append([_format_cell(cell) for cell in row])
        # A vertically merged cell stores its value in its first row only.
        for column, top, bottom in _list_merged_ranges(archive, sheet):
            rows = grid[top:bottom]
            count_cells(len(rows) * (column + 1))
            if rows and column < len(rows[0]):
                for cells in rows[1:]:
                    cells += [""] * (column + 1 - len(cells))
                    cells[column] = rows[0][column]
    return grids


def _list_merged_ranges(archive: zipfile.ZipFile, sheet: Any) -> list[tuple[int, int, int]]:
    """Return each range's first column and its row slice. openpyxl's read-only mode omits them."""
    from openpyxl.utils import range_boundaries

    ranges = []
    with archive.open(sheet._worksheet_path) as file:
        for _, element in iterparse(file):
            if element.tag.endswith("}mergeCell"):
                left, top, _, bottom = range_boundaries(element.attrib["ref"])
                ranges.append((left - 1, top - 1, bottom))
            element.clear()
    return ranges


def _format_cell(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case datetime():
            return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
        case time():
            offset = datetime.combine(datetime.min, value) - datetime.min
            return _format_duration(offset, cell.number_format)
        case timedelta():
            return _format_duration(value, cell.number_format)
        case float():  # never 3 decimals, which could be read as a group of thousands
            text = f"{value:.15g}"
            return f"{text}0" if text[-4:-3] == "." else text
    return str(value)


def _format_duration(value: timedelta, number_format: str) -> str:
    """Omit the seconds where the sheet does, so that `10:00` means the same as in a CSV file."""
    minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
    text = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
    if not seconds and "s" not in number_format.lower():
        return text
    return f"{text}:{seconds:06.3f}".removesuffix(".000")
