"""The package installed outside the checkout. Its dependencies come from this environment."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.media import PERSON_COUNT, write_people_clip
from tests.service.harness import ServiceProcess

ROOT = Path(__file__).parents[2]
WITHOUT_NODE = os.environ | {"PATH": ""}


def run_command(*command, cwd, env=None):
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_sources(project):
    ignore = shutil.ignore_patterns("bundle", "node_modules", "__pycache__")
    for name in ("classpulse", "scripts", "web"):
        shutil.copytree(ROOT / name, project / name, ignore=ignore)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, project)


def install_wheel_with_pip(project, python):
    """Only the sdist is built with Node.js: it carries the bundle into the wheel."""
    build = (sys.executable, "-m", "build", "--no-isolation")
    run_command(*build, "--sdist", cwd=project)
    shutil.unpack_archive(next(project.glob("dist/*.tar.gz")), project / "unpacked")
    sdist_directory = next(project.glob("unpacked/*"))
    run_command(*build, "--wheel", "-o", "dist", sdist_directory, cwd=project, env=WITHOUT_NODE)
    pip = (sys.executable, "-m", "pip", "--python", python, "install", "--ignore-requires-python")
    run_command(*pip, "--no-deps", next(project.glob("dist/*.whl")), cwd=project.parent)


def install_git_url_with_uv(project, python):
    run_command("git", "init", cwd=project)
    run_command("git", "add", ".", cwd=project)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    run_command("git", *author, "-c", "commit.gpgsign=false", "commit", "-m", "All", cwd=project)
    uv = (sys.executable, "-m", "uv", "pip", "install", "--python", python, "--no-cache")
    run_command(*uv, "--no-deps", f"git+{project.as_uri()}", cwd=project.parent)


@pytest.mark.parametrize(
    ("install_package", "source"),
    [(install_wheel_with_pip, "people.mp4"), (install_git_url_with_uv, "simulated")],
)
def test_analyze_and_up_work_from_an_installed_package(install_package, source, tmp_path):
    project, environment = tmp_path / "project", tmp_path / "venv"
    copy_sources(project)
    venv.create(environment, symlinks=True)
    python, program = environment / "bin" / "python", environment / "bin" / "classpulse"
    install_package(project, python)
    shutil.rmtree(project)
    # Python ignores the .pth files in a directory that a .pth file adds, so the checkout's
    # editable install stays off the path.
    site_packages = next(environment.glob("lib/python*/site-packages"))
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    script = "import classpulse; print(classpulse.__file__)"
    assert run_command(python, "-c", script, cwd=tmp_path).startswith(str(site_packages))

    clip = write_people_clip(tmp_path / "people.mp4", seconds=2)
    run_command(program, "analyze", clip, "--out", "out", cwd=tmp_path)
    interval = json.loads((tmp_path / "out" / "people" / "intervals.jsonl").read_text())
    assert interval["students"] == pytest.approx(PERSON_COUNT, abs=0.5)
    assert (tmp_path / "out" / "people" / "report.html").stat().st_size

    options = {"program": [program], "interval_seconds": 2}
    with ServiceProcess(tmp_path, "--source", source, **options) as service:
        intervals = service.wait_for_covered_intervals(Path(source).stem)
        assert intervals[0]["students"] >= PERSON_COUNT - 0.5
        for path in ("/", "/docs"):
            script_path = re.search(r'src="\.(/[^"]+)"', service.http.get(path).text)[1]
            assert service.http.get(script_path).is_success


def test_a_build_without_node_says_how_to_get_it(tmp_path):
    copy_sources(tmp_path)
    command = (sys.executable, "-m", "build", "--no-isolation", "--wheel")
    result = subprocess.run(command, cwd=tmp_path, env=WITHOUT_NODE, capture_output=True, text=True)
    assert result.returncode != 0
    assert "requires Node.js 26" in result.stdout + result.stderr


def test_the_npm_lock_file_holds_no_urls():
    assert "://" not in (ROOT / "web" / "package-lock.json").read_text(), "run `make lock`"
