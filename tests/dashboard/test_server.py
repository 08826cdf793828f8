"""What the dashboard serves, and what it does not."""

import http.client
import io
import json
import shutil
import socket
import zipfile
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest

from harness import ROOT, rung, rung_json
from rung import Sweep as StoredSweep
from sweeps.samples import dashboard, dashboard_process
from sweeps.toy import TRAINER, Sweep, epochs


def fetch(address, path, method="GET", body=None, **headers):
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request(method, path + ("&" if "?" in path else "?") + parts.query, body, headers)
    with connection.getresponse() as response:
        return response.status, response.read()


def post(address, action, command, sweep=".", **headers):
    """As the page does, unless the headers say otherwise."""
    headers = {"Origin": f"http://{urlsplit(address).netloc}", **headers}
    headers = {name: value for name, value in headers.items() if value is not None}
    return fetch(address, f"/api/{action}?sweep={sweep}", "POST", json.dumps(command), **headers)


@pytest.fixture(scope="module")
def address(mixed):
    with dashboard(mixed.dir) as served:
        yield served


def test_only_loopback_names_and_known_methods(address):
    assert urlsplit(address).hostname == "127.0.0.1"
    for host in ["localhost", "localhost:9000", "127.0.0.1:1", "[::1]:80"]:
        assert fetch(address, "/api/sweeps", Host=host)[0] == 200
    for host in [
        "example.test",
        "localhost.example.test",
        "127.0.0.1.test:80",
        "localhost:1@a",
        "",
    ]:
        assert fetch(address, "/api/sweeps", Host=host)[0] == 403
    assert fetch(address, "/api/sweeps", "DELETE")[0] == 405


def test_nothing_is_served_without_this_start_s_token(mixed, address):
    bare, token = address.split("?token=")
    paths = ["/", "/api/ping", "/api/sweeps", "/api/trial?sweep=.&trial=4", "/api/weights?sweep=."]
    with dashboard_process(mixed.dir) as (server, other):
        other_token = other.split("?token=")[1]
        for part in ("cmdline", "environ"):
            assert other_token not in Path(f"/proc/{server.pid}/{part}").read_text()
    for path in paths:
        assert fetch(address, path)[0] == 200
        for query in ["", "?token=", f"?token={token[:-1]}", f"?token={other_token}"]:
            status, body = fetch(bare + query, path)
            assert status == 403 and b"rung dashboard" in body and token.encode() not in body


@pytest.mark.parametrize(
    "path",
    [
        "/catalog.db",
        "/../mixed.yaml",
        "/api/status",
        "/api/status?sweep=..",
        "/api/status?sweep=../mixed",
        "/api/trial?sweep=.&trial=99",
        "/api/trial?sweep=.&trial=1x",
        "/api/weights?sweep=.&trial=2&epoch=1",
        "/api/weights?sweep=.&where=state%3Dcomplete",
        "/api/onnx?sweep=.",
    ],
)
def test_not_found(address, path):
    assert fetch(address, path)[0] == 404


def test_weights_are_those_of_rung_best(mixed, address):
    weights = Path(mixed.best()["weights"]).read_bytes()
    assert fetch(address, "/api/weights?sweep=.&trial=2&epoch=2") == (200, weights)


def test_a_download_is_the_best_of_the_moment_however_fast_that_changes(tmp_path):
    space = {"losses": list(range(5000, 0, -1)), "sleep": 0.01}
    sweep = Sweep(tmp_path, trials=1, space=space, scheduler=epochs(5000))
    taken = []  # The epoch that each download claims to be, and its weights.
    with sweep.running(cpus=1):
        sweep.wait_for_epochs(1)
        with dashboard(sweep.dir) as address:
            while len({epoch for epoch, _ in taken}) < 20:
                form = ["weights", "folder"][len(taken) % 2]
                download = address.replace("?", f"api/{form}?sweep=.&")
                with build_opener(ProxyHandler({})).open(download) as answer:
                    epoch, body = int(answer.headers["Rung-Epoch"]), answer.read()
                if form == "folder":
                    archive = zipfile.ZipFile(io.BytesIO(body))
                    body = archive.read(f"sweep-trial-0-epoch-{epoch}/weights.pt")
                taken.append((epoch, body))
    digests = {row["epoch"]: row["metrics"]["digest"] for row in sweep.metrics()}
    assert [int(body[:8], 16) for _, body in taken] == [digests[epoch] for epoch, _ in taken]


def test_links_lead_nowhere_and_damage_is_not_served(mixed, tmp_path):
    copy = shutil.copytree(mixed.dir, tmp_path / "runs/copy")
    (tmp_path / "runs/linked").symlink_to(mixed.dir)
    for name in ["logs/attempt-1-rank-0.log", "checkpoints/000002-1/weights.pt"]:
        (copy / "trials/000002" / name).unlink()
        (copy / "trials/000002" / name).symlink_to(mixed.dir / "trials/000002" / name)
    (copy / "trials/000000/checkpoints/000003-1/weights.pt").write_text("0" * 64)
    with dashboard(tmp_path / "runs") as address:
        assert [sweep["path"] for sweep in json.loads(fetch(address, "/api/sweeps")[1])] == ["copy"]
        assert json.loads(fetch(address, "/api/trial?sweep=copy&trial=2")[1])["logs"] == []
        assert fetch(address, "/api/weights?sweep=copy&trial=2&epoch=2")[0] == 404
        assert fetch(address, "/api/folder?sweep=copy&trial=2&epoch=2")[0] == 404
        assert fetch(address, "/api/weights?sweep=copy&trial=0&epoch=3")[0] == 404
        assert b"checksum" in fetch(address, "/api/folder?sweep=copy&trial=0&epoch=3")[1]
        assert fetch(address, "/api/weights?sweep=copy&trial=1&epoch=3")[0] == 200


def test_run_time_outlasts_the_migration_of_a_stored_sweep(tmp_path):
    project = shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / "project")
    shutil.copy(TRAINER, project / "train.py")
    with dashboard(project / "stored") as address:
        assert json.loads(fetch(address, "/api/history?sweep=.")[1])["reports"]
        before = json.loads(fetch(address, "/api/status?sweep=.")[1])["runs"]
        rung("resume", project / "stored", "--set", "limits.total_epochs=99", "--cpus", 3)
        *earlier, latest = json.loads(fetch(address, "/api/status?sweep=.")[1])["runs"]
    assert earlier == before and before[-1]["ended"] > before[-1]["started"]
    assert latest["started"] > before[-1]["ended"] and latest["slots"] == 3


def test_serving_changes_nothing(mixed, address):
    def contents():
        return {path: path.read_bytes() for path in mixed.dir.rglob("*") if path.is_file()}

    before = contents()
    for path in ["/", "/api/sweeps", "/api/history?sweep=.", "/api/trial?sweep=.&trial=4"]:
        assert fetch(address, path)[0] == 200
    assert contents() == before


def test_a_change_needs_the_token_and_the_page_s_own_origin(mixed, tmp_path):
    copy = shutil.copytree(mixed.dir, tmp_path / "copy")
    exclude = {"trials": [2], "undo": False}
    with dashboard(copy, "--read-only") as address:
        status, body = post(address, "exclude", exclude)
        assert status == 403 and b"--read-only" in body
    with dashboard(copy) as address:
        own = urlsplit(address).netloc
        for origin in [None, "null", "http://127.0.0.1:1", f"http://{own}0", f"https://{own}"]:
            assert post(address, "exclude", exclude, Origin=origin)[0] == 403
        foreign = {"Host": "example.test", "Origin": "http://example.test"}
        assert post(address, "exclude", exclude, **foreign)[0] == 403
        assert post(address.partition("?")[0], "exclude", exclude)[0] == 403
        assert fetch(address, "/api/exclude?sweep=.&trials=2")[0] == 404
        for action, command in [
            ("exclude", {"trials": [2]}),
            ("exclude", {**exclude, "trials": [2.5]}),
            ("exclude", {**exclude, "trials": [2, 99]}),
            ("add", {"from": 0, "values": {"lr": "[1"}}),
            ("add", {"from": 0, "values": {"rate": "1"}}),
            ("set", {"assignments": ["command=[true]"]}),
            ("set", []),
            ("weights", {}),
        ]:
            assert post(address, action, command)[0] == 400
        assert post(address, "exclude", exclude, sweep="..")[0] == 400
        assert rung_json("status", copy)["changes"] == []

        assert json.loads(post(address, "exclude", exclude)[1])["text"] == "excluded trial 2"
        assert (
            fetch(address, "/api/weights?sweep=.")[1]
            == (copy / "trials/000005/best.pt").read_bytes()
        )
        for query in ["trial=2", "trial=2&epoch=2"]:
            status, body = fetch(address, f"/api/weights?sweep=.&{query}")
            assert status != 200 and b"excluded" in body
        assert json.loads(fetch(address, "/api/sweeps")[1])[0]["improvements"][-1][-1] == 1.5


def test_refusals(mixed, address, tmp_path):
    assert (
        "--port" in rung("dashboard", mixed.dir, "--port", urlsplit(address).port, status=1).stderr
    )
    assert "65535" in rung("dashboard", mixed.dir, "--port", 70000, status=2).stderr
    assert "holds no sweep" in rung("dashboard", tmp_path, status=2).stderr


def test_a_report_replaces_only_a_report(mixed, tmp_path):
    out = tmp_path / "report.html"
    out.write_text("mine")
    assert "--force" in rung("report", mixed.dir, "--out", out, status=2).stderr
    assert out.read_text() == "mine"
    rung("report", mixed.dir, "--out", out, "--force")
    rung("report", mixed.dir, "--out", out)
    assert out.read_text().count(str(mixed.dir)) == 0
    assert "x.html" in rung("report", mixed.dir, "--out", tmp_path / "x.pdf", status=2).stderr
    assert not (tmp_path / "x.pdf").exists()


def test_a_report_tells_of_machines_and_users_only_if_asked(tmp_path):
    folders = ["/home/ann/models/small", "/data/ann/small", "--cache=/home/ann"]
    failing = {"do": "raise", "epoch": 2}
    space = {"model": {"choice": folders}, "fault": {"choice": [None, {"value": failing}]}}
    space["notes"] = {"value": {"data": {"path": "/data/ann/notes"}}}
    sweep = Sweep(tmp_path, search="grid", space=space, scheduler=epochs(2))
    sweep.run()
    rung("add", sweep.dir, "--from=0", "model=/home/ann/models/large")
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged/catalog.db").write_text("not a database" * 100)

    def answers(**options):
        page = StoredSweep(sweep.dir).report(tmp_path / "one.html", **options).read_text()
        flags = [f"--{name}" for name in options]
        rung("report", tmp_path, "--out", tmp_path / "all.html", *flags)
        pages = [page, (tmp_path / "all.html").read_text()]
        return " ".join(each.split('id="answers">')[1].split("</script>")[0] for each in pages)

    private = [f'"{socket.gethostname()}', "/ann", str(tmp_path), "no good", "Traceback", "on cpu"]
    assert [text for text in private if text not in answers(logs=True)] == []
    redacted = answers()
    assert [text for text in private if text in redacted] == []
    for kept in ["host-1/0", "folder-1/small", "folder-2/small", "--cache=folder-3", '"failed"']:
        assert kept in redacted
