"""A real control plane on loopback with the Helm chart installed, and no kubelet.

The chart's containers run as plain processes, each with a token of the chart's own account.
"""

import base64
import http.client
import json
import secrets
import ssl
from pathlib import Path
from typing import Any, Dict, List, Optional, Tuple

from rig import Failure, Json, Process, wait_until
from servers import Servers, free_port

CHART = Path(__file__).resolve().parents[1] / "packaging" / "helm" / "fairslice"
HOME = "fairslice"
PACKAGES = ["kubernetes-server", "kubernetes-client", "etcd", "kubernetes-helm"]


def pod(name: str, notes: Optional[Dict[str, str]] = None, limits: Optional[Dict[str, str]] = None,
        command: Optional[List[str]] = None) -> Json:
    return {"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "annotations": notes or {}},
            "spec": {"restartPolicy": "Never", "terminationGracePeriodSeconds": 0, "containers": [
                {"name": "main", "image": "none", "command": command or ["true"],
                 "resources": {"limits": limits or {}}}]}}


class Kubernetes(Servers):
    def __init__(self, prefix: Path, tools: Path) -> None:
        super().__init__(prefix)
        self.env["PATH"] += f":{tools}/bin"
        self.port, self.webhook_port, self.extender_port = free_port(), free_port(), free_port()
        self.server = f"https://127.0.0.1:{self.port}"
        self.ca = self.folder / "api.crt"
        self._admin = secrets.token_hex(16)

    def request(self, method: str, path: str, body: Optional[Json] = None) -> Tuple[int, Any]:
        link = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60,
                                           context=ssl.create_default_context(cafile=str(self.ca)))
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            link.request(method, path, json.dumps(body) if body else None,
                         {"Authorization": f"Bearer {self._admin}", "Content-Type": kind})
            reply = link.getresponse()
            text = reply.read()
            return reply.status, json.loads(text) if text.startswith(b"{") else text
        finally:
            link.close()

    def api(self, method: str, path: str, body: Optional[Json] = None) -> Json:
        status, reply = self.request(method, path if "/api" in path else f"/api/v1/{path}", body)
        if status >= 300:
            raise Failure(f"{method} {path}: {status} {reply}")
        result: Json = reply
        return result

    def start_api_server(self) -> None:
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "api.key",
                 "-out", self.ca, "-subj", "/CN=api", "-addext", "subjectAltName=IP:127.0.0.1")
        (self.folder / "tokens.csv").write_text(f"{self._admin},admin,1,system:masters\n")
        self.start(["etcd", "--data-dir=etcd", f"--listen-client-urls={etcd}",
                    f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peer}",
                    f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}"])
        server = self.start([
            "kube-apiserver", f"--etcd-servers={etcd}", "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}", "--tls-cert-file=api.crt",
            "--tls-private-key-file=api.key",
            "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
            f"--service-account-issuer={self.server}", "--service-account-key-file=api.key",
            "--service-account-signing-key-file=api.key", "--service-cluster-ip-range=10.96.0.0/24",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition"])

        def is_ready() -> bool:
            server.require_running()
            try:
                return self.request("GET", "/readyz")[0] == 200
            except OSError:
                return False

        wait_until(is_ready, "the API server", 120)

    def _kubeconfig(self, name: str, token: str) -> Path:
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "it",
            "clusters": [{"name": "it", "cluster": {"server": self.server,
                                                    "certificate-authority": str(self.ca)}}],
            "users": [{"name": "it", "user": {"token": token}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}]}))
        return path

    def install(self) -> None:
        self.run("helm", "install", HOME, CHART, "--namespace", HOME, "--create-namespace",
                 "--kubeconfig", self._kubeconfig("admin", self._admin), "--set",
                 "image=fairslice,schedulerImage=kube-scheduler,runtimeClassName=,"
                 f"webhookUrl=https://127.0.0.1:{self.webhook_port}")
        for name, text in self.api("GET", f"namespaces/{HOME}/secrets/{HOME}-tls")["data"].items():
            (self.folder / name).write_bytes(base64.b64decode(text))
        for name, text in self.api("GET", f"namespaces/{HOME}/configmaps/{HOME}")["data"].items():
            (self.folder / name).write_text(text)

    def token(self, part: str) -> str:
        path = f"namespaces/{HOME}/serviceaccounts/{HOME}-{part}/token"
        return str(self.api("POST", path, {"spec": {}})["status"]["token"])

    def _access(self, part: str) -> List[str]:
        path = self.folder / f"{part}.token"
        if not path.exists():
            path.write_text(self.token(part))
        return [f"--server={self.server}", f"--ca-file={self.ca}", f"--token-file={path}"]

    def start_controller(self) -> Process:
        return self.serve(["kubernetes", *self._access("controller"), "--tls-cert=tls.crt",
                           "--tls-key=tls.key", f"--webhook=127.0.0.1:{self.webhook_port}",
                           f"--extender=127.0.0.1:{self.extender_port}", "--tenants=tenants.csv"])

    def start_scheduler(self, is_stock: bool = False) -> Process:
        config = (self.folder / "scheduler.yaml").read_text()
        if is_stock:
            config = config.partition("profiles:")[0]
        kubeconfig = self._kubeconfig("scheduler", self.token("controller"))
        path = self.folder / f"scheduler-{is_stock}.yaml"
        path.write_text(config.replace("8880", str(self.extender_port))
                        + f"clientConnection: {{kubeconfig: {kubeconfig}}}\n")
        return self.start(["kube-scheduler", f"--config={path}", "--secure-port=0"])

    def add_node(self, name: str, gpus: str) -> None:
        self.api("POST", "nodes", {"metadata": {"name": name}, "status": {
            "capacity": {"cpu": "64", "memory": "256Gi", "pods": "500"},
            "conditions": [{"type": "Ready", "status": "True"}]}})
        self.start_daemon(name, gpus, (self.folder / "node.conf").read_text())
        self.serve(["kubernetes", *self._access("node"), f"--node={name}",
                    f"--host-dir={self.folder}/{name}-host"],
                   {"FAIRSLICE_SOCKET": str(self.socket(name))})
        wait_until(lambda: self.gpus(name), f"the GPUs of {name}")

    def gpus(self, node: str) -> List[Json]:
        notes = self.api("GET", f"nodes/{node}")["metadata"].get("annotations", {})
        return list(json.loads(notes.get("fairslice/inventory", "[]")))

    def pods(self, namespace: str) -> List[Json]:
        return list(self.api("GET", f"namespaces/{namespace}/pods")["items"])

    def bound(self, namespace: str) -> List[Json]:
        return [one for one in self.pods(namespace) if "nodeName" in one["spec"]]

    def clear(self, namespace: str) -> None:
        self.api("DELETE", f"namespaces/{namespace}/pods?gracePeriodSeconds=0")
