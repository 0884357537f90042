"""Names of the files that `classpulse analyze` writes."""

SOURCE_JSON = "source.json"
INTERVALS_JSONL = "intervals.jsonl"
INTERVALS_CSV = "intervals.csv"
INSTANCES_CSV = "instances.csv"
REPORT_HTML = "report.html"
TRACKS_JSONL = "tracks.jsonl"
ANNOTATED_MP4 = "annotated.mp4"
SCORES_NPZ = "scores.npz"
LESSONS_CSV = "lessons.csv"
STAGES_CSV = "stages.csv"
RUN_JSON = "run.json"
REVIEW_DIRECTORY = "review"

LESSON_FILES = (
    INTERVALS_JSONL,
    INTERVALS_CSV,
    INSTANCES_CSV,
    REPORT_HTML,
    TRACKS_JSONL,
    ANNOTATED_MP4,
    SCORES_NPZ,
    SOURCE_JSON,
)
"""Files in a lesson's directory, in publication order: SOURCE_JSON marks the lesson complete."""

COMBINED_FILES = (RUN_JSON, INTERVALS_CSV, LESSONS_CSV, INSTANCES_CSV, STAGES_CSV)
"""Files in the output directory that cover all lessons."""
