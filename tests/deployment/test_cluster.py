"""The manifests' serveConfigV2 on a local three-node Ray cluster, with fault injection."""

import random
import time

import httpx
import pytest

from classpulse.schemas.settings import Settings
from tests.deployment.cluster import SECRETS, LocalCluster
from tests.deployment.faults import audit_intervals, kill_component, wait_for_results
from tests.deployment.manifests import require_programs
from tests.media import PERSON_COUNT, write_people_clip
from tests.service.harness import wait_until

SETTINGS = {"interval_seconds": 2, "input_size": 640, "cameras_per_actor": 1}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require_programs("kubectl")
    directory = tmp_path_factory.mktemp("cluster")
    write_people_clip(directory / "people.mp4")
    with LocalCluster(directory, media_dir=directory, **SETTINGS) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def gpu_application(cluster):
    return cluster.deploy_overlay("gpu")


@pytest.fixture(scope="module")
def service(cluster, gpu_application):
    cluster.deploy_overlay("cpu")
    cluster.add_camera("front", "filmed", "people.mp4")
    cluster.add_camera("demo", "demo", "simulated?students=12&seed=5")
    cluster.wait_for_covered_intervals("filmed")
    return cluster


def test_the_gpu_service_becomes_ready_with_no_gpu_so_an_upgrade_cannot_hang(gpu_application):
    assert {deployment["status"] for deployment in gpu_application["deployments"].values()} == {
        "HEALTHY"
    }
    assert gpu_application["deployments"]["Classifier"]["replicas"] == []


def test_cameras_produce_intervals_and_are_spread_over_the_workers(service):
    assert service.wait_for_covered_intervals("filmed")[0]["students"] == pytest.approx(
        PERSON_COUNT, abs=0.3
    )
    for actor in ("IngestActor", "BufferActor"):
        assert [len(node.find_processes(actor)) for node in service.nodes.values()] == [0, 1, 1]


def test_probes_need_no_token_and_the_ray_api_requires_one(service):
    def get_status_code(port, path):
        return httpx.get(
            f"http://127.0.0.1:{service.ports[port]}{path}", trust_env=False
        ).status_code

    config = service.spec["rayClusterConfig"]
    ports = {52365: "head", 8265: "dashboard", 8000: "serve"}
    for group in (config["headGroupSpec"], *config["workerGroupSpecs"]):
        for kind in ("livenessProbe", "readinessProbe"):
            probe = group["template"]["spec"]["containers"][0][kind]["httpGet"]
            assert get_status_code(ports[probe["port"]], probe["path"]) == 200
    assert get_status_code("dashboard", "/api/serve/applications/") == 401


def test_ray_state_in_redis_contains_neither_the_secret_key_nor_the_token(service):
    stored = b"".join(path.read_bytes() for path in service.directory.glob("ray/*/*"))
    assert b"ServeController" in stored
    assert not any(SECRETS[name].encode() in stored for name in ("secret_key", "token"))


def test_after_random_kills_results_resume_and_every_window_counts_once(service):
    rng = random.Random(5)
    components = ["relay", "aggregator", "buffer", "classifier replica", "redis"]
    for component in [*rng.sample(components, len(components)), "worker node"]:
        time.sleep(rng.uniform(0, 1))
        kill_component(service, component, rng)
        wait_for_results(service, time.time())
    now = time.time()
    wait_until(lambda: service.restart_dead_processes() or service.get_intervals("demo", now))
    histories = {room: service.get_intervals(room) for room in ("filmed", "demo")}
    faults, window_count = audit_intervals(
        histories, service.directory / "redis", Settings(**SETTINGS)
    )
    assert (faults, window_count > 40) == ([], True)
    histories["demo"][2]["coverage"] -= 0.5
    assert audit_intervals(histories, service.directory / "redis", Settings(**SETTINGS))[0]


def test_an_unschedulable_camera_reports_why_and_takes_the_next_free_slot(service):
    def list_pending_groups():
        groups = service.ray_api.get("/api/v0/placement_groups").json()["data"]["result"]["result"]
        return [group for group in groups if group["state"] == "PENDING"]

    wait_until(
        lambda: service.get_camera("front")["state"] == "streaming" and not list_pending_groups()
    )
    service.add_camera("third", "third", "simulated")
    wait_until(list_pending_groups)
    assert "waiting for a node" in wait_until(lambda: service.get_camera("third")["reason"])
    assert service.get_camera("demo")["reason"] is None
    service.http.delete("/v1/cameras/demo").raise_for_status()
    service.wait_for_covered_intervals("third")
    assert not list_pending_groups()
