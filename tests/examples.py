"""Extract and run the code blocks of the docs.

`<!-- test: service -->` before a block names what the block requires to run.
`<!-- file: NAME -->` makes the block an input file for the other examples of its page.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
_CODE_BLOCK = re.compile(r"(?:<!-- (test|file): (\S+) -->\n)?```(\w+)\n(.*?)```", re.DOTALL)


class Example(NamedTuple):
    id: str
    requirement: str
    """The value of the `test:` comment, or "" if the block is not run."""
    language: str
    text: str
    files: dict[str, str]

    def run(self, directory, port=8000, data_directory=None):
        """Run in `directory`, with the docs' default port and data directory replaced."""
        for name, content in self.files.items():
            (directory / name).write_text(content, "utf-8")
        script = self.text.replace(":8000", f":{port}")
        script = script.replace("~/.local/share/classpulse", str(data_directory))
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "CLASSPULSE_DATA_DIR": str(data_directory or directory),
            "no_proxy": "127.0.0.1",
        }
        program = [sys.executable, "-c"] if self.language == "python" else ["bash", "-ec"]
        result = subprocess.run(
            [*program, script], cwd=directory, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr


def read_examples():
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))):
        blocks = _CODE_BLOCK.findall(page.read_text("utf-8"))
        files = {name: text for kind, name, _, text in blocks if kind == "file"}
        for index, (kind, value, language, text) in enumerate(blocks):
            requirement = value if kind == "test" else ""
            yield Example(f"{page.name}-{index}", requirement, language, text, files)


def select_examples(requirement):
    return [example for example in read_examples() if example.requirement == requirement]
