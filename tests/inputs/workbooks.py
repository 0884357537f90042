"""Builds .xlsx files for tests."""

import io

import openpyxl


def build_workbook(sheets, merged_range=None):
    """`sheets` maps titles to rows. `merged_range` applies to the last sheet."""
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    if merged_range:
        sheet.merge_cells(merged_range)
    workbook.save(buffer)
    return buffer.getvalue()
