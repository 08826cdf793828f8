"""A trial finds a reused process as the first trial did."""

import gc

import torch

from rung._runtime.memory import Memory

GRID = {"search": "grid", "scheduler": {"type": "none", "max_epochs": 1}}


def trials(count):
    return {"space": {"n": {"choice": list(range(count))}}, **GRID}


def column(sweep, name):
    assert [trial["error"] for trial in sweep.trials() if trial["error"]] == []
    return [report["metrics"][name] for report in sweep.metrics()]


def test_pythons_settings_are_put_back_and_garbage_is_collected(run_script):
    sweep = run_script(
        """
        import gc, io, logging, os, signal, sys, tempfile, warnings, weakref

        os.umask(0o22)
        os.environ.update(CHANGED="before", REMOVED="before")
        logging.getLogger("early").addHandler(logging.NullHandler())

        def settings():
            loggers = map(logging.getLogger, [None, "early", "late"])
            return [
                os.getcwd(), [os.environ.get(name) for name in ("CHANGED", "REMOVED", "ADDED")],
                [(list(each.handlers), each.level, each.propagate) for each in loggers],
                logging.root.manager.disable, list(sys.path), list(sys.argv), sys.stdout,
                sys.stderr, sys.excepthook, sys.getrecursionlimit(), list(warnings.filters),
                signal.getsignal(signal.SIGTERM), signal.alarm(0), gc.isenabled(), os.umask(0o22),
            ]

        class Cycle:
            def __init__(self): self.me = self

        first, alive = None, weakref.WeakSet()

        def train(trial):
            global first
            first = first or settings()
            assert settings() == first, settings()
            print("the streams are open")
            trial.report({"val_loss": len(alive), "process": os.getpid()})

            alive.add(Cycle())
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
            os.environ.update(CHANGED="after", ADDED="after")
            del os.environ["REMOVED"]
            logging.basicConfig(level=logging.DEBUG)
            logging.getLogger("early").handlers.clear()
            logging.getLogger("late").addHandler(logging.StreamHandler())
            logging.getLogger("late").propagate = False
            logging.disable()
            sys.path.insert(0, "elsewhere")
            sys.argv = ["other"]
            sys.stdout, sys.stderr = io.TextIOWrapper(sys.stdout.buffer), io.StringIO()
            sys.excepthook = print
            sys.setrecursionlimit(5000)
            warnings.simplefilter("error")
            signal.signal(signal.SIGTERM, print)
            signal.signal(signal.SIGALRM, print)
            signal.alarm(100)
            gc.disable()
            os.umask(0o27)
        """,
        **trials(3),
    )
    assert column(sweep, "val_loss") == [0, 0, 0]
    assert len(set(column(sweep, "process"))) == 1


def test_what_a_library_sets_up_on_import_stays_and_what_the_trial_did_goes(run_script, tmp_path):
    (tmp_path / "library.py").write_text(
        "import logging, os, sys\n"
        "os.environ['LIBRARY'] = '1'\n"
        "sys.path.append('plugins')\n"
        "logging.root.addHandler(logging.NullHandler())\n"
        "logging.getLogger('library').setLevel(5)\n"
    )
    sweep = run_script(
        """
        import os, sys
        def train(trial):
            import logging
            leaked = ("TRIAL" in os.environ) + ("own" in sys.path)
            os.environ["TRIAL"] = "1"
            sys.path.append("own")
            logging.root.addHandler(logging.StreamHandler())
            import library
            kept = [os.environ["LIBRARY"], sys.path.count("plugins"), len(logging.root.handlers)]
            assert kept == ["1", 1, 2], kept
            trial.report({"val_loss": leaked, "level": logging.getLogger("library").level})
        """,
        **trials(3),
    )
    assert column(sweep, "val_loss") == [0, 0, 0] and column(sweep, "level") == [5, 5, 5]


def test_what_a_trial_does_while_a_checkpoints_writer_imports_goes_too(run_script, tmp_path):
    (tmp_path / "slow.py").write_text(
        "from __main__ import meeting\nmeeting.wait()\nmeeting.wait()"
    )
    sweep = run_script(
        """
        import os, threading, types
        from rung._checkpoints.writer import LARGE, Writer
        meeting = threading.Barrier(2, timeout=20)

        def train(trial):
            if trial.id == 1:
                return float("TRIAL" in os.environ)
            writer = Writer(types.SimpleNamespace(tell=print), {"background_writing": True})
            writer.submit(lambda: __import__("slow"), LARGE)
            writer.start(epoch=1)
            meeting.wait()
            os.environ["TRIAL"] = "1"
            meeting.wait()
            writer.wait()
            return 0
        """,
        **trials(2),
    )
    assert column(sweep, "val_loss") == [0, 0]


def test_pytorchs_settings_are_put_back_and_every_trial_compiles(run_script):
    sweep = run_script(
        """
        first = None

        def train(trial):
            global first
            import numpy, torch
            backends = torch.backends
            settings = [
                torch.ones(1).dtype, torch.ones(1).device, torch.is_grad_enabled(),
                torch.is_anomaly_enabled(), torch.get_num_threads(), numpy.geterr(),
                torch.are_deterministic_algorithms_enabled(), torch.get_float32_matmul_precision(),
                backends.cudnn.benchmark, backends.cudnn.allow_tf32,
                backends.cuda.matmul.allow_tf32, torch.is_autocast_enabled("cpu"),
            ]
            first = first or settings
            assert settings == first, settings

            graphs, label = [], str(trial.id)
            def backend(graph, inputs):
                graphs.append(graph)
                return graph.forward
            torch.compile(lambda x: x + len(label), backend=backend)(torch.ones(1))
            trial.report({"val_loss": len(graphs)})

            if trial.id % 2:
                torch.set_float32_matmul_precision("medium")
            else:
                backends.cuda.matmul.fp32_precision = "tf32"
            backends.cudnn.benchmark, backends.cudnn.allow_tf32 = True, False
            torch.set_default_dtype(torch.float64)
            torch.set_default_device("meta")
            torch.set_grad_enabled(False)
            torch.set_anomaly_enabled(True)
            torch.set_num_threads(3)
            torch.set_autocast_enabled("cpu", True)
            torch.use_deterministic_algorithms(True)
            numpy.seterr(all="raise")
        """,
        **trials(10),
    )
    assert column(sweep, "val_loss") == [1] * 10


def test_cudas_cache_is_emptied_once_the_garbage_is_gone_and_only_if_in_use(monkeypatch):
    class Cycle:
        def __del__(self):
            events.append("collected")

    events, memory = [], Memory()
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: events.append("emptied"))
    try:
        memory.release()
        monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
        cycle = Cycle()
        cycle.itself = cycle
        del cycle
        memory.release()
    finally:
        gc.unfreeze()
    assert events == ["collected", "emptied"]


def test_a_model_that_outlived_its_trial_in_a_global_is_freed_once_replaced(run_script):
    sweep = run_script(
        """
        import weakref
        class Model: pass
        made = []

        def train(trial):
            global latest
            import decimal
            alive = sum(each() is not None for each in made)
            latest = Model()
            latest.itself = latest
            made.append(weakref.ref(latest))
            trial.report({"val_loss": alive})
        """,
        trials=6,
        space={"x": {"uniform": [0, 1]}},
    )
    assert [row["metrics"]["val_loss"] for row in sweep.metrics()] == [0, 1, 1, 1, 1, 1]
