"""`launcher: {type: kubernetes}`, against a real control plane and a stand-in for the kubelet."""

import base64
import contextlib
import json
import shutil
import signal
import sys

import pytest

from cluster.hosted import HostedSweep
from harness import rung, rung_json, wait_until
from kubernetes.control_plane import ControlPlane
from kubernetes.kubelet import IMAGE, PORT
from sweeps.toy import RANDOM_X, TRAINER, epochs, one_each

pytestmark = pytest.mark.system

HANGS_ONCE = {"do": "hang", "epoch": 2, "attempts": 1}


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    return tmp_path_factory.mktemp("projects")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, projects):
    with contextlib.closing(ControlPlane(tmp_path_factory.mktemp("control"), projects)) as cluster:
        cluster.start()
        cluster.use_new_namespace("sweeps")
        yield cluster


@pytest.fixture
def new_sweep(projects, tmp_path):
    home = projects / tmp_path.name
    home.mkdir()
    shutil.copy(TRAINER, home)

    def new_sweep(launcher, **keys):
        launcher = {"type": "kubernetes", "image": IMAGE, **launcher}
        command = [sys.executable, "-S", TRAINER.name]
        return HostedSweep(home, **{"command": command, **keys}, launcher=launcher)

    return new_sweep


def wait_for_status(sweep, words):
    wait_until(sweep.dir.exists)
    wait_until(
        lambda: words in rung("status", sweep.dir).stdout or sweep.scheduler.poll() is not None
    )
    assert words in rung("status", sweep.dir).stdout, sweep.output()


def interrupt(sweep, cluster):
    sweep.scheduler.send_signal(signal.SIGINT)
    sweep.finish(130)
    wait_until(lambda: not cluster.objects())


def test_jobs_grow_and_shrink_with_the_trials_and_nothing_is_left(cluster, new_sweep):
    template = {
        "metadata": {"labels": {"team": "vision"}},
        "spec": {"containers": [{"env": [{"name": "GREETING", "value": "hello"}]}]},
    }
    launcher = {"workers": 5, "memory": "900MiB", "idle_timeout": "1s", "pod_template": template}
    sweep = new_sweep(
        launcher,
        **one_each("fault", [HANGS_ONCE, None, None]),
        scheduler=epochs(2),
        limits={"retries": 0},
    )
    sweep.start(cluster.host)
    wait_until(
        lambda: sweep.dir.exists() and sweep.states() == ["running", "completed", "completed"]
    )
    wait_until(lambda: len(cluster.objects("pods")) == len(cluster.objects("jobs")) == 1)
    assert 2 <= sweep.output().count(" joined, with room for 1 rank") <= 3

    (pod,), (secret,) = cluster.objects("pods"), cluster.objects("secrets")
    (container,) = pod["spec"]["containers"]
    assert pod["metadata"]["labels"]["team"] == "vision"
    assert container["env"][:1] == template["spec"]["containers"][0]["env"]
    assert container["resources"] == {
        "limits": {"memory": "900Mi"},
        "requests": {"cpu": "1", "memory": "900Mi"},
    }
    token = json.loads(base64.b64decode(secret["data"]["invitation"]))["token"]
    assert token not in json.dumps(pod) + sweep.output()

    cluster.evict(pod)
    sweep.finish()
    assert sweep.causes() == ["preempted", "finished"]
    assert "epoch 2 on cpu" in sweep.logs()
    wait_until(lambda: not cluster.objects())


def test_a_pod_that_is_evicted_without_warning_costs_no_retry(cluster, new_sweep):
    template = {"metadata": {"annotations": {"abrupt": "yes"}}}
    sweep = new_sweep(
        {"pod_template": template},
        space={"fault": HANGS_ONCE},
        scheduler=epochs(2),
        limits={"retries": 0},
    )
    sweep.start(cluster.host)
    sweep.wait_for_epochs(1)
    cluster.evict(*cluster.objects("pods"))
    sweep.finish()
    assert sweep.causes() == ["preempted", "finished"]


@pytest.mark.parametrize(
    ("launcher", "words"),
    [
        (
            {"image": "no-such-image"},
            'Pending (ImagePullBackOff: Back-off pulling image "no-such-image")',
        ),
        ({"gpus": 2}, "Unschedulable: 0/1 nodes are available: 1 Insufficient nvidia.com/gpu."),
    ],
)
def test_status_says_why_a_pod_waits(cluster, new_sweep, launcher, words):
    sweep = new_sweep(launcher)
    sweep.start(cluster.host)
    wait_for_status(sweep, words)
    interrupt(sweep, cluster)


def test_status_shows_a_quota_until_it_is_lifted(cluster, new_sweep):
    cluster.kubectl("create", "quota", "few", "--hard=requests.cpu=1")
    wait_until(lambda: "used" in cluster.kubectl("get", "quota", "few", "--output=json"))
    sweep = new_sweep({"cpus": 2})
    sweep.start(cluster.host)
    wait_for_status(sweep, "is forbidden: exceeded quota: few, requested: requests.cpu=2")
    cluster.kubectl("delete", "quota", "few")
    sweep.finish()


def test_status_shows_an_out_of_memory_kill_which_uses_a_retry(cluster, new_sweep):
    greedy = "import time; hoard = b'x' * (400 << 20); time.sleep(600)"
    sweep = new_sweep(
        {"memory": "300Mi"}, command=[sys.executable, "-c", greedy], limits={"retries": 9}
    )
    sweep.start(cluster.host)
    wait_for_status(sweep, "OOMKilled (exit code 137")
    assert sweep.causes()[0] == "worker_lost"
    assert "OOMKilled" in sweep.trials()[0]["attempts"][0]["error"]
    interrupt(sweep, cluster)


def test_a_worker_that_cannot_start_stops_the_sweep_with_its_own_words(cluster, new_sweep):
    sweep = new_sweep({}, command=["no-such-program"])
    sweep.start(cluster.host)
    sweep.finish(1)
    assert "cannot find the program 'no-such-program'" in rung_json("status", sweep.dir)["note"]
    wait_until(lambda: not cluster.objects())


def test_a_namespace_that_is_not_the_user_s_stops_the_sweep(cluster, new_sweep):
    sweep = new_sweep({"namespace": "default"})
    sweep.start(cluster.host)
    sweep.finish(1)
    assert 'cannot create resource "secrets"' in rung("status", sweep.dir).stdout


def test_a_killed_scheduler_is_resumed_and_leaves_nothing(cluster, new_sweep):
    sweep = new_sweep(
        {"workers": 2}, trials=2, space={**RANDOM_X, "fault": HANGS_ONCE}, scheduler=epochs(3)
    )
    sweep.start(cluster.host)
    sweep.wait_for_epochs(2)
    sweep.scheduler.kill()
    sweep.scheduler.wait()
    assert len(cluster.objects()) == 5
    sweep.start(cluster.host, "--set", "launcher.workers=1")
    sweep.finish()
    assert sweep.states() == ["completed"] * 2
    wait_until(lambda: not cluster.objects())


def test_the_scheduler_needs_no_context_inside_a_pod(cluster, new_sweep, tmp_path):
    account = tmp_path / "secrets/kubernetes.io/serviceaccount"
    account.mkdir(parents=True)
    (account / "token").write_text(cluster.token)
    (account / "namespace").write_text("sweeps")
    shutil.copy(cluster.certificate, account / "ca.crt")
    (tmp_path / "no-config").touch()
    sweep = new_sweep({})
    cluster.host.run(
        *["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /run && exec "$@"', tmp_path],
        *["env", f"KUBECONFIG={tmp_path / 'no-config'}", "KUBERNETES_SERVICE_HOST=127.0.0.1"],
        *[f"KUBERNETES_SERVICE_PORT={PORT}", "rung", "run", sweep.file, "--dir", sweep.dir],
    )
    assert sweep.states() == ["completed"]
    wait_until(lambda: not cluster.objects())
