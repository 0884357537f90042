"""Runs the command line in the test's process."""

from click.testing import CliRunner

from classpulse.cli import main


def run_command(*arguments, exit_code=0, **runner_options):
    """Assert that `classpulse ARGUMENTS` exits with `exit_code`, and return its output."""
    result = CliRunner().invoke(
        main, list(map(str, arguments)), catch_exceptions=False, **runner_options
    )
    assert result.exit_code == exit_code, result.output
    return result.output
