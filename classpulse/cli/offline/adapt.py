"""`classpulse adapt`: fit the model to the answers of a review."""

from pathlib import Path

import click


@click.command()
@click.argument("results", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--out",
    "output_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Default: RESULTS/review/adaptation.json.",
)
def adapt(results: Path, output_path: Path | None) -> None:
    """Fit the model to the review of RESULTS, if cross-validation shows that it helps."""
    from classpulse.review.adaptation import adapt_model

    result = adapt_model(results, output_path)
    click.echo(f"F1 on {result.answer_count} answers, cross-validated in time order:")
    for fit in result.behaviors:
        outcome = "too few answers to adapt"
        if fit.f1_before is not None:
            decision = "adapted" if fit.head else "no reliable gain, unchanged"
            outcome = f"{fit.f1_before:.2f} -> {fit.f1_after:.2f}, {decision}"
        click.echo(f"  {fit.behavior} ({fit.positive_count} seen): {outcome}")
    if result.path is None:
        click.echo("Adapting did not help, so nothing was written.")
        return
    path = click.format_filename(result.path)
    click.echo(
        f"Wrote {path}. Give it to `analyze --adaptation`, `cameras adapt` or `rooms adapt`.\n"
        "Error bars for adapted results need a new review: answers cannot check their own fit."
    )
