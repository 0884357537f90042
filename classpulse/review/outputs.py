"""Writes a review's results to review/, into lessons.csv and into each lesson's report."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from classpulse.analytics.reporting import summary
from classpulse.analytics.reporting.export import iter_csv_chunks
from classpulse.inputs.tables import read_text
from classpulse.recordings import file_names
from classpulse.recordings.output_directories import find_lesson_directories
from classpulse.recordings.results import write_chunks
from classpulse.recordings.study import find_foreign_names, read_study_tables
from classpulse.review.results import LESSON_SCOPE, STUDY_SCOPE, Review, Rows, build_review
from classpulse.review.session import LABELS_CSV, ReviewSession
from classpulse.schemas.atomic_files import replace_atomically
from classpulse.schemas.errors import ClasspulseError

ESTIMATES_CSV = "estimates.csv"
_CORRECTED_COLUMNS = ("corrected", "corrected_low", "corrected_high")
_ACCURACY_SECTION = re.compile(r'(?<=<section id="accuracy">).*?(?=</section>)', re.DOTALL)


def refresh_outputs(output_directory: Path) -> None:
    """Bring the results of a review up to date after `analyze`, if there is one."""
    has_labels = (output_directory / file_names.REVIEW_DIRECTORY / LABELS_CSV).exists()
    if has_labels and find_lesson_directories(output_directory):
        write_outputs(ReviewSession(output_directory))


def write_outputs(session: ReviewSession) -> Review:
    review = build_review(session)
    tables = {
        ESTIMATES_CSV: review.estimates if review.answers else [],
        "differences.csv": review.differences,
        "sample.csv": review.answers,
        "ignore_zones.csv": review.ignore_zones,
    }
    contents = {name: _format_rows(rows) for name, rows in tables.items()}
    contents["methods.txt"] = [review.methods, "\n"] if review.answers else None
    try:
        for name, chunks in contents.items():
            _replace_file(session.directory / name, chunks)
        if review.answers:
            rows_by_lesson = defaultdict(list)
            for row in review.estimates:
                if row["scope"] == LESSON_SCOPE:
                    rows_by_lesson[row["group"]].append(row)
            _update_lesson_table(session, rows_by_lesson)
            _update_reports(session, review, rows_by_lesson)
    except OSError as error:
        raise ClasspulseError(f"Cannot write {error.filename}: {error.strerror}") from None
    return review


def _format_rows(rows: Rows) -> Iterable[str] | None:
    return iter_csv_chunks(list(rows[0]), [list(row.values()) for row in rows]) if rows else None


def _replace_file(path: Path, chunks: Iterable[str] | None) -> None:
    """None deletes the file."""
    if chunks is None:
        path.unlink(missing_ok=True)
        return
    with replace_atomically(path) as temporary_path:
        write_chunks(temporary_path, chunks)


def _update_lesson_table(session: ReviewSession, rows_by_lesson: dict[str, Rows]) -> None:
    if file_names.LESSONS_CSV in find_foreign_names(session.output_directory):
        return
    directories = [lesson.directory for lesson in session.lessons]
    rows = read_study_tables(directories, session.class_names).build_lesson_table().to_dicts()
    for row in rows:
        estimates = {item["behavior"]: item for item in rows_by_lesson[row["lesson"]]}
        row |= {
            f"{column}_{behavior}": estimates.get(behavior, {}).get(column)
            for behavior in session.behaviors
            for column in _CORRECTED_COLUMNS
        }
    if rows:
        _replace_file(session.output_directory / file_names.LESSONS_CSV, _format_rows(rows))


def _update_reports(
    session: ReviewSession, review: Review, rows_by_lesson: dict[str, Rows]
) -> None:
    environment = Environment(
        loader=PackageLoader("classpulse.review"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(percent=summary.format_percent, label=summary.format_label)
    template = environment.get_template("accuracy.html")
    study_rows = [row for row in review.estimates if row["scope"] == STUDY_SCOPE]
    for lesson in session.lessons:
        groups = {"This lesson": rows_by_lesson[lesson.name]}
        if len(session.lessons) > 1:
            groups[f"All {len(session.lessons)} lessons"] = study_rows
        path = lesson.directory / file_names.REPORT_HTML
        if (
            path.exists()
            and len(parts := _ACCURACY_SECTION.split(read_text(path), maxsplit=1)) == 2
        ):
            section = template.render(groups=groups, methods=review.methods)
            _replace_file(path, [parts[0], section, parts[1]])
