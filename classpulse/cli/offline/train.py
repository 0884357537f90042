"""`classpulse train`: trains and calibrates a model on a data set."""

from pathlib import Path
from typing import Any, Literal

import click

from classpulse.cli import options

_DEFAULT_NETWORKS: dict[str, Any] = {
    "behavior": "stagcn",
    "teacher": "four_streams",
    "gestures": "segments",
}


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--folds", default=4, show_default=True, type=click.IntRange(2, 20))
@click.option(
    "--split",
    default="room",
    show_default=True,
    type=click.Choice(["room", "instance"]),
    help="The unit of cross-validation. `instance` is optimistic: use it with one room only.",
)
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0, 2**31))
@click.option(
    "--effort",
    default=1.0,
    show_default=True,
    type=click.FloatRange(0, 100, min_open=True),
    help="Scales the number of training steps.",
)
@click.option(
    "--train-finder",
    "train_person_head",
    is_flag=True,
    help="Train the person head instead of reusing the shipped one.",
)
@click.option("--paper", is_flag=True, help="The STAGCN as published, without our additions.")
@click.option(
    "--task",
    default="behavior",
    show_default=True,
    type=click.Choice(list(_DEFAULT_NETWORKS)),
    help="The main model, or a companion of it.",
)
@click.option(
    "--network",
    type=click.Choice(list(_DEFAULT_NETWORKS.values())),
    help="Default: that of --task.",
)
@options.config
def train(
    data: Path,
    out: Path,
    folds: int,
    split: Literal["room", "instance"],
    seed: int,
    effort: float,
    train_person_head: bool,
    paper: bool,
    task: Any,
    network: Any,
    config: Path | None,
) -> None:
    """Train a model on the output of `extract`. Run it again to resume."""
    from classpulse.models.card import PAPER, Architecture
    from classpulse.schemas.settings import load_settings
    from classpulse.training.run import Options, Run

    run_options = Options(
        task=task,
        network=network or _DEFAULT_NETWORKS[task],
        folds=folds,
        split=split,
        seed=seed,
        effort=effort,
        train_person_head=train_person_head,
        architecture=PAPER if paper else Architecture(),
    )
    model_path = Run(data, out, load_settings(config), run_options).train_models()
    setting = "CLASSPULSE_MODEL or `analyze --model`" if task == "behavior" else "companion_models"
    click.echo(f"Wrote {model_path}. Use it with {setting}.")
    click.echo(f"Next: classpulse evaluate {data} --run {out}")
