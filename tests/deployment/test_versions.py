"""The lock file and every stated version, checked against pyproject.toml."""

import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import classpulse
from tests.deployment.manifests import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
LOCK_TEXT = (ROOT / "requirements.lock").read_text()


def read_locked_requirements():
    return [Requirement(line) for line in re.findall(r"^[^#\s].*", LOCK_TEXT, re.MULTILINE)]


def test_the_lock_file_pins_exact_versions_and_contains_no_url():
    assert "://" not in LOCK_TEXT
    for requirement in read_locked_requirements():
        assert [specifier.operator for specifier in requirement.specifier] == ["=="], requirement


def test_the_lock_file_satisfies_every_declared_requirement():
    project = PYPROJECT["project"]
    groups = [
        PYPROJECT["build-system"]["requires"],
        project["dependencies"],
        *project["optional-dependencies"].values(),
    ]
    locked_requirements = read_locked_requirements()
    for declared in (Requirement(line) for group in groups for line in group):
        if declared.name == project["name"]:
            continue
        versions = [
            specifier.version
            for locked in locked_requirements
            if locked.name == canonicalize_name(declared.name)
            for specifier in locked.specifier
        ]
        assert versions, f"{declared} is not locked: run `make lock`"
        for version in versions:
            assert version in declared.specifier, f"{declared} excludes {version}: run `make lock`"


def test_every_file_states_the_same_python_version():
    version = (ROOT / ".python-version").read_text().strip()
    assert re.fullmatch(r"3\.\d+", version)
    assert PYPROJECT["project"]["requires-python"] == f">={version}"
    assert PYPROJECT["tool"]["mypy"]["python_version"] == version
    assert PYPROJECT["tool"]["ruff"]["target-version"] == f"py{version.replace('.', '')}"
    assert f"FROM python:{version}-" in (ROOT / "Dockerfile").read_text()
    assert f"--python {version} " in (ROOT / "README.md").read_text()


@pytest.mark.parametrize("overlay", ["cpu", "gpu"])
def test_the_image_tag_is_the_package_version(overlay):
    kustomization = (ROOT / "k8s" / overlay / "kustomization.yaml").read_text()
    assert f"newTag: {classpulse.__version__}" in kustomization


def test_the_manifest_states_the_locked_ray_version():
    (version,) = re.findall(r"^ray==(\S+)", LOCK_TEXT, re.MULTILINE)
    assert f"rayVersion: {version}\n" in (ROOT / "k8s/base/rayservice.yaml").read_text()
