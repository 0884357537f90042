import shutil
import subprocess
from pathlib import Path

import yaml

from tests.deployment.manifests import ROOT, read_alert_rules, require_programs

CASES_PATH = Path(__file__).with_name("alert_cases.yaml")


def test_each_alert_fires_after_its_duration_and_not_before(tmp_path):
    require_programs("promtool")
    (tmp_path / "rules.yaml").write_text(read_alert_rules())
    result = subprocess.run(
        ["promtool", "test", "rules", shutil.copy(CASES_PATH, tmp_path)],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    for rule in yaml.safe_load(read_alert_rules())["groups"][0]["rules"]:
        assert f'alertname="{rule["alert"]}"' in CASES_PATH.read_text()


def test_compose_mounts_files_that_exist_and_opens_ports_on_loopback_only():
    for service in yaml.safe_load((ROOT / "compose.yaml").read_text())["services"].values():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        sources = [mount.partition(":")[0] for mount in service["volumes"]]
        assert all((ROOT / source).exists() for source in sources if source.startswith("."))
