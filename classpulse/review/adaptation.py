"""Fits an adaptation to the answers of a review, and writes it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from classpulse.review.fitting import BehaviorFit, Examples, fit_heads
from classpulse.review.matching import match_labels
from classpulse.review.session import ReviewSession
from classpulse.schemas.atomic_files import replace_atomically
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.adaptation import Adaptation

ADAPTATION_JSON = "adaptation.json"
MIN_ANSWER_COUNT = 50


@dataclass(frozen=True)
class AdaptationResult:
    path: Path | None
    """None if adapting helped no behaviour, and nothing was written."""
    answer_count: int
    behaviors: list[BehaviorFit]


def adapt_model(output_directory: Path, path: Path | None = None) -> AdaptationResult:
    """Write to `path`, by default review/adaptation.json, if cross-validation shows a gain."""
    session = ReviewSession(output_directory)
    rows = list(match_labels(session))
    if len(rows) < MIN_ANSWER_COUNT:
        raise ClasspulseError(
            f"Adapting needs {MIN_ANSWER_COUNT} answers on students, and there are {len(rows)}. "
            f"Run `classpulse review {output_directory}`."
        )
    models = {(row.lesson.source["method"]["checksums"]["model"], len(row.inputs)) for row in rows}
    if len(models) > 1:
        raise ClasspulseError("The lessons were analysed with different models or detectors.")
    examples = Examples(
        inputs=np.array([row.inputs for row in rows]),
        targets=np.array([session.class_names.index(row.label.answer) for row in rows]),
        weights=np.array([row.weight for row in rows]),
        readable=np.array([row.readable for row in rows]),
    )
    fits = fit_heads(examples, session.behaviors)
    if not (heads := {fit.behavior: fit.head for fit in fits if fit.head}):
        return AdaptationResult(None, len(rows), fits)
    adaptation = Adaptation(
        format="classpulse adaptation",
        version=1,
        name=output_directory.resolve().name.encode(errors="replace").decode()[:100],
        model=models.pop()[0],
        answer_count=len(rows),
        heads=heads,
    )
    path = path or session.directory / ADAPTATION_JSON
    try:
        with replace_atomically(path) as temporary_path:
            temporary_path.write_text(adaptation.model_dump_json() + "\n", "utf-8")
    except OSError as error:
        raise ClasspulseError(f"Cannot write {path}: {error.strerror}") from None
    return AdaptationResult(path, len(rows), fits)
