"""Hosts on a private switch. Each is a set of namespaces that lasts as long as its processes do."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

HEAD_IP = "10.77.0.1"


class Host:
    def __init__(self, name, folder):
        self.name = name
        self.environment = {**os.environ, "XDG_STATE_HOME": str(folder / f"{name}-state")}
        self._folder = folder
        self._started = []
        self._keeper = subprocess.Popen(
            ["unshare", "--net", "--uts", "--mount", "sh", "-c", "echo ready; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._keeper.stdout.readline(), "cannot make namespaces; that needs root"
        self.pid = self._keeper.pid
        self._namespace = os.readlink(f"/proc/{self.pid}/ns/net")
        self.run("hostname", name)
        self.run("ip", "link", "set", "lo", "up")

    def _inside(self, words, cwd):
        entry = ["nsenter", f"--target={self.pid}", "--net", "--uts", "--mount"]
        return [*entry, "env", f"--chdir={cwd}", *map(str, words)]

    def run(self, *words, status=0, cwd="/"):
        command = self._inside(words, cwd)
        done = subprocess.run(
            command, env=self.environment, capture_output=True, text=True, timeout=240
        )
        assert status in (None, done.returncode), f"{words}: {done.returncode}\n{done.stderr}"
        return done

    def start(self, *words, log, cwd="/"):
        with open(log, "a") as file:
            command = self._inside(words, cwd)
            process = subprocess.Popen(command, env=self.environment, stdout=file, stderr=file)
        self._started.append(process)
        return process

    def know_only(self, addresses):
        """Gives it these names of hosts. No name server is ever asked."""
        files = {
            "hosts": "".join(f"{ip} {name}\n" for name, ip in addresses.items()),
            "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
        }
        for name, text in files.items():
            source = self._folder / f"{self.name}-{name}"
            source.write_text(text)
            self.run("mount", "--bind", source, f"/etc/{name}")

    def processes(self):
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(folder / "ns/net") == self._namespace:
                    found.append(int(folder.name))
        return [pid for pid in found if pid != self.pid]

    def kill_everything(self):
        while pids := self.processes():
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        for process in self._started:
            process.wait()

    def close(self):
        self.kill_everything()
        self._keeper.communicate()


class Network:
    """head, node1 and node2, which share the file system and reach nothing but each other."""

    def __init__(self, folder):
        with contextlib.ExitStack() as hosts:
            self._switch, self.head, self.node1, self.node2 = (
                hosts.enter_context(contextlib.closing(Host(name, folder)))
                for name in ("switch", "head", "node1", "node2")
            )
            self._switch.run("ip", "link", "add", "bridge0", "up", "type", "bridge")
            for number, host in enumerate((self.head, self.node1, self.node2), start=1):
                self._plug_in(host, f"10.77.0.{number}")
            self.close = hosts.pop_all().close

    def _plug_in(self, host, ip):
        pair = ["type", "veth", "peer", "name", "wire0", "netns", host.pid]
        self._switch.run("ip", "link", "add", host.name, "up", "master", "bridge0", *pair)
        host.run("ip", "address", "add", f"{ip}/24", "dev", "wire0")
        host.run("ip", "link", "set", "wire0", "up")
        # As on Debian, a node's own name leads to loopback.
        own_name = {} if host is self.head else {host.name: "127.0.1.1"}
        host.know_only({"localhost": "127.0.0.1", "head": HEAD_IP, **own_name})

    def cut_off(self, host):
        """Its packets vanish, with no error at either end."""
        self._switch.run("ip", "link", "set", host.name, "nomaster")

    def reconnect(self, host):
        self._switch.run("ip", "link", "set", host.name, "master", "bridge0")
