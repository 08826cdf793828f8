"""Sweeps in a real Jupyter kernel."""

import html
import os
import signal
from pathlib import Path

import pytest
from jupyter_client import KernelManager

import rung
from harness import rung as rung_program
from harness import wait_until

WAITS_AT_THE_THIRD = """
import os, time, rung
def objective(trial):
    while trial.id == 2 and not os.path.exists("gate"):
        time.sleep(0.02)
    return trial.id
rung.run(objective, "sweep", trials=4, cpus=1)
"""


class Kernel:
    def __init__(self, folder):
        self.manager = KernelManager(transport="ipc", ip=str(folder / "k"))
        self.manager.start_kernel(cwd=folder, env={**os.environ, "IPYTHONDIR": str(folder)})
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=120)

    def start(self, cell):
        self.request = self.client.execute(cell)

    def outputs(self, until=lambda kind, content: content.get("execution_state") == "idle"):
        outputs = []
        while not (outputs and until(*outputs[-1])):
            message = self.client.get_iopub_msg(timeout=120)
            is_ours = message["parent_header"].get("msg_id") == self.request
            if (is_ours or "display" in message["msg_type"]) and "code" not in message["content"]:
                outputs.append((message["msg_type"], message["content"]))
        return outputs

    def run(self, cell):
        self.start(cell)
        return self.outputs()

    def await_panel(self, words):
        return self.outputs(lambda kind, content: words in "".join(pages([(kind, content)])))


def pages(outputs):
    return [content["data"].get("text/html", "") for _, content in outputs if "data" in content]


def text_of(outputs):
    parts = (
        content.get("text") or "\n".join(content.get("traceback", [])) for _, content in outputs
    )
    return "".join(parts)


@pytest.fixture
def kernel(project):
    kernel = Kernel(project)
    yield kernel
    kernel.client.stop_channels()
    kernel.manager.shutdown_kernel(now=True)


def test_a_cell_shows_progress_one_traceback_a_table_and_charts(kernel):
    kernel.run("import rung\ndef check(name):\n    assert name == 'fine', name")
    outputs = kernel.run(
        "names = rung.choice(['fine', '<img src=1>', '<img src=2>'])\n"
        "sweep = rung.run(lambda t: check(t.config['name']) or 0.25, space={'name': names},"
        " search='grid', cpus=1)"
    )
    told = text_of(outputs)
    assert told.count("Traceback") == told.count("assert name == 'fine', name") == 1
    assert '"Cell In[1]", line 3, in check' in told
    assert [kind for kind, _ in outputs].count("display_data") == 1
    assert "finished" in pages(outputs)[-1] and "1 completed, 2 failed" in pages(outputs)[-1]

    [table] = pages(kernel.run("sweep"))
    assert "<td>0.25</td><td>fine</td>" in table
    assert "&lt;img src=1&gt;" in table and "<img" not in table

    [frame] = pages(kernel.run("sweep.charts('parameters')"))
    assert frame.startswith("<iframe") and 'name="#view=parameters' in frame
    assert r"{\"name\":\"fine\"}" in html.unescape(frame)

    outputs = kernel.run("rung.run(lambda trial: check('never'))")
    assert text_of(outputs).count("Traceback") == 1 and "_following" not in text_of(outputs)
    assert "error" in [kind for kind, _ in outputs]


def test_an_interrupted_cell_stops_its_sweep_and_the_background_one_goes_on(kernel):
    kernel.start(WAITS_AT_THE_THIRD)
    kernel.await_panel("2 completed")
    kernel.manager.interrupt_kernel()
    assert "To continue: rung.Sweep(" in text_of(kernel.outputs())
    sweep = rung.Sweep("sweep")
    assert sweep.trials()[2]["attempts"][0]["cause"] == "interrupted"

    kernel.run("sweep = rung.Sweep('sweep').resume(wait=False, cpus=1)")
    kernel.start("print('asleep', flush=True); time.sleep(100)")
    kernel.outputs(lambda kind, content: "asleep" in content.get("text", ""))
    kernel.manager.interrupt_kernel()
    kernel.outputs()
    Path("gate").touch()
    kernel.await_panel("4 completed")


def test_a_sweep_is_finished_after_its_kernel_is_killed(kernel):
    kernel.start(WAITS_AT_THE_THIRD)
    kernel.await_panel("2 completed")
    os.kill(kernel.manager.provisioner.pid, signal.SIGKILL)
    sweep = rung.Sweep("sweep")
    wait_until(lambda: sweep.status()["state"] == "interrupted")
    Path("gate").touch()
    sweep.wait()
    rung_program("resume", "sweep")
    assert [trial["metrics"]["val_loss"] for trial in sweep.trials()] == [0, 1, 2, 3]
