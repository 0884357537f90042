"""`classpulse evaluate`: measures a model's accuracy on a data set."""

import json
from pathlib import Path
from typing import Any

import click

from classpulse.cli import options


@click.command()
@click.argument("data", type=options.EXISTING_DIRECTORY)
@click.option(
    "--run",
    type=options.EXISTING_DIRECTORY,
    help="Output of `train`: gives cross-validated metrics.",
)
@click.option(
    "--model", type=options.EXISTING_FILE, help="Weights to evaluate. Default: the shipped ones."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Directory for figures.json and the plots. Default: evaluation/ in the run, or in DATA.",
)
@click.option("--json", "as_json", is_flag=True, help="Print every metric, as JSON.")
@options.config
def evaluate(
    data: Path,
    run: Path | None,
    model: Path | None,
    out: Path | None,
    as_json: bool,
    config: Path | None,
) -> None:
    """Score a model, or a run's folds, on the output of `extract`."""
    if run and model:
        raise click.UsageError("Give --run or --model, not both.")
    from classpulse.schemas.settings import load_settings
    from classpulse.training.data.dataset import Dataset
    from classpulse.training.evaluation.runner import evaluate_model, evaluate_run
    from classpulse.training.run import Run

    settings = load_settings(config, model=model)
    if run:
        evaluation = evaluate_run(Run(data, run, settings), settings)
    else:
        evaluation = evaluate_model(Dataset.read(data), settings)
    out = out or (run or data) / "evaluation"
    metrics = evaluation.write_outputs(out)
    if as_json:
        click.echo(json.dumps(metrics, indent=1))
    else:
        _print_summary(metrics)
    if groups := evaluation.also_trained_on:
        click.echo(
            f"The model was trained on {len(groups)} of these rooms or groups, such as "
            f"{groups[0]}: the metrics are optimistic. Use --run, or other rooms.",
            err=True,
        )
    click.echo(f"Metrics and plots are in {out}", err=True)


def _format_metric(value: float | None, format_spec: str = ".2f") -> str:
    return "-" if value is None else format(value, format_spec)


def _print_summary(metrics: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    sections = {f"people, {kind}": group["classes"] for kind, group in metrics["by_kind"].items()}
    if len(sections) > 1:
        sections["people, all"] = metrics["classes"]
    sections["instances, IoU 0.5"] = metrics["instances"]
    console = Console(markup=False, highlight=False)
    for title, classes in sections.items():
        headers = ("labelled", "precision", "recall", "F1")
        table = Table(
            Column(title, min_width=22, overflow="fold"),
            *(Column(header, justify="right") for header in headers),
            box=None,
        )
        for label, scores in classes.items():
            cells = (_format_metric(scores[key]) for key in ("precision", "recall", "f1"))
            table.add_row(label, str(scores["labelled"]), *cells)
        console.print(table, "")
    for activity, f1 in metrics["activity_f1"].items():
        click.echo(f"Activity {activity}: F1 {f1:.2f}")
    click.echo(f"Labelled people tracked: {_format_metric(metrics['tracked'], '.1%')}")
    click.echo(f"`other` wrongly flagged: {_format_metric(metrics['other_flagged'], '.1%')}")
