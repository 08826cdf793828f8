"""A real etcd, API server, controller manager and scheduler, on a host that has only loopback."""

import json
import os
import sys
from pathlib import Path

from cluster.network import Host
from harness import ROOT, wait_until
from installing import from_environment_script
from kubernetes.kubelet import ADMIN_TOKEN, NODE, PORT

HERE = Path(__file__).parent
MANIFEST = ROOT / "packaging/kubernetes/scheduler.yaml"
ACCOUNT = "rung-scheduler"


class ControlPlane:
    """Pods do not see the folder `hidden`. On `host`, kubectl has the manifest's permissions."""

    def __init__(self, folder, hidden):
        self._folder, self._hidden = folder, hidden
        self._admin = folder / "admin.json"
        programs = Path(from_environment_script("environment_for", HERE / "environment.yml"), "bin")
        self.host = Host("control", folder)
        links = json.loads(self.host.run("ip", "-json", "link", "show", "up").stdout)
        assert [link["ifname"] for link in links] == ["lo"]
        self.host.know_only({"localhost": "127.0.0.1", self.host.name: "127.0.0.1"})
        variables = self.host.environment
        for name in [name for name in variables if name.startswith("KUBERNETES_")]:
            del variables[name]
        variables["PATH"] = f"{programs}{os.pathsep}{variables['PATH']}"
        variables.update(KUBECONFIG=str(folder / "user.json"), KUBECACHEDIR=str(folder / "cache"))

    def start(self):
        folder, key = self._folder, self._folder / "accounts.key"
        (folder / "tokens.csv").write_text(f"{ADMIN_TOKEN},admin,admin,system:masters\n")
        self._write_config(self._admin, ADMIN_TOKEN, "default")
        self.host.run("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key)
        self._start("etcd", f"--data-dir={folder / 'etcd'}")
        self._start(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--cert-dir={folder}",
            "--bind-address=127.0.0.1",
            f"--secure-port={PORT}",
            "--advertise-address=192.0.2.1",  # It insists on one, and nothing is ever sent there.
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--token-auth-file={folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=rung-test",
        )
        wait_until(lambda: (folder / "apiserver.key").exists(), timeout=200)
        wait_until(lambda: self.kubectl("get", "--raw=/readyz", status=None) == "ok", timeout=200)
        shared = [f"--kubeconfig={self._admin}", "--leader-elect=false", "--secure-port=0"]
        controllers = "job,serviceaccount,garbagecollector,resourcequota"
        self._start("kube-controller-manager", *shared, f"--controllers={controllers}")
        self._start("kube-scheduler", *shared)
        self.host.start(
            sys.executable, HERE / "kubelet.py", folder, self._hidden, log=folder / "kubelet.log"
        )
        wait_until(lambda: NODE in self.kubectl("get", "nodes"))

    def _start(self, program, *arguments):
        self.host.start(program, *arguments, log=self._folder / f"{program}.log")

    def _write_config(self, path, token, namespace):
        cluster = {
            "server": f"https://127.0.0.1:{PORT}",
            "certificate-authority": str(self.certificate),
        }
        context = {"cluster": "test", "user": "test", "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        }
        path.write_text(json.dumps(config))

    @property
    def certificate(self):
        return self._folder / "apiserver.crt"

    def kubectl(self, *words, status=0):
        """As the cluster's administrator."""
        return self.host.run("kubectl", f"--kubeconfig={self._admin}", *words, status=status).stdout

    def use_new_namespace(self, name):
        """Applies the manifest there. Its own Job never gets a volume, and so never runs."""
        self.kubectl("create", "namespace", name)
        self._write_config(self._admin, ADMIN_TOKEN, name)
        self.kubectl("apply", f"--filename={MANIFEST}")
        self.token = self.kubectl("create", "token", ACCOUNT)
        self._write_config(self._folder / "user.json", self.token, name)

    def objects(self, kinds="jobs,pods,secrets"):
        """Those that rung has made."""
        words = ["get", kinds, "--selector=app.kubernetes.io/managed-by=rung", "--output=json"]
        return json.loads(self.kubectl(*words))["items"]

    def evict(self, pod):
        metadata = {key: pod["metadata"][key] for key in ("name", "namespace")}
        eviction = self._folder / "eviction.json"
        eviction.write_text(
            json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata})
        )
        path = "/api/v1/namespaces/{namespace}/pods/{name}/eviction".format(**metadata)
        self.kubectl("create", f"--raw={path}", f"--filename={eviction}")

    def close(self):
        self.host.close()
