"""Assigns the events of codings to the lessons of a run, and to coders."""

import re
from collections.abc import Sequence
from pathlib import Path

from classpulse.inputs.coding.events import Event, get_file_stem
from classpulse.recordings.output_directories import find_lesson_directories, read_source_record
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.names import normalize_class_name, normalize_name

UNNAMED_CODER = "unnamed"
_FILE_SUFFIXES = {"csv", "tsv", "txt", "xlsx", "eaf", "boris"}


class _LessonIndex:
    """Finds a lesson's directory by its name, or by the stem of its first video."""

    def __init__(self, directories: Sequence[Path]) -> None:
        self._by_name: dict[str, set[Path]] = {}
        self._by_video: dict[str, set[Path]] = {}
        self._later_videos: dict[str, Path] = {}
        for directory in directories:
            source = read_source_record(directory)
            name = source.get("listed_as") or directory.name
            first, *later = map(get_file_stem, source.get("files") or [source["video"]])
            self._by_name.setdefault(normalize_class_name(name), set()).add(directory)
            self._by_video.setdefault(normalize_class_name(first), set()).add(directory)
            self._later_videos |= dict.fromkeys(map(normalize_class_name, later), directory)
        for directory in directories:
            self._by_name.setdefault(normalize_class_name(directory.name), {directory})

    def find_directory(self, event: Event) -> Path | None:
        lesson, document, media = (
            normalize_class_name(name) for name in (event.lesson, event.document, event.media)
        )
        candidates = [self._by_name.get(lesson or document), self._by_video.get(lesson)]
        if lesson:
            candidates.append(self._by_video.get(normalize_class_name(get_file_stem(lesson))))
        else:
            candidates += [self._by_video.get(media), self._by_video.get(document)]
        directory = next((min(paths) for paths in candidates if paths and len(paths) == 1), None)
        video = media or document
        if video in self._later_videos and video not in self._by_video and not directory:
            raise ClasspulseError(
                f"{event.source} codes {video}, a later file of {self._later_videos[video].name}. "
                "Give its times from the start of the lesson's first file, with a lesson column."
            )
        if directory or lesson:
            return directory
        return self._search_title(document or Path(event.source).name)

    def _search_title(self, title: str) -> Path | None:
        """Return the lesson with the longest name in a title such as `monday_ann.eaf`."""
        words = "_".join(word for word in _split_words(title) if word not in _FILE_SUFFIXES)
        matches: dict[int, set[Path]] = {}
        for name, paths in self._by_name.items():
            pattern = re.escape("_".join(_split_words(name)))
            if re.search(rf"(?:^|_){pattern}(?:$|_\D)", words):  # `monday_2` is another lesson
                matches.setdefault(len(name), set()).update(paths)
        paths = matches[max(matches)] if matches else set()
        return min(paths) if len(paths) == 1 else None


def group_events_by_lesson(
    run_directory: Path, events: Sequence[Event]
) -> tuple[dict[Path, list[Event]], list[str]]:
    """Return the events by lesson directory, and the coded lessons that a run of one lacks.

    One lesson on each side always matches.
    """
    is_lesson_directory = bool(read_source_record(run_directory))
    directories = [run_directory] if is_lesson_directory else find_lesson_directories(run_directory)
    if not directories:
        raise ClasspulseError(f"{run_directory} holds no results of `classpulse analyze`.")
    index = _LessonIndex(directories)
    directories_by_key: dict[tuple[str, ...], Path | None] = {}
    events_by_directory: dict[Path, list[Event]] = {}
    unmatched_events = []
    for event in events:
        key = event.lesson, event.document, event.media, event.source
        if key not in directories_by_key:
            directories_by_key[key] = index.find_directory(event)
        if directory := directories_by_key[key]:
            events_by_directory.setdefault(directory, []).append(event)
        else:
            unmatched_events.append(event)
    if unmatched_events and len(directories) > 1:
        label = _get_lesson_label(unmatched_events[0])
        problem = f"no lesson {label!r}" if label else "several lessons"
        raise ClasspulseError(
            f"{run_directory} has {problem}: give the directory of the coded lesson, or add a "
            "lesson column to the coding."
        )
    if events_by_directory:
        labels = {_get_lesson_label(event) or event.source for event in unmatched_events}
        return events_by_directory, sorted(labels)
    if len({normalize_name(_get_lesson_label(event)) for event in events} - {""}) > 1:
        raise ClasspulseError(f"The coding has several lessons, and none is {directories[0].name}.")
    return {directories[0]: unmatched_events}, []


def group_events_by_coder(
    events_by_directory: dict[Path, list[Event]],
) -> dict[Path, dict[str, list[Event]]]:
    """Split each lesson's events by coder, in order of appearance.

    Where events name no coder, each source of one lesson is a different coder.
    """
    sources_by_lesson = [
        list(dict.fromkeys(event.source for event in events if not event.coder))
        for events in events_by_directory.values()
    ]
    names_by_lesson = [_name_sources(sources) for sources in sources_by_lesson]
    derived_names = {name for names in names_by_lesson for name in names.values()}
    spellings: dict[str, str] = {}
    groups: dict[Path, dict[str, list[Event]]] = {}
    for (directory, events), sources, names in zip(
        events_by_directory.items(), sources_by_lesson, names_by_lesson, strict=True
    ):
        if len(sources) == 1:  # it may be named after a coder of another lesson
            words = set(_split_words(sources[0]))
            matches = [name for name in derived_names if words.issuperset(name.split())]
            names[sources[0]] = matches[0] if len(matches) == 1 else UNNAMED_CODER
        for event in events:
            name = event.coder or names[event.source]
            coder = spellings.setdefault(normalize_name(name), name)
            groups.setdefault(directory, {}).setdefault(coder, []).append(event)
    return groups


def _name_sources(sources: list[str]) -> dict[str, str]:
    """Name each of several sources by the words that the others do not all have."""
    if len(sources) < 2:
        return {}
    word_lists = [_split_words(source) for source in sources]
    shared_words = set(word_lists[0]).intersection(*word_lists) | _FILE_SUFFIXES
    names = [
        " ".join(dict.fromkeys(word for word in words if word not in shared_words))
        for words in word_lists
    ]
    is_usable = all(names) and len(set(names)) == len(names)
    return dict(zip(sources, names if is_usable else sources, strict=True))


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", normalize_name(text))


def _get_lesson_label(event: Event) -> str:
    return event.lesson or event.media or event.document
