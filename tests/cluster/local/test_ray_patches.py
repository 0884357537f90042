"""Fails when a Ray upgrade moves or bypasses a patched name. No test here starts a cluster."""

import ast
import os
import sys
from pathlib import Path

import pytest
from ray._private import ray_constants, services
from ray._private.node import Node

from classpulse.cluster.local.ray_patches import patch_ray_startup
from classpulse.schemas.errors import ClasspulseError


def find_functions_using(name):
    """Return `module.function` for each function in `ray._private` that refers to `name`."""
    functions = set()
    for path in Path(services.__file__).parent.glob("*.py"):
        if name not in (source := path.read_text()):
            continue
        for function in ast.walk(ast.parse(source)):
            if isinstance(function, ast.FunctionDef) and any(
                name == getattr(node, field, None)
                for node in ast.walk(function)
                for field in ("attr", "id", "value")
            ):
                functions.add(f"{path.stem}.{function.name}")
    return functions


def test_api_server_process_is_reachable_only_through_the_patched_method():
    assert find_functions_using("dashboard.py") == {"services.start_api_server"}
    assert find_functions_using("start_api_server") == {
        "node.start_head_processes",  # calls the patched method
        "node.start_api_server",  # the patched method, which calls the function in `services`
    }


def test_patches_skip_the_api_server_and_start_processes_in_a_new_session():
    originals = (Node.start_api_server, services.ConsolePopen)
    command = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with patch_ray_startup():
        # The original method would raise AttributeError on this `self`.
        Node.start_api_server(None, include_dashboard=False, raise_on_failure=False)
        process_info = services.start_ray_process(
            command, ray_constants.PROCESS_TYPE_GCS_SERVER, fate_share=False, pipe_stdin=True
        )
        with process_info.process as process:
            assert os.getsid(process.pid) == process.pid
    assert (Node.start_api_server, services.ConsolePopen) == originals


@pytest.mark.parametrize(
    ("owner", "name"), [(Node, "start_api_server"), (services, "ConsolePopen")]
)
def test_missing_target_raises_before_ray_starts(monkeypatch, owner, name):
    monkeypatch.delattr(owner, name)
    with pytest.raises(ClasspulseError, match=f"has no .*{name}"), patch_ray_startup():
        pytest.fail("the block must not run")


def test_uncalled_targets_raise():
    expected = r"did not call .*start_api_server or .*ConsolePopen"
    with pytest.raises(ClasspulseError, match=expected), patch_ray_startup():
        pass
