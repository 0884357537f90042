"""The docs' links, and the examples that need no service. See also service/test_in_use.py."""

import re
import shlex
import shutil
import tomllib

import click
import pytest

from classpulse.cli import COMMANDS, main
from classpulse.schemas.settings import Settings
from tests.examples import ROOT, read_examples, select_examples
from tests.media import write_people_clip

CLASSPULSE_CALL = re.compile(r"(?:^|[ /])classpulse ([a-z].*)")
RELATIVE_LINK = re.compile(r"\]\((?!http)([^)#]*)#?([^)]*)\)")


def read_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("example", select_examples("recording"), ids=lambda example: example.id)
def test_recording_example_runs(example, tmp_path):
    clip = write_people_clip(tmp_path / "lesson.mp4", seconds=3, fps=5)
    for name in ("monday.mp4", "tuesday.mp4", "tuesday-2.mp4"):
        shutil.copy(clip, tmp_path / name)
    example.run(tmp_path)


def test_every_command_is_documented_and_documented_options_exist():
    scripts = [example.text for example in read_examples() if example.language == "sh"]
    lines = [line for script in scripts for line in script.splitlines()]
    calls = [match[1] for line in lines if (match := CLASSPULSE_CALL.search(line))]
    documented_commands = set()
    for name, *arguments in (shlex.split(call, comments=True) for call in calls):
        if command := main.get_command(None, name):
            documented_commands.add(name)
            if isinstance(command, click.Group) and (
                arguments or not command.invoke_without_command
            ):
                command = command.commands[arguments[0]]
            options = {option for parameter in command.params for option in parameter.opts}
            assert {word for word in arguments if word.startswith("--")} <= options, name
    assert documented_commands == set(COMMANDS)


def test_every_python_example_is_run_and_every_settings_example_loads():
    for example in read_examples():
        assert example.requirement or example.language != "python", example.id
        if example.language == "toml" and "[strategies" not in example.text:
            Settings(**tomllib.loads(example.text))


def test_every_relative_link_and_anchor_resolves():
    for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")):
        for path, anchor in RELATIVE_LINK.findall(page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                assert anchor in read_anchors(target), f"{page.name}: {path}#{anchor}"
