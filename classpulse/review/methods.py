"""The methods paragraph of a review."""

from classpulse.review.estimation import Estimate
from classpulse.review.labels import CANNOT_TELL_ANSWER
from classpulse.review.session import ReviewSession


def write_methods_paragraph(session: ReviewSession, untracked: Estimate | None) -> str:
    labels = [label for _, label in session.list_answers()]
    people = [label for label in labels if label.kind == "person"]
    unclear_count = sum(label.answer == CANNOT_TELL_ANSWER for label in people)
    reviewers = _format_count(len({label.reviewer for label in labels}), "reviewer")
    methods = [lesson.source["method"] for lesson in session.lessons]
    versions = ", ".join(sorted({method["versions"]["classpulse"] for method in methods}))
    is_adapted = any("adaptation" in method for method in methods)
    sentences = [
        f"Behaviour in {_format_count(len(session.lessons), 'recorded lesson')} was classified for "
        f"each tracked student and second with classpulse {versions}"
        + (", adapted to an earlier, separate sample of labels." if is_adapted else "."),
        f"Blind to the classifier's output, {reviewers} labelled a random sample of "
        f"{_format_count(len(people), 'student-second')}, stratified by lesson, counted behaviour "
        "and classifier score, with known inclusion probabilities.",
        f"Of these, {unclear_count} could not be judged and were treated as missing at random "
        "within their stratum."
        if unclear_count
        else "",
        "Shares of student time, precision and recall were estimated with the stratified "
        "Hájek estimator. The 95% intervals are Jeffreys intervals extended to strata: "
        "quantiles of the estimate under each stratum's Dirichlet posterior, with a finite "
        "population correction, and with each limit using only the pseudo-counts that widen it.",
        "They cover the classifier's error in these recordings, and neither the reviewer's own "
        "error nor the variation between lessons.",
    ]
    if untracked:
        frame_count = sum(label.kind == "frame" and label.answer.isdecimal() for label in labels)
        sentences.append(
            f"In {_format_count(frame_count, 'random frame')}, {untracked.value:.1%} (95% interval "
            f"{untracked.low:.1%} to {untracked.high:.1%}) of the visible students were not "
            "tracked; the shares describe those who were."
        )
    return " ".join(filter(None, sentences))


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
