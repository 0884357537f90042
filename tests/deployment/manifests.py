"""Helpers that read the deployment manifests."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]


def require_programs(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"{missing[0]} is not on PATH")


def read_alert_rules():
    """Return the rules file that compose.yaml extracts from the PrometheusRule."""
    return subprocess.check_output(
        ["sed", "1,/^spec:/d", ROOT / "k8s/monitoring/alerts.yaml"], text=True
    )


def build_overlay(overlay):
    return list(
        yaml.safe_load_all(
            subprocess.check_output(["kubectl", "kustomize", ROOT / "k8s" / overlay])
        )
    )


def build_ray_service_spec(overlay):
    return next(
        resource for resource in build_overlay(overlay) if resource["kind"] == "RayService"
    )["spec"]
