"""The manifest's Ray cluster as local processes.

`LocalCluster` replaces KubeRay and the kubelet: it starts each node with its pod's environment,
and restarts the processes that have exited.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import yaml
from redis import Redis

from classpulse.cluster.local.ports import find_free_port
from classpulse.cluster.local.redis_server import PrivateRedis
from classpulse.schemas.settings import Settings
from classpulse.store import keys
from tests.deployment.manifests import build_ray_service_spec
from tests.service.harness import ApiClient, ProcessTree, wait_until

SECRETS = {
    "token": "t" * 32,
    "metrics_token": "m" * 32,
    "secret_key": "s" * 32,
    "auth_token": "a" * 32,
}


class LocalCluster(ApiClient):
    """Keyword arguments are settings."""

    def __init__(self, directory, worker_count=2, **settings):
        self.directory = directory
        self.spec = build_ray_service_spec("cpu")
        self._settings = settings
        self.redis = PrivateRedis(directory / "redis")
        self.ray_state = PrivateRedis(directory / "ray")
        self.node_names = ["head", *(f"worker-{index}" for index in range(worker_count))]
        self.nodes = {}
        self.ports = {
            name: find_free_port() for name in ("gcs", "dashboard", "serve", *self.node_names)
        }
        self.connect(self.ports["serve"], SECRETS["token"])
        self.ray_api = httpx.Client(
            base_url=f"http://127.0.0.1:{self.ports['dashboard']}",
            headers={"Authorization": f"Bearer {SECRETS['auth_token']}"},
            timeout=120,
            trust_env=False,
        )

    def __enter__(self):
        self._ray_directory = tempfile.mkdtemp(prefix="cp-", dir="/tmp")
        # This file stops Ray from querying cloud metadata addresses.
        (self.directory / "ray_bootstrap_config.yaml").write_text("{}")
        try:
            wait_until(self._has_all_nodes)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes.values():
            node.kill()
        for process in filter(None, (self.redis.process, self.ray_state.process)):
            process.kill()
            process.wait()
        shutil.rmtree(self._ray_directory, ignore_errors=True)

    def restart_dead_processes(self):
        self.redis.ensure_running()
        self.ray_state.ensure_running()
        with Redis.from_url(self.redis.url) as redis:  # the append-only file must keep every write
            redis.config_set("auto-aof-rewrite-percentage", 0)
            redis.set(keys.REWRITTEN, 1, ex=86400)
        for name in self.node_names:
            node = self.nodes.get(name)
            if node is None or node.process.poll() is not None:
                if node:
                    node.kill()
                self.nodes[name] = self._start_node(name)
            self.nodes[name].list_processes()

    def deploy_overlay(self, overlay):
        """Deploy the overlay's serveConfigV2 on a free port; return the application's status."""
        config = yaml.safe_load(build_ray_service_spec(overlay)["serveConfigV2"])
        config |= {
            "proxy_location": "HeadOnly",
            "http_options": {"host": "127.0.0.1", "port": self.ports["serve"]},
        }
        response = self.ray_api.put("/api/serve/applications/", json=config)
        assert response.is_success, response.text

        def get_running_application():
            self.restart_dead_processes()
            applications = self.ray_api.get("/api/serve/applications/").json()["applications"]
            application = applications["classpulse"]
            assert application["status"] != "DEPLOY_FAILED", application["message"]
            expected_args = config["applications"][0]["args"]
            is_running = application["status"] == "RUNNING"
            return (
                is_running
                and application["deployed_app_config"]["args"] == expected_args
                and application
            )

        return wait_until(get_running_application, 240)

    def find_processes(self, title):
        return [process for node in self.nodes.values() for process in node.find_processes(title)]

    def _has_all_nodes(self):
        self.restart_dead_processes()
        with suppress(httpx.HTTPError):
            response = self.ray_api.get("/api/v0/nodes", timeout=10).raise_for_status()
            nodes = response.json()["data"]["result"]["result"]
            return sum(node["state"] == "ALIVE" for node in nodes) == len(self.node_names)

    def _start_node(self, name):
        cluster, ports = self.spec["rayClusterConfig"], self.ports
        group = cluster["headGroupSpec"] if name == "head" else cluster["workerGroupSpecs"][0]
        (container,) = group["template"]["spec"]["containers"]
        store, state = urlsplit(self.redis.url), urlsplit(self.ray_state.url)
        secrets = SECRETS | {"redis_password": store.password}
        environment = {
            entry["name"]: entry.get("value") or secrets[entry["valueFrom"]["secretKeyRef"]["key"]]
            for entry in container["env"]
        }
        url = environment["CLASSPULSE_REDIS_URL"].replace("$(STORE_PASSWORD)", store.password)
        environment |= {
            "CLASSPULSE_REDIS_URL": url.replace("classpulse-redis:6379", f"127.0.0.1:{store.port}"),
            "CLASSPULSE_CACHE_DIR": str(Settings().cache_dir),
            "HOME": str(self.directory),
            "RAY_AUTH_MODE": cluster["authOptions"]["mode"],
            "RAY_AUTH_TOKEN": SECRETS["auth_token"],
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{find_free_port()}",
            "RAY_gcs_rpc_server_reconnect_timeout_s": "600",  # as KubeRay sets it
            **{f"CLASSPULSE_{key.upper()}": str(value) for key, value in self._settings.items()},
        }
        options = {
            "num-cpus": container["resources"]["requests"]["cpu"],
            **{key: value for key, value in group["rayStartParams"].items() if value != "true"},
            "dashboard-agent-listen-port": ports[name],
            "min-worker-port": 0,
            "max-worker-port": 0,
        }
        if name == "head":
            environment["RAY_REDIS_ADDRESS"] = f"127.0.0.1:{state.port}"
            # A new pod would not have this file.
            Path(self._ray_directory, "ray_current_cluster").unlink(missing_ok=True)
            options |= {
                "port": ports["gcs"],
                "dashboard-port": ports["dashboard"],
                "temp-dir": self._ray_directory,
                "ray-client-server-port": find_free_port(),
                "redis-password": state.password,
            }
            command = [Path(sys.executable).with_name("ray"), "start", "--head", "--block"]
            command += ["--disable-usage-stats", *(f"--{key}={options[key]}" for key in options)]
        else:
            options |= {"address": f"127.0.0.1:{ports['gcs']}", "temp-dir": self._ray_directory}
            command = [sys.executable, Path(__file__).with_name("worker.py"), json.dumps(options)]
        with (self.directory / f"{name}.log").open("a") as log:
            return ProcessTree(
                subprocess.Popen(
                    command,
                    env=os.environ | environment,
                    cwd=self.directory,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            )
