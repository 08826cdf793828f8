"""Live progress, following logs, and shell completion."""

import contextlib
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import termios

import pytest

from harness import rung, rung_json, wait_until
from sweeps.toy import RANDOM_X, Sweep, epochs, one_each

ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def watch_in_terminal(command, until, rows=24, columns=80, **environment):
    """What a command draws in a window until that holds `until`, when it is interrupted."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (rows, columns))
    environment = {
        **os.environ,
        "TERM": "xterm",
        "LC_ALL": "C.UTF-8",
        "NO_COLOR": "",
        **environment,
    }
    words = ["rung", *map(str, command)]
    with subprocess.Popen(words, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        output = b""
        while until.encode() not in output:
            output += os.read(ours, 1 << 16)
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):
            while block := os.read(ours, 1 << 16):
                output += block
    os.close(ours)
    assert process.returncode == 130
    return output.decode()


def panels(output):
    drawn = re.findall(r"\x1b\[\?7l(.*?)\x1b\[\?7h", output, re.DOTALL)
    return [ESCAPE.sub("", panel).splitlines() for panel in drawn]


@pytest.fixture
def slow(tmp_path):
    space = {**RANDOM_X, "sleep": 0.05, "note": {"choice": ["\x1b]0;title\x07" + "w" * 90]}}
    scheduler = {"type": "asha", "min_epochs": 1, "max_epochs": 9, "reduction_factor": 3}
    return Sweep(tmp_path, trials=5000, space=space, scheduler=scheduler)


def test_run_draws_a_panel_that_fits(slow):
    output = watch_in_terminal(["run", slow.file, "--dir", slow.dir, "--cpus", 1], "TRIAL")
    panel = panels(output)[-1]
    assert re.search(r"─+ 0%, about .* left", panel[0])
    assert "of 5000" in panel[1]
    assert "at epoch 9" in panel[2]
    assert "val_loss" in panel[4]
    assert max(map(len, panel)) == 79
    assert "\x1b[1m" in output
    assert "\x1b]" not in output


def test_watch_in_a_small_plain_window(slow):
    with slow.running(cpus=1):
        slow.wait_for_epochs(6)
        command = ["status", slow.dir, "--watch"]
        output = watch_in_terminal(command, "TRIAL", rows=8, columns=40, NO_COLOR="1", LC_ALL="C")
        assert rung_json("status", slow.dir)["seconds_left"] > 100
    panel = panels(output)[-1]
    assert len(panel) == 7
    assert max(map(len, panel)) < 40
    assert output.isascii()
    assert not re.search(r"\x1b\[[0-9;]*m", output)


def test_piped_watch_prints_plain_lines_until_the_end(tmp_path):
    sweep = Sweep(tmp_path, trials=1, space={"sleep": 0.2}, scheduler=epochs(10))
    with sweep.running() as scheduler:
        sweep.wait_for_epochs(1)
        watched = rung("status", sweep.dir, "--watch").stdout
        ran = scheduler.communicate()[0]
    assert re.match(r"\d+%, about .* left: 1 running; \d+ epochs?; best val_loss", watched)
    assert "Sweep sweep: finished" in watched
    assert "\x1b" not in watched + ran


def test_share_done_is_exact_without_early_stopping(tmp_path):
    sweep = Sweep(
        tmp_path, trials=5, space=RANDOM_X, scheduler=epochs(4), limits={"total_epochs": 8}
    )
    sweep.run(cpus=1)
    status = rung_json("status", sweep.dir)
    assert (status["done"], status["seconds_left"]) == (0.4, None)


def test_follow_crosses_attempts_and_ends_with_the_last(tmp_path):
    keys = one_each("fault", [None, {"do": "kill", "epoch": 3, "attempts": 1}])
    keys["space"] |= {"sleep": 0.1, "linger": 0.5}
    sweep = Sweep(tmp_path, **keys, scheduler=epochs(4))
    with sweep.running(cpus=1):
        wait_until(
            lambda: sweep.dir.exists() and rung_json("status", sweep.dir)["state"] == "running"
        )
        followed = rung("logs", sweep.dir, 1, "-f").stdout
    assert re.findall(r"^epoch (\d)", followed, re.MULTILINE) == list("12334")
    assert followed.endswith("leaving\n== attempt 2: finished ==\n")
    assert followed == rung("logs", sweep.dir, 1).stdout


def test_a_huge_log_needs_little_memory(mixed, tmp_path):
    copy = shutil.copytree(mixed.dir, tmp_path / "copy")
    text = "€" * 100_000 + "\n" + ("x" * 999 + "\n") * 40_000
    (copy / "trials/000000/logs/attempt-1-rank-0.log").write_text(text + "1%\r2%\r\n\x1b[2J")

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (32 << 20, 32 << 20))

    printed = rung("logs", copy, 0, "-f", preexec_fn=limit_memory).stdout
    head, tail = "== attempt 1, rank 0 ==\n", "1%\n2%\n\\x1b[2J\n== attempt 1: finished ==\n"
    same = printed == head + text + tail  # Apart, since pytest would compare 40 MB line by line.
    assert same


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("da", "dashboard"),
        ("weights ins", "inspect"),
        ("trials runs/a --wh", "--where"),
        ("weights convert --dt", "--dtype"),
        ("trials run", ""),
    ],
)
def test_bash_completion(typed, offered):
    script = """source <(rung completion bash)
        COMP_WORDS=(rung "$@") COMP_CWORD=$#
        _rung; echo "${COMPREPLY[@]}" """
    output = subprocess.check_output(["bash", "-c", script, "bash", *typed.split()], text=True)
    assert output.strip() == offered


def test_unknown_shell():
    assert "'bash'" in rung("completion", "bsh", status=2).stderr
