"""Parsers for an ELAN document (.eaf), and for ELAN's tab-delimited export without a header."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from classpulse.inputs.coding.events import Event, create_tier_event, get_file_stem
from classpulse.inputs.tables import Row, split_content
from classpulse.inputs.times import parse_offset
from classpulse.schemas.errors import ClasspulseError

_CLOCK_TIME = re.compile(r"\d+:\d\d:\d\d(?:[.,]\d+)?")
_SECONDS = re.compile(r"\d+[.,]\d+")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_TIME_CELL = re.compile(r"\d[\d:.,]*")
_MIN_EXPORT_COLUMNS = 4


def parse_elan_document(data: bytes, name: str) -> Iterator[Event]:
    """Yield the annotations that are aligned to times, directly or through their parents."""
    try:
        root = ElementTree.fromstring(data)
        descriptor = root.find("HEADER/MEDIA_DESCRIPTOR")
        media = {} if descriptor is None else descriptor.attrib
        spans = _resolve_spans(root, origin=int(media.get("TIME_ORIGIN", 0)))
    except ElementTree.ParseError, ValueError, LookupError:
        raise ClasspulseError(f"{name} is damaged, or not an ELAN document.") from None
    media_stem = get_file_stem(media.get("MEDIA_URL", ""))
    for tier in root.iter("TIER"):
        for annotation in tier.iterfind("ANNOTATION/*"):
            annotation_id = annotation.get("ANNOTATION_ID", "")
            if span := spans.get(annotation_id):
                value = annotation.findtext("ANNOTATION_VALUE", "").strip()
                with Row(f"{name}, annotation {annotation_id}", {}).annotate_errors():
                    event = create_tier_event(tier.get("TIER_ID", ""), value, *span)
                coder = tier.get("ANNOTATOR") or event.coder
                yield event._replace(coder=coder, media=media_stem, source=name)


def _resolve_spans(root: ElementTree.Element, origin: int) -> dict[str, tuple[float, float]]:
    """Return (start, end) in seconds by annotation ID. `origin` is the media's offset in ms."""
    times = {
        slot.attrib["TIME_SLOT_ID"]: (int(slot.attrib["TIME_VALUE"]) + origin) / 1000
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]")
    }
    spans = {}
    for annotation in root.iter("ALIGNABLE_ANNOTATION"):
        start, end = (times.get(annotation.attrib[f"TIME_SLOT_REF{n}"]) for n in (1, 2))
        if start is not None and end is not None:
            spans[annotation.attrib["ANNOTATION_ID"]] = start, end
    children: dict[str, list[str]] = {}
    for annotation in root.iter("REF_ANNOTATION"):
        parent_id = annotation.attrib["ANNOTATION_REF"]
        children.setdefault(parent_id, []).append(annotation.attrib["ANNOTATION_ID"])
    pending_ids = list(spans)
    while pending_ids:
        parent_id = pending_ids.pop()
        child_ids = children.pop(parent_id, [])
        spans |= dict.fromkeys(child_ids, spans[parent_id])
        pending_ids += child_ids
    return spans


def parse_elan_export(data: bytes, name: str, time_unit: str) -> list[Event]:
    """Parse rows of tier, participant, times in several units, annotation, file name and path."""
    events = []
    for sheet, records in split_content(data, name):
        rows = [record for record in records if len(record[1]) >= _MIN_EXPORT_COLUMNS]
        if not any(sum(map(bool, map(_TIME_CELL.fullmatch, cells))) >= 2 for _, cells in rows):
            continue
        for location, cells in rows:
            with Row(location, {}).annotate_errors():
                events.append(_parse_export_row(cells, f"{name}/{sheet}", time_unit))
        if not sheet:
            break
    return events


def _parse_export_row(cells: list[str], source: str, time_unit: str) -> Event:
    documents = [cell for cell in cells[1:] if cell.lower().endswith(".eaf")]
    tier, *middle, last = cells[: cells.index(documents[0], 1)] if documents else cells
    if _CLOCK_TIME.fullmatch(last) or _SECONDS.fullmatch(last):  # a sheet omits empty last cells
        middle, last = [*middle, last], ""
    start, end = _parse_export_times(middle, time_unit)
    first_time_index = next(i for i, cell in enumerate(middle) if _TIME_CELL.fullmatch(cell))
    texts = (cell for cell in middle[first_time_index:] if cell and not _TIME_CELL.fullmatch(cell))
    event = create_tier_event(tier, next(texts, last), start, end)
    if not documents:
        return event._replace(source=source)
    return event._replace(document=get_file_stem(documents[0]), source=f"{source}/{documents[-1]}")


def _parse_export_times(cells: list[str], time_unit: str) -> tuple[float, float]:
    """Use hh:mm:ss.ms, else ss.msec, else msec: the only unit that ELAN writes as integers."""
    times = list(filter(_CLOCK_TIME.fullmatch, cells))
    if len(times) < 2:
        times = list(filter(_SECONDS.fullmatch, cells))
    if len(times) < 2:
        times = list(filter(_NUMBER.fullmatch, cells))[-3:]
        if all(map(str.isdecimal, times)):
            time_unit = time_unit or "ms"
        if len(times) == 3:
            first, second, third = (float(value.replace(",", ".")) for value in times)
            if abs(second - first - third) > 0.002:  # not a duration: a participant comes first
                times = times[1:]
    if len(times) < 2:
        raise ClasspulseError("expected a header, or a begin and an end time.")
    start, end = (parse_offset(value.replace(",", "."), time_unit) for value in times[:2])
    return start, end
