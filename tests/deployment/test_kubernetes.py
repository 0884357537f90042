"""Every overlay, applied to a real kube-apiserver and etcd. No operator or pod runs."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from classpulse.cluster.local.ports import find_free_port
from tests.deployment.manifests import ROOT, build_overlay, require_programs
from tests.service.harness import wait_until

CRD_DIRECTORY = Path(os.environ.get("KUBERAY_CRDS", ROOT.parent / "shared" / "kuberay-crds"))


def build_permissive_crd(kind):
    """Return a CRD that accepts any fields, as a stub for one of the Prometheus operator's."""
    name = f"{kind.lower()}s"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{name}.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": name},
            "versions": [
                {
                    "name": "v1",
                    "served": True,
                    "storage": True,
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    require_programs("kube-apiserver", "etcd", "kubectl")
    if not CRD_DIRECTORY.is_dir():
        pytest.skip("set KUBERAY_CRDS to a directory of KubeRay's CRDs")
    directory, port = tmp_path_factory.mktemp("kube"), find_free_port()
    etcd, peer = (f"http://127.0.0.1:{find_free_port()}" for _ in range(2))
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    (directory / "key").write_bytes(key)
    (directory / "tokens").write_text("admin,admin,1,system:masters\n")
    servers = [
        f"etcd --data-dir etcd --listen-client-urls {etcd} --advertise-client-urls {etcd} "
        f"--listen-peer-urls {peer}",
        f"kube-apiserver --etcd-servers {etcd} --bind-address 127.0.0.1 --secure-port {port} "
        "--advertise-address 127.0.0.1 --endpoint-reconciler-type none --cert-dir certs "
        "--token-auth-file tokens --authorization-mode RBAC "
        "--service-cluster-ip-range 10.0.0.0/24 --service-account-key-file key "
        "--service-account-signing-key-file key --service-account-issuer https://127.0.0.1",
    ]

    def run_kubectl(*arguments, manifest=None, check=True):
        connection_options = [
            f"--server=https://127.0.0.1:{port}",
            "--token=admin",
            "--insecure-skip-tls-verify",
        ]
        command = [
            "kubectl",
            *connection_options,
            f"--cache-dir={directory}/cache",
            "-n",
            "classpulse",
            *arguments,
        ]
        environment = {"PATH": os.environ["PATH"], "HOME": str(directory)}
        result = subprocess.run(
            command,
            input=manifest and json.dumps(manifest),
            env=environment,
            capture_output=True,
            text=True,
        )
        assert not (check and result.returncode), result.stderr
        return result

    with ExitStack() as stack:
        for server in servers:
            log = stack.enter_context((directory / f"{server.split()[0]}.log").open("w"))
            process = subprocess.Popen(
                server.split(),
                cwd=directory,
                stdout=log,
                stderr=log,
                env={"PATH": os.environ["PATH"]},
            )
            stack.callback(stack.enter_context(process).kill)
        wait_until(lambda: not run_kubectl("get", "--raw", "/readyz", check=False).returncode)
        run_kubectl("apply", "--server-side", "-f", CRD_DIRECTORY)
        wait_until(lambda: not run_kubectl("get", "rayservices", check=False).returncode)
        yield SimpleNamespace(run=run_kubectl, port=port, directory=directory)


@pytest.fixture(autouse=True)
def no_finished_job(kube):
    """Delete the previous test's Job: no TTL controller runs here."""
    kube.run("delete", "jobs", "--all", "--namespace", "classpulse", "--wait=false")


@pytest.mark.parametrize("overlay", ["cpu", "gpu"])
def test_an_overlay_applies_and_its_pods_pass_the_restricted_standard(kube, overlay):
    assert kube.run("apply", "-k", ROOT / "k8s" / overlay, "--validate=strict").stderr == ""
    cluster = json.loads(kube.run("get", "rayservice/classpulse", "-o", "json").stdout)["spec"][
        "rayClusterConfig"
    ]
    assert "externalStorageNamespace" not in cluster["gcsFaultToleranceOptions"]
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        spec = group["template"]["spec"] | {"serviceAccountName": "classpulse-make-secrets"}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec}
        assert kube.run("create", "--dry-run=server", "-f", "-", manifest=pod).stderr == ""
        (container,) = spec["containers"]
        assert {"livenessProbe", "readinessProbe", "resources"} <= container.keys()
        assert "serve" in {port["name"] for port in container["ports"]}
        if "nvidia.com/gpu" in container["resources"]["limits"]:
            assert group["minReplicas"] == 0 == group.get("replicas", 0)


def test_the_server_rejects_an_unknown_field(kube):
    service = next(
        resource for resource in build_overlay("cpu") if resource["kind"] == "RayService"
    )
    service["spec"]["rayClusterConfig"]["authOption"] = {}
    assert (
        "unknown field"
        in kube.run("apply", "--dry-run=server", "-f", "-", manifest=service, check=False).stderr
    )


def test_the_job_creates_every_referenced_secret_exactly_once(kube):
    kube.run("apply", "-k", ROOT / "k8s/cpu")
    (kube.directory / "token").write_text(
        kube.run("create", "token", "classpulse-make-secrets").stdout.strip()
    )
    (kube.directory / "namespace").write_text("classpulse")
    shutil.copy(kube.directory / "certs/apiserver.crt", kube.directory / "ca.crt")
    address = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(kube.port)}
    secret_data = []
    for _ in range(2):
        subprocess.run(
            [sys.executable, ROOT / "k8s/base/make_secrets.py", kube.directory],
            env=address,
            check=True,
        )
        secret_data.append(
            json.loads(kube.run("get", "secret/classpulse", "-o", "json").stdout)["data"]
        )
    assert secret_data[0] == secret_data[1]
    text = json.dumps(build_overlay("gpu") + build_overlay("monitoring"))
    referenced_keys = set(re.findall(r'"key": "(\w+)", "name": "classpulse"', text))
    assert referenced_keys | {"auth_token"} == secret_data[0].keys()


def test_the_monitoring_overlay_applies(kube):
    kube.run("apply", "-k", ROOT / "k8s/cpu")
    for kind in ("PodMonitor", "PrometheusRule"):
        kube.run("apply", "-f", "-", manifest=build_permissive_crd(kind))
    wait_until(
        lambda: not kube.run("apply", "-k", ROOT / "k8s/monitoring", check=False).returncode, 30
    )
    dashboards = json.loads(kube.run("get", "configmap/classpulse-dashboards", "-o", "json").stdout)
    assert dashboards["data"].keys() == {"rooms.json", "operations.json"}
