"""Invitations, and the code that invited workers are given."""

import json
import shutil
import signal
import ssl
import subprocess
import sys

import pytest

from cluster.invited import InvitingSweep, files_in
from harness import rung, wait_until
from rung import Sweep
from sweeps.toy import RANDOM_X, TRAINER, epochs

HANGS_ONCE = {"do": "hang", "epoch": 3, "attempts": 1}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def snapshot_of(sweep, attempt=0):
    return sweep.dir / "code" / sweep.trials()[0]["attempts"][attempt]["code"]


@pytest.mark.parametrize("in_repository", [False, True])
def test_a_worker_runs_the_code_as_it_was_less_what_git_ignores(this_host, tmp_path, in_repository):
    sweep = InvitingSweep(tmp_path, scheduler=epochs(2))
    files = {".gitignore": "*.env\n/data/\n", "lib/a b.py": "", "keys.env": "", "data/x": ""}
    write(sweep.project, {**files, "__pycache__/x.pyc": ""})
    if in_repository:
        subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    sweep.invitation = sweep.project / "invitation.json"
    sweep.invite(this_host)
    assert sweep.invitation.stat().st_mode & 0o777 == 0o600
    (sweep.project / TRAINER.name).write_text("raise SystemExit('edited too late')")
    rung(*sweep.worker_words())
    sweep.finish()
    assert files_in(snapshot_of(sweep)) == ["lib/a b.py", "sweep.yaml", TRAINER.name]
    assert (snapshot_of(sweep) / TRAINER.name).read_text() == TRAINER.read_text()
    assert "epoch 2 on cpu" in rung("logs", sweep.dir, 0).stdout
    assert not list((tmp_path / "scratch").iterdir())

    (sweep.project / TRAINER.name).write_text(TRAINER.read_text() + "# Fixed.\n")
    sweep.start(this_host, "--trial", 0, "--epochs", 3, "--cpus", 0)
    rung(*sweep.worker_words())
    sweep.finish()
    assert files_in(snapshot_of(sweep, 1)) == files_in(snapshot_of(sweep))
    assert (snapshot_of(sweep, 1) / TRAINER.name).read_text().endswith("# Fixed.\n")
    assert (snapshot_of(sweep) / TRAINER.name).read_text() == TRAINER.read_text()


@pytest.mark.parametrize("in_repository", [False, True])
def test_of_untracked_files_only_what_trials_need_is_sent(this_host, tmp_path, in_repository):
    sweep = InvitingSweep(
        tmp_path,
        command=[sys.executable, "train.py"],
        space={"table": "a.csv"},
        inputs=["keys.csv"],
    )
    needed = ["a.csv", "conf/env/new.yaml", "env.py", "keys.csv", "secret_sauce.py", "vocab.json"]
    mentioned = [".env", "prod.env", "api_key.txt", "credentials.json", "closed.json"]
    others = [".aws/config.ini", "secrets.yaml", "secrets.sh", "kaggle.json", "id_rsa", "notes.txt"]
    write(sweep.project, dict.fromkeys([*needed, *mentioned, *others, "tracked.bin"], ""))
    write(sweep.project, {"train.py": f"import secret_sauce\nnames = {[*mentioned, 'vocab.json']}"})
    sweep.project.chmod(0o755)
    (sweep.project / "closed.json").chmod(0o600)
    if in_repository:
        subprocess.run(["git", "init", "--quiet", sweep.project], check=True)
        subprocess.run(["git", "-C", sweep.project, "add", "tracked.bin"], check=True)
        needed.append("tracked.bin")
    sweep.invite(this_host)
    (snapshot,) = (sweep.dir / "code").iterdir()
    assert files_in(snapshot) == sorted([*needed, "sweep.yaml", "train.py"])
    assert "not sent these untracked files: .aws/config.ini, .env, " in sweep.output()
    # The project's own folder may be what keeps others from reading its files.
    for copies in ("code", ".scratch"):
        assert files_in(sweep.dir / copies) and (sweep.dir / copies).stat().st_mode & 0o077 == 0


WRITER = """
import os, rung

log = open("log.txt", "a")  # Flushed only as the process exits.

def train(trial):
    os.makedirs("results", exist_ok=True)
    for epoch in trial.epochs():
        with open(f"results/{trial.id}.txt", "a") as file:
            print(epoch, file=file)
        print(trial.id, epoch, file=log)
        trial.report({"val_loss": 1 / epoch})
    with open(f"../above-{trial.id}.txt", "w") as file:
        file.write("last")

rung.main(train)
"""


def written_by_workers(sweep):
    return {
        path.name: path.read_text() for path in (sweep.dir / "written").rglob("*") if path.is_file()
    }


def test_what_trials_write_beside_their_code_comes_back(this_host, tmp_path):
    keys = {"space": RANDOM_X, "trials": 2, "scheduler": epochs(2)}
    sweep = InvitingSweep(tmp_path, command=[sys.executable, "train.py"], **keys)
    write(sweep.project, {"train.py": WRITER})
    sweep.invite(this_host)
    rung(*sweep.worker_words(cpus=2))
    sweep.finish()
    written = written_by_workers(sweep)
    assert sorted(written.pop("log.txt").splitlines()) == ["0 1", "0 2", "1 1", "1 2"]
    assert written == {
        **dict.fromkeys(["0.txt", "1.txt"], "1\n2\n"),
        **dict.fromkeys(["above-0.txt", "above-1.txt"], "last"),
    }
    (worker,) = (sweep.dir / "written").iterdir()
    assert (worker / sweep.project.relative_to("/") / "results/0.txt").exists()
    assert str(sweep.dir / "written") in sweep.output()
    assert not list((tmp_path / "scratch").iterdir())


def test_what_a_script_writes_outside_its_own_folder_comes_back(this_host, tmp_path):
    sweep = InvitingSweep(tmp_path, script={"run": ["sh", "train.sh"]}, scheduler=epochs(1))
    script = "echo a > data/made.txt; echo b > ../../far.txt; echo c > own.txt; echo val_loss: 1"
    write(sweep.project, {"train.sh": script, "data/load.py": ""})
    sweep.invite(this_host)
    rung(*sweep.worker_words())
    sweep.finish()
    assert written_by_workers(sweep) == {"made.txt": "a\n", "far.txt": "b\n"}
    assert files_in(sweep.dir / "trials/000000/output") == ["own.txt"]


def test_a_worker_keeps_what_it_could_not_send(this_host, tmp_path):
    program = "import time; open('made.txt', 'w').write('a'); print('made'); time.sleep(600)"
    keys = {"command": [sys.executable, "-c", program], "limits": {"heartbeat_timeout": "2s"}}
    sweep = InvitingSweep(tmp_path, **keys)
    sweep.invite(this_host)
    worker = sweep.join(this_host, "--wait", "1s")
    wait_until(lambda: list((tmp_path / "scratch").rglob("made.txt")))
    sweep.scheduler.kill()
    assert worker.wait() == 1
    (kept,) = (tmp_path / "scratch").iterdir()
    assert [path.read_text() for path in kept.rglob("*") if path.is_file()] == ["a"]
    assert str(kept) in sweep.workers_output()


def test_a_resume_writes_the_invitation_that_the_run_did_not_get_to(this_host, tmp_path):
    sweep = InvitingSweep(tmp_path)
    # With nowhere to keep the key, the run ends between making the folder and inviting.
    (tmp_path / "state").touch()
    options = ["--listen", "127.0.0.1:0", "--advertise", "localhost", "--invite", sweep.invitation]
    sweep.run(*options, status=1)
    assert (sweep.dir / "catalog.db").exists() and not sweep.invitation.exists()
    (tmp_path / "state").unlink()
    sweep.start(this_host, "--cpus", 0)
    sweep.wait_for_output("rung worker --invite")
    assert sweep.address()[0] == "localhost" and "--connect 127.0.0.1:" in sweep.output()
    rung(*sweep.worker_words())
    sweep.finish()
    sweep.invitation.unlink()
    sweep.resume("--trial", 0, "--epochs", 20)
    assert not sweep.invitation.exists()


def test_a_copy_of_the_folder_holds_no_key_and_no_invitation(this_host, tmp_path, monkeypatch):
    sweep = InvitingSweep(tmp_path)
    sweep.invite(this_host)
    copy = shutil.copytree(sweep.dir, tmp_path / "copy")
    token = json.loads(sweep.invitation.read_text())["token"]
    for name in files_in(copy):
        contents = (copy / name).read_bytes()
        assert b"PRIVATE KEY" not in contents and token.encode() not in contents, name
    (secrets,) = (tmp_path / "state/rung/invitations").iterdir()
    assert token in secrets.read_text() and secrets.stat().st_mode & 0o077 == 0

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another home"))
    assert "another user" in rung("revoke", copy, status=2).stderr
    options = ["--workdir", sweep.project, "--listen", "127.0.0.1:0", "--invite", tmp_path / "new"]
    sweep.scheduler.kill()
    sweep.scheduler.wait()
    assert "cannot join again" in rung("resume", copy, *options).stderr
    assert json.loads((tmp_path / "new").read_text())["token"] != token


def test_a_worker_names_a_damaged_invitation_or_a_scheduler_that_is_away(this_host, tmp_path):
    sweep = InvitingSweep(tmp_path)
    sweep.invite(this_host)
    whole = json.loads(sweep.invitation.read_text())
    certificate = bytearray(ssl.PEM_cert_to_DER_cert(whole["certificate"]))
    certificate[certificate.index(b"\x03\x42\x00\x04") + 20] ^= 1  # In the public key.
    damage = {
        "address": whole["address"].replace("127.0.0.1", "localhost"),
        "token": whole["token"][:-1],
        "certificate": ssl.DER_cert_to_PEM_cert(bytes(certificate)),
        "checksum": whole["checksum"][::-1],
    }
    damaged = [{**whole, key: value} for key, value in damage.items()]
    damaged.append({key: value for key, value in whole.items() if key != "checksum"})
    for invitation in damaged:
        sweep.invitation.write_text(json.dumps(invitation))
        told = rung(*sweep.worker_words("--wait", "1s"), status=2).stderr
        assert str(sweep.invitation) in told and "is damaged" in told

    sweep.invitation.write_text(json.dumps(whole))
    sweep.scheduler.kill()
    told = rung(*sweep.worker_words("--wait", "4s"), status=1).stderr
    assert "still trying" in told


def test_code_past_the_limit_is_refused_before_there_is_a_sweep(this_host, tmp_path):
    sweep = InvitingSweep(tmp_path)
    with open(sweep.project / "huge.py", "wb") as file:
        file.truncate(101 << 20)
    invite = ["--invite", sweep.invitation, "--listen", "127.0.0.1:0"]
    told = sweep.run(*invite, status=2).stderr
    assert "the limit is 100.0 MiB. Its largest file is huge.py" in told
    assert (
        "nothing.py, which does not exist" in sweep.run("--set=code=[nothing.py]", status=2).stderr
    )
    assert "which is outside" in sweep.run("--set=code=[..]", status=2).stderr
    assert not sweep.dir.exists()
    sweep.invite(this_host, f"--set=code=[{TRAINER.name}]")
    assert files_in(*(sweep.dir / "code").iterdir()) == [TRAINER.name]


def test_a_worker_without_the_data_says_so_before_it_takes_a_trial(this_host, tmp_path):
    reader = (
        f"open('data/x').close(); open('../shared/y').close(); exec(open('{TRAINER.name}').read())"
    )
    InvitingSweep(tmp_path, "other")
    sweep = InvitingSweep(tmp_path, command=[sys.executable, "-c", reader], inputs=["data/x"])
    write(sweep.project, {".gitignore": "data", "data/x": "rows"})
    sweep.invite(this_host)
    (sweep.project / "data/x").unlink()
    told = rung(*sweep.worker_words(), status=1).stderr
    assert f"lacks the sweep's data file {sweep.project / 'data/x'}" in told and "--data" in told
    elsewhere = tmp_path / "elsewhere/project"
    write(elsewhere, {"data/x": "other rows", "../shared/y": ""})
    told = rung(*sweep.worker_words("--data", elsewhere), status=1).stderr
    assert "is not the data that the sweep began with" in told
    assert sweep.trials() == []
    write(elsewhere, {"data/x": "rows"})
    rung(*sweep.worker_words("--data", elsewhere))
    sweep.finish()
    assert sweep.causes() == ["finished"]
    assert "cannot run this sweep: this host lacks" in sweep.output()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_worker_outlasts_its_scheduler(this_host, tmp_path, number):
    sweep = InvitingSweep(tmp_path, space={"fault": HANGS_ONCE}, scheduler=epochs(4))
    sweep.invite(this_host)
    worker = sweep.join(this_host)
    sweep.wait_for_epochs(2)
    sweep.scheduler.send_signal(number)
    sweep.scheduler.wait()
    sweep.start(this_host, "--cpus", 0)
    sweep.finish()
    assert worker.wait() == 0
    assert sweep.causes() == ["interrupted", "finished"]
    assert [row["epoch"] for row in sweep.metrics()] == [1, 2, 3, 4]
    assert (
        "cannot reach the scheduler" in rung(*sweep.worker_words("--wait", "1s"), status=1).stderr
    )


def test_a_revoked_invitation_admits_nobody_and_costs_no_retry(this_host, tmp_path):
    keys = {"space": {"fault": HANGS_ONCE, **RANDOM_X}, "trials": 1, "limits": {"retries": 0}}
    sweep = InvitingSweep(tmp_path, **keys, scheduler=epochs(4))
    sweep.invite(this_host)
    worker = sweep.join(this_host)
    sweep.wait_for_epochs(2)
    Sweep(sweep.dir).revoke(invite=tmp_path / "new")
    assert worker.wait() == 1
    assert "its invitation was revoked" in sweep.workers_output()
    assert "revoked" in rung(*sweep.worker_words(), status=1).stderr
    old, sweep.invitation = sweep.invitation, tmp_path / "new"
    rung(*sweep.worker_words())
    sweep.finish()
    assert sweep.causes() == ["interrupted", "finished"]
    tokens = [json.loads(path.read_text())["token"] for path in (old, sweep.invitation)]
    assert not any(token in sweep.output() + sweep.workers_output() for token in tokens)

    rung("revoke", sweep.dir)
    assert "worker" not in sweep.resume("--trial", 0, "--epochs", 5).stderr
    sweep.start(this_host, "--trials", 2, "--cpus", 0, "--listen", "127.0.0.1:0", "--invite", old)
    sweep.wait_for_output("rung worker --invite", times=2)
    port = json.loads(old.read_text())["address"]
    assert "revoked" in rung(*sweep.worker_words("--connect", port), status=1).stderr


def test_a_killed_worker_s_files_go_with_the_next(this_host, tmp_path):
    limits = {"heartbeat_timeout": "2s", "retries": 9}
    sweep = InvitingSweep(tmp_path, space={"fault": HANGS_ONCE}, scheduler=epochs(3), limits=limits)
    sweep.invite(this_host)
    worker = sweep.join(this_host)
    wait_until(lambda: "epoch 3 on cpu" in sweep.logs())  # Logs arrive while the trial runs.
    worker.kill()
    worker.wait()
    assert len(list((tmp_path / "scratch").iterdir())) == 1
    rung(*sweep.worker_words())
    sweep.finish()
    assert not list((tmp_path / "scratch").iterdir())


def test_what_is_no_invitation_is_named_and_never_replaced(this_host, tmp_path):
    sweep = InvitingSweep(tmp_path)
    assert "is no invitation" in sweep.run("--invite", sweep.file, status=2).stderr
    assert "there is no folder" in sweep.run("--invite", tmp_path / "a/b", status=2).stderr
    assert "add --invite" in sweep.run("--advertise", "head", status=2).stderr
    sweep.invite(this_host)
    text = sweep.invitation.read_text()
    for wrong in ("", "[]", text[:200], text.replace("BEGIN", "BEG"), sweep.file.read_text()):
        sweep.invitation.write_text(wrong)
        told = rung(*sweep.worker_words(), status=2).stderr
        assert f"{sweep.invitation} is not an invitation" in told
    sweep.invitation.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    rung(*sweep.worker_words())
    sweep.finish()


def test_tune_and_rerun_invite_workers_as_run_does(this_host, tmp_path):
    sweep = InvitingSweep(tmp_path)
    (sweep.project / "train.py").write_text("import sys\nprint('val_loss:', sys.argv[1])\n")
    script = ["--", sys.executable, "-S", "train.py", "choice(3,2)", "$trial.seed"]
    for name, command, rest in [
        ("tuned", ["tune"], script),
        ("again", ["rerun", "tuned", "--seeds", 2], []),
    ]:
        sweep.dir, sweep.invitation = sweep.project / name, tmp_path / f"{name}.invitation"
        options = ["--dir", name, "--cpus", 0, "--listen", "127.0.0.1:0"]
        options += ["--invite", sweep.invitation]
        sweep.scheduler = this_host.start(
            "rung", *command, *options, *rest, log=sweep.log, cwd=sweep.project
        )
        wait_until(lambda: sweep.invitation.exists() or sweep.scheduler.poll() is not None)
        sweep.join(this_host)
        sweep.finish()
        assert sweep.best()["metrics"] == {"val_loss": 2}
        assert (snapshot_of(sweep) / "train.py").exists()
