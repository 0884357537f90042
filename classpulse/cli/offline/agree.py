"""`classpulse agree`: compare a run with users' codings."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classpulse.cli import options

if TYPE_CHECKING:
    from classpulse.review.agreement import Agreement, Statistics
    from classpulse.review.agreement_results import StudyAgreement
    from classpulse.review.agreement_statistics import Bounds

_MAX_LISTED_ITEMS = 5
_MAX_TABLE_WIDTH = 250


@click.command()
@click.argument("run", type=options.EXISTING_DIRECTORY)
@click.argument("codings", metavar="CODING...", nargs=-1, required=True, type=options.EXISTING_FILE)
@options.create_rename_option("--rename", "Treat the coding's code OLD as the behaviour NEW.")
@click.option(
    "--bin",
    "bin_seconds",
    default=5.0,
    show_default=True,
    type=click.FloatRange(0.5, 3600),
    help="Bin width in seconds. Students are counted in each bin.",
)
@click.option(
    "--coded",
    multiple=True,
    metavar="all|START-END",
    help="The time that was coded. Default: from a lesson's first event to its last.",
)
@click.option(
    "--time-unit",
    type=click.Choice(["s", "ms", "min"]),
    help="The unit of times whose column names none. Default: s.",
)
@click.option("--coder-tiers", is_flag=True, help="Each ELAN tier or BORIS subject is a coder.")
@options.as_json
def agree(run: Path, codings: tuple[Path, ...], as_json: bool, **keywords: Any) -> None:
    """Compare the output of `analyze` with your codings, from BORIS, ELAN or a table."""
    from classpulse.review.study_agreement import measure_agreement

    study = measure_agreement(run, *codings, **keywords)
    if as_json:
        click.echo(study.model_dump_json(indent=1, ensure_ascii=True))
    else:
        _print_study(study)
    for warning in study.warnings:
        click.echo(f"Warning: {warning}", err=True)


def _print_study(study: StudyAgreement) -> None:
    if len(study.coders) == 1:
        _print_comparison(study.behaviors, ("run", "coded"), "the run", "the coding")
    else:
        for coder, agreements in study.coders.items():
            click.echo(f"== The run against {coder}")
            _print_comparison(agreements, ("run", "coded"), "the run", f"{coder}'s coding")
    for pair in study.coder_pairs:
        click.echo(f"== {pair.first} against {pair.second}")
        names = pair.first, pair.second
        _print_comparison(pair.behaviors, names, *(f"{name}'s coding" for name in names))
    click.echo("Kappa and bias compare presence; the others compare counts. Intervals are 95%.")
    if inferred := [item for item in study.coded_time if item.is_inferred and item.spans]:
        click.echo(
            "\nOnly the time from the first event to the last is compared. If more was coded, "
            "give --coded all or --coded START-END."
        )
        for item in inferred:
            coder = f" ({item.coder})" if len(study.coders) > 1 else ""
            click.echo(
                f"  {item.lesson}{coder} {_format_range(item.spans[0][0], item.spans[-1][1])}"
            )
    if study.unused_codes:
        click.echo(f"\nNot compared, see --rename: {', '.join(study.unused_codes)}")


def _print_comparison(
    agreements: dict[str, Agreement], sides: tuple[str, str], first_name: str, second_name: str
) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    headers = ["bins", "kappa", "bias", *(f"{side} s" for side in sides)]
    headers += ["precision", "recall", "concordance", "kappa interval"]
    table = Table(
        "", *(Column(name, justify="right") for name in headers), box=None, pad_edge=False
    )
    for behavior, agreement in agreements.items():
        table.add_row(behavior, *_format_statistics(agreement))
        for lesson, statistics in agreement.lessons.items() if len(agreement.lessons) > 1 else ():
            table.add_row(f"  {lesson}", *_format_statistics(statistics))
    Console(markup=False, emoji=False, width=_MAX_TABLE_WIDTH).print(table)
    for behavior, agreement in agreements.items():
        _print_longest_differences(behavior, agreement, first_name, second_name)
    click.echo()


def _format_statistics(statistics: Statistics) -> list[str]:
    return [
        str(statistics.bins),
        _format_estimate(statistics.kappa),
        "-" if statistics.bias is None else f"{statistics.bias:+.0%}",
        f"{statistics.run_seconds:.0f}",
        f"{statistics.coded_seconds:.0f}",
        _format_estimate(statistics.precision, statistics.precision_interval),
        _format_estimate(statistics.recall, statistics.recall_interval),
        _format_estimate(statistics.concordance),
        _format_estimate(None, statistics.kappa_interval),
    ]


def _format_estimate(value: float | None, bounds: Bounds | None = None) -> str:
    parts = [] if value is None else [f"{value:.2f}"]
    parts += [f"[{bounds[0]:.2f}, {bounds[1]:.2f}]"] if bounds else []
    return " ".join(parts) or "-"


def _format_range(start: float, end: float) -> str:
    from classpulse.analytics.reporting.summary import format_duration

    return f"{format_duration(start)}-{format_duration(end)}"


def _print_longest_differences(
    behavior: str, agreement: Agreement, first_name: str, second_name: str
) -> None:
    names = {"run": first_name, "coding": second_name}
    differences = [
        (item.start, item.end, item.lesson, f"only in {names[item.only_in]}")
        for item in agreement.differences
    ]
    for item in agreement.count_differences:
        description = f"{item.run_count} in {first_name}, {item.coded_count} in {second_name}"
        differences.append((item.start, item.end, item.lesson, description))
    if differences:
        click.echo(f"\n{behavior} differs in {len(differences)} segments. The longest:")
    differences.sort(key=lambda difference: difference[0] - difference[1])
    for start, end, lesson, description in differences[:_MAX_LISTED_ITEMS]:
        click.echo(f"  {lesson} {_format_range(start, end)}: {description}")
