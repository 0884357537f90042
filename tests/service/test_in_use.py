"""One running service, used through the CLI and Prometheus."""

import json
import re
import subprocess
import time
from datetime import UTC, datetime, timedelta

import httpx
import pytest
import yaml

from classpulse.cluster.local.ports import find_free_port
from tests.commands import run_command
from tests.deployment.manifests import ROOT, read_alert_rules, require_programs
from tests.examples import select_examples
from tests.service.harness import ServiceProcess, wait_until


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    options = {"interval_seconds": 2, "metrics_token": "scrape", "switch_on": '["gestures"]'}
    with ServiceProcess(
        tmp_path_factory.mktemp("in-use"), "--source", "simulated", **options
    ) as service:
        service.wait_for_covered_intervals("simulated")
        yield service


def run_service_command(service, *arguments, exit_code=0):
    return run_command(*arguments, "--data-dir", service.data_directory, exit_code=exit_code)


def test_token_commands_give_and_revoke_access(service):
    token = run_service_command(service, "tokens", "add", "parent", "--room", "simulated").strip()
    headers = {"Authorization": f"Bearer {token}"}
    assert service.http.get("/v1/me", headers=headers).json()["rooms"] == ["simulated"]
    run_service_command(service, "tokens", "revoke", "parent")
    assert service.http.get("/v1/me", headers=headers).status_code == 401


def test_skeleton_stream_shows_the_simulated_people(service):
    def count_people():
        stream = service.http.get("/v1/skeletons/source", params={"seconds": 2}).text
        events = re.findall(r"^data: (.*)", stream, re.MULTILINE)
        return len(json.loads(events[-1])["joints"]) if events else 0

    assert 20 <= wait_until(count_people) <= 25


def test_camera_import_reports_each_invalid_row_and_adds_the_rest(service, tmp_path):
    rows = "Name;Room;URL;Password\none;1a;simulated\ntwo;;simulated\none;1a;simulated\nfour;1a;ftp://x;hunter2\n"
    (tmp_path / "cameras.csv").write_text(rows)
    summary = json.loads(
        run_service_command(
            service, "cameras", "import", tmp_path / "cameras.csv", "--json", exit_code=1
        )
    )
    assert summary["added"] == ["one"] and "hunter2" not in str(summary)
    assert [re.search(r"line (\d)", error)[1] for error in summary["errors"]] == ["3", "4", "5"]
    assert "one" in run_service_command(service, "cameras", "list")
    run_service_command(service, "cameras", "remove", "one")
    assert "no camera with this id" in run_service_command(
        service, "cameras", "remove", "one", exit_code=1
    )


def test_watch_rooms_and_export_commands_read_the_service(service):
    events = run_service_command(service, "watch", "simulated", "--count", 2, "--json").splitlines()
    assert [20 <= json.loads(line)["now"]["students"] <= 25 for line in events] == [True, True]
    assert "(simulated): raising hand" in run_service_command(service, "rooms")
    # The first intervals are uncovered for as long as the classifier takes to start.
    covered_start = service.wait_for_covered_intervals("simulated", count=4)[1]["start"]
    steps = json.loads(run_service_command(service, "export", "simulated", "--step", 4, "--json"))
    step = next(step for step in steps if step["start"] <= covered_start < step["end"])
    assert step["end"] - step["start"] == 4 and "waving" in step["gestures"]["started"]
    unreachable = run_service_command(
        service, "rooms", "--url", f"http://127.0.0.1:{find_free_port()}", exit_code=1
    )
    assert "No answer" in unreachable


def test_timetable_pauses_analysis_until_a_lesson_starts(service, tmp_path):
    def get_analysed_count():
        return service.get_camera("timed")["frames"]["analysed"]

    (tmp_path / "plan.csv").write_text(
        f"day,start,end\n{datetime.now(UTC) + timedelta(2):%F},9:00,9:45"
    )
    run_service_command(service, "timetable", "2b", tmp_path / "plan.csv", "--timezone", "UTC")
    service.add_camera("timed", "2b", "simulated?students=6")
    service.wait_for_covered_intervals("simulated", start=time.time() - 6)
    assert get_analysed_count() == 0
    service.http.post("/v1/rooms/2b/lessons")
    wait_until(get_analysed_count)
    service.http.delete("/v1/cameras/timed")


def test_every_grafana_query_returns_data_from_prometheus(service, tmp_path):
    require_programs("prometheus")
    config = yaml.safe_load(
        (ROOT / "compose/prometheus.yaml").read_text().replace("/tmp", str(tmp_path))
    )
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [f"127.0.0.1:{service.port}"]
    for name, text in (
        ("config", yaml.dump(config)),
        ("token", "scrape"),
        ("rules.yaml", read_alert_rules()),
    ):
        (tmp_path / name).write_text(text)
    pending_queries = {
        target["expr"].replace("$room", ".+").replace("$__rate_interval", "30s")
        for path in ROOT.glob("k8s/monitoring/dashboards/*.json")
        for panel in json.loads(path.read_text())["panels"]
        for target in panel["targets"]
    }
    assert len(pending_queries) > 15
    address = f"127.0.0.1:{find_free_port()}"
    flags = ["--config.file=config", "--storage.tsdb.path=data", f"--web.listen-address={address}"]

    def has_data_for_all_queries():
        for query in list(pending_queries):
            try:
                response = httpx.get(
                    f"http://{address}/api/v1/query", params={"query": query}, trust_env=False
                )
            except httpx.TransportError:
                return False
            assert response.status_code in (200, 503), response.text
            if response.is_success and any(
                series["value"][1] != "NaN" for series in response.json()["data"]["result"]
            ):
                pending_queries.remove(query)
        return not pending_queries

    # A large class, so that every interval contains an instance.
    service.add_camera("full", "3a", "simulated?students=60&seed=3")
    with subprocess.Popen(
        ["prometheus", *flags], cwd=tmp_path, stderr=subprocess.DEVNULL
    ) as server:
        try:
            wait_until(has_data_for_all_queries, 120)
        finally:
            server.kill()
            print("No data for:", pending_queries)
            service.http.delete("/v1/cameras/full")


@pytest.mark.parametrize("example", select_examples("service"), ids=lambda example: example.id)
def test_service_example_runs(example, service, tmp_path):
    service.http.post(
        "/v1/cameras", json={"id": "docs", "room": "7b", "url": "simulated?students=6"}
    )
    service.wait_for_covered_intervals("7b")
    example.run(tmp_path, port=service.port, data_directory=service.data_directory)
