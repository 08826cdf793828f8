"""Users' scripts under the real scheduler and worker, and on their own."""

import subprocess
import sys

import pytest

from harness import rung as rung_program

ASHA = {"type": "asha", "min_epochs": 1, "max_epochs": 3, "reduction_factor": 3}
SPACE = {"x": {"uniform": [0, 1]}}


def column(sweep, name):
    return [report["metrics"][name] for report in sweep.metrics()]


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_importing_the_package_loads_nothing_heavy():
    loaded = python("-c", "import rung, sys; print(*sys.modules)").stdout.split()
    assert "rung" in loaded
    assert not {"torch", "numpy", "subprocess", "socket", "dataclasses"} & set(loaded)


def test_without_pytorch_state_and_files_outlast_a_pause(run_script):
    sweep = run_script(
        """
        import sys

        class Counter:
            count = 0
            def state_dict(self): return {"count": self.count}
            def load_state_dict(self, state): self.count = state["count"]

        def train(trial):
            text = (trial.resume_dir / "text").read_text() if trial.resume_dir else ""
            counter = Counter()
            for epoch in trial.epochs(counter=counter):
                text += "x"
                metrics = {"val_loss": trial.config["x"], "text": len(text), "count": counter.count}
                metrics["attempt"] = trial.attempt
                trial.report(metrics, save=lambda folder: (folder / "text").write_text(text))
                counter.count += 1
            assert "torch" not in sys.modules
        """,
        space={"x": {"choice": [1, 2, 3]}},
        search="grid",
        scheduler=ASHA,
    )
    assert column(sweep, "attempt") == [1, 1, 1, 2, 2]
    assert column(sweep, "text") == [1, 1, 1, 2, 3]
    assert column(sweep, "count") == [0, 0, 0, 1, 2]


@pytest.mark.parametrize(("reuse", "processes"), [(True, 1), (False, 3)])
def test_processes_are_reused_unless_the_sweep_says_not(run_script, reuse, processes):
    script = """
        import os
        def train(trial):
            trial.report({"val_loss": 0, "process": os.getpid()})
        """
    sweep = run_script(script, space=SPACE, trials=3, reuse_processes=reuse)
    assert len(set(column(sweep, "process"))) == processes
    assert {trial["state"] for trial in sweep.trials()} == {"completed"}


def test_libraries_imported_inside_train_are_seeded(run_script):
    script = """
        def train(trial):
            import random, numpy, torch
            drawn = [random.random(), numpy.random.rand(), torch.rand(1).item()]
            for seed in (random.seed, numpy.random.seed, torch.manual_seed):
                seed(trial.seed)
            assert drawn == [random.random(), numpy.random.rand(), torch.rand(1).item()]
            trial.report({"val_loss": drawn[2]})
        """
    assert len(set(column(run_script(script, space=SPACE, trials=2), "val_loss"))) == 2


def test_leaving_early_completes_the_trial(run_script):
    leaves = ["break", "return", "exit", "exit without a status", "return later", "exit later"]
    sweep = run_script(
        """
        import sys
        def train(trial):
            leave = trial.config["leave"]
            for epoch in trial.epochs():
                if epoch == 3:
                    return sys.exit(0) if leave == "exit later" else None
                trial.report({"val_loss": float("nan") if epoch == 2 else 1})
                if leave == "break":
                    break
                if leave == "return":
                    return
                if leave in ("exit", "exit without a status"):
                    sys.exit(0 if leave == "exit" else None)
        """,
        space={"leave": {"choice": leaves}},
        search="grid",
    )
    ends = [(trial["state"], trial["epochs"], len(trial["attempts"])) for trial in sweep.trials()]
    assert ends == [("completed", epochs, 1) for epochs in (1, 1, 1, 1, 2, 2)]
    assert list(map(str, column(sweep, "val_loss"))) == ["1.0"] * 4 + ["1.0", "nan"] * 2


def test_an_exit_that_the_script_did_not_choose_completes_nothing(run_script):
    sweep = run_script(
        """
        import os, signal, sys
        class Terminated(SystemExit): pass
        def train(trial):
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
            for epoch in trial.epochs():
                trial.report({"val_loss": trial.attempt}, save=lambda to: (to / "x").touch())
                if trial.attempt == 1:
                    signal.raise_signal(signal.SIGTERM)
                if trial.attempt == 2:
                    raise Terminated
                if trial.attempt == 3:
                    sys.exit(3)
                if os.fork() == 0:
                    sys.exit(0)
                os.wait()
        """,
        limits={"retries": 3},
    )
    assert column(sweep, "val_loss") == [4, 4, 4]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("list(trial.epochs())", "epoch 1 ended without a report"),
        ("return", "returned without a report"),
        ("trial.report({'loss': 1})", "lacks 'val_loss', the sweep's metric; it has loss"),
        ("raise ValueError('one\\ntwo \\udcff')", "ValueError: one two ?"),
    ],
)
def test_a_mistake_is_named(run_script, body, message):
    (trial,) = run_script(f"def train(trial): {body}", status=1).trials()
    assert trial["state"] == "failed" and message in trial["error"]


def test_never_calling_main_is_named(run_script):
    (trial,) = run_script("def train(trial): pass", call_main=False, status=1).trials()
    assert "rung.main" in trial["error"]


def test_a_traceback_and_heavy_printing_reach_the_log(run_script):
    script = """
        import sys
        def train(trial):
            for line in range(20_000):
                print("x" * 100, line, file=sys.stdout if line % 2 else sys.stderr)
            1 / 0
        """
    sweep = run_script(script, status=1)
    assert "ZeroDivisionError" in sweep.trials()[0]["error"]
    log = rung_program("logs", sweep.folder, 0).stdout
    assert "x 19999\n" in log and log.count("Traceback") == 1 and "1 / 0" in log


def test_a_trial_and_its_children_start_no_sweeps_or_trials(run_script):
    sweep = run_script("""
        import subprocess, sys
        def train(trial):
            refusals = []
            for call in ("rung.run({})", "rung.main(print)"):
                try:
                    eval(call)
                except rung.RungError as error:
                    refusals.append(str(error))
                child = [sys.executable, "-c", f"import rung; {call}"]
                refusals.append(subprocess.run(child, capture_output=True, text=True).stderr)
            trial.report({"val_loss": sum("called inside a trial" in text for text in refusals)})
        """)
    assert column(sweep, "val_loss") == [4]


def test_a_dotted_name_reads_the_same_in_a_sweep_and_alone(run_script, tmp_path):
    script = """
        def train(trial):
            config = trial.config
            print("config", dict(config))
            trial.report({"val_loss": config["optim.lr"] + config["optim"]["lr"]})
        """
    sweep = run_script(script, space={"optim.lr": 0.25})
    assert column(sweep, "val_loss") == [0.5] and sweep.best().config["optim"]["lr"] == 0.25
    alone = python(tmp_path / "train.py", "optim.lr=0.25").stdout.splitlines()
    assert alone == ["config {'optim.lr': 0.25}", "epoch 1  val_loss 0.5"]
    assert alone[0] in rung_program("logs", sweep.folder, 0).stdout


def test_a_spawned_child_does_not_start_a_trial_of_its_own(run_script):
    sweep = run_script("""
        import multiprocessing
        def train(trial):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                trial.report({"val_loss": pool.apply_async(abs, [-2]).get(timeout=60)})
        """)
    assert column(sweep, "val_loss") == [2]


def test_a_script_runs_alone_with_given_or_default_values(tmp_path):
    script = tmp_path / "train.py"
    script.write_text("""import rung
def train(trial):
    print(trial.config)
    for epoch in trial.epochs():
        trial.report({"val_loss": trial.config["lr"] * epoch})
rung.main(train, defaults={"net": {"depth": 2, "act": "relu"}})
""")
    assert python(
        script, "lr=.5", "net.act=gelu", "aug=False", "--epochs", "2"
    ).stdout.splitlines() == [
        "{'net': {'depth': 2, 'act': 'gelu'}, 'lr': 0.5, 'aug': False}",
        "epoch 1  val_loss 0.5",
        "epoch 2  val_loss 1",
    ]
    lacking = python(script)
    assert lacking.returncode == 1 and "train.py lr=VALUE" in lacking.stderr
