"""Stands in for the kubelet of one node: it runs each Pod's command as a process.

    python kubelet.py FOLDER HIDDEN

FOLDER is the control plane's. Each process is the first of its own PID namespace, as in a
container, with its Secrets in place and without the folder HIDDEN. Only IMAGE can be "pulled", and
a memory limit in Mi is enforced by looking at the processes.
"""

import base64
import contextlib
import json
import os
import shlex
import signal
import ssl
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

IMAGE = "rung-worker:test"
PORT = 6443
ADMIN_TOKEN = "administrator-of-the-test-cluster"
NODE = "node"


class Api:
    def __init__(self, folder):
        context = ssl.create_default_context(cafile=folder / "apiserver.crt")
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )

    def __call__(self, method, path, body=None):
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        request = urllib.request.Request(
            f"https://127.0.0.1:{PORT}/api/v1/{path}",
            data=body and json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {ADMIN_TOKEN}", "Content-Type": kind},
            method=method,
        )
        with self._opener.open(request) as response:
            return json.load(response)


def family_of(pid):
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += listing.read_text().split()
    return [pid, *(each for child in children for each in family_of(int(child)))]


def resident_bytes(pid):
    with contextlib.suppress(OSError):
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 0


class Pod:
    def __init__(self, api, pod, folder, hidden):
        self._api, self._spec, self._hidden = api, pod["spec"], hidden
        self._space = f"namespaces/{pod['metadata']['namespace']}"
        self._path = f"{self._space}/pods/{pod['metadata']['name']}"
        self._folder = folder / pod["metadata"]["name"]
        self._container = self._spec["containers"][0]
        self._process = self._kill_at = None
        self._out_of_memory = False
        if self._container["image"] == IMAGE:
            self._start()
            self._report("Running", running={})
        else:
            message = f'Back-off pulling image "{self._container["image"]}"'
            self._report("Pending", waiting={"reason": "ImagePullBackOff", "message": message})

    def _start(self):
        self._folder.mkdir()
        steps = [["mount", "-t", "tmpfs", "none", place] for place in (self._hidden, "/run")]
        volumes = {volume["name"]: volume for volume in self._spec["volumes"]}
        for mount in self._container["volumeMounts"]:
            if secret := volumes[mount["name"]].get("secret"):
                data = self._api("GET", f"{self._space}/secrets/{secret['secretName']}")["data"]
                for name, text in data.items():
                    (self._folder / name).write_bytes(base64.b64decode(text))
                    steps.append(
                        ["install", "-D", self._folder / name, f"{mount['mountPath']}/{name}"]
                    )
        steps.append(["exec", *self._container["command"]])
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        variables = {
            entry["name"]: entry.get("value", "") for entry in self._container.get("env", [])
        }
        with open(self._folder / "log", "w") as log:
            self._process = subprocess.Popen(
                ["unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c", script],
                env={**os.environ, "TMPDIR": str(self._folder), **variables},
                cwd="/",
                stdout=log,
                stderr=log,
            )

    def _report(self, phase, **state):
        names = {key: self._container[key] for key in ("name", "image")}
        status = {**names, "imageID": "", "ready": False, "restartCount": 0, "state": state}
        self._api(
            "PATCH",
            f"{self._path}/status",
            {"status": {"phase": phase, "containerStatuses": [status]}},
        )

    def look_after(self, metadata):
        if self._process and self._process.poll() is None:
            self._enforce_limits(metadata)
        elif self._process:
            self._report_end()
        elif "deletionTimestamp" in metadata:
            if self._container["image"] != IMAGE:
                self._api("PATCH", f"{self._path}/status", {"status": {"phase": "Failed"}})
            self._api("DELETE", self._path, {"gracePeriodSeconds": 0})

    def _enforce_limits(self, metadata):
        if "deletionTimestamp" in metadata and self._kill_at is None:
            self._kill_at = time.monotonic() + metadata["deletionGracePeriodSeconds"]
            # A node that is short of memory gives no warning.
            is_abrupt = "abrupt" in metadata.get("annotations", {})
            self._signal(signal.SIGKILL if is_abrupt else signal.SIGTERM)
        if limit := self._container["resources"].get("limits", {}).get("memory"):
            used = sum(map(resident_bytes, family_of(self._process.pid)))
            self._out_of_memory |= used > int(limit.removesuffix("Mi")) << 20
        if self._out_of_memory or (self._kill_at and time.monotonic() > self._kill_at):
            self._process.kill()

    def _signal(self, number):
        with contextlib.suppress(IndexError, ProcessLookupError):
            os.kill(family_of(self._process.pid)[1], number)

    def _report_end(self):
        status, self._process = self._process.returncode, None
        end = {"exitCode": 128 - status if status < 0 else status, "reason": "Completed"}
        if status != 0:
            end["reason"] = "OOMKilled" if self._out_of_memory else "Error"
        if status != 0 and self._container["terminationMessagePolicy"] == "FallbackToLogsOnError":
            end["message"] = (self._folder / "log").read_text()[-2048:]
        self._report("Failed" if status else "Succeeded", terminated=end)


def main(folder, hidden):
    api = Api(folder)
    room = {"cpu": "8", "memory": "64Gi", "pods": "110"}
    api("POST", "nodes", {"metadata": {"name": NODE}, "status": {"capacity": room}})
    api("PATCH", f"nodes/{NODE}", {"spec": {"taints": None}})
    pods = {}
    while True:
        for pod in api("GET", f"pods?fieldSelector=spec.nodeName={NODE}")["items"]:
            metadata = pod["metadata"]
            try:
                if metadata["uid"] not in pods:
                    pods[metadata["uid"]] = Pod(api, pod, folder, hidden)
                pods[metadata["uid"]].look_after(metadata)
            except urllib.error.HTTPError as error:
                if error.code != 404:  # It, or its Secret, has just been deleted.
                    raise
        time.sleep(0.2)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
