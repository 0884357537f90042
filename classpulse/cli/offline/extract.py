"""`classpulse extract`: builds a data set from labelled footage."""

from collections import Counter
from pathlib import Path

import click

from classpulse.cli import options

_EXISTING_PATH = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("sources", nargs=-1, required=True, type=_EXISTING_PATH)
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--classes", default="", help="Comma-separated. Any other label becomes `other`.")
@options.create_rename_option("--rename", "Rename a label.")
@options.create_rename_option("--activity", "The label OLD is this subclass of `other`.")
@click.option(
    "--simulated", multiple=True, metavar="CLASS", help="A class that only the simulator provides."
)
@click.option("--rest-are-other", is_flag=True, help="In stills, unlabelled people are `other`.")
@click.option(
    "--fps", type=click.FloatRange(1, 240), help="Rate of frame directories and skeletons."
)
@click.option(
    "--jitter",
    multiple=True,
    type=_EXISTING_PATH,
    help="Unlabelled video to sample track jitter from.",
)
@click.option(
    "--tiles", type=click.IntRange(0), help="Tiles to store, 0.3 MB each. 0: skeletons only."
)
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0))
@click.option(
    "--crops",
    is_flag=True,
    help="Also store an image of each person, from which `train` learns a crop classifier.",
)
@options.config
def extract(
    sources: tuple[Path, ...],
    out: Path,
    classes: str,
    rename: dict[str, str],
    activity: dict[str, str],
    simulated: tuple[str, ...],
    rest_are_other: bool,
    fps: float | None,
    jitter: tuple[Path, ...],
    tiles: int | None,
    seed: int,
    crops: bool,
    config: Path | None,
) -> None:
    """Turn labelled footage into a data set for training.

    Each source is a COCO .json, a YOLO data.yaml, a directory of clips by class, a .csv list of
    clips, a directory with tube files, or a pyskl .pkl.
    """
    from classpulse.schemas.names import normalize_class_name
    from classpulse.schemas.settings import load_settings
    from classpulse.training.data.extraction import extract_dataset
    from classpulse.training.data.formats.common import ReadOptions
    from classpulse.training.data.formats.sources import list_classes, read_source

    class_names = tuple(normalize_class_name(name) for name in classes.split(",") if name.strip())
    read_options = ReadOptions(rename, class_names, rest_are_other, fps, activity)
    footage = [item for source in sources for item in read_source(source, read_options)]
    labels = list_classes(footage, read_options, [normalize_class_name(name) for name in simulated])
    extract_dataset(
        footage,
        labels,
        out,
        load_settings(config),
        jitter_videos=jitter,
        tile_count=tiles,
        seed=seed,
        has_patches=crops,
    )
    counts = Counter(person.training_label for item in footage for person in item.iter_people())
    click.echo(f"Labels: {', '.join(f'{counts[label]} {label}' for label in labels)}")
    click.echo(f"Rooms or groups: {len({item.group for item in footage})}")
    click.echo(f"Next: classpulse train {out} --out RUN")
