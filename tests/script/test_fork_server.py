"""The fork server, driven as the worker drives it, and judged against a fresh interpreter."""

import contextlib
import gzip
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from harness import ROOT, wait_until

SOURCES = {file.name: file.read_text() for file in ROOT.glob("script/runner/fork_server/*.py")}
# The server must work in whatever Python a user has: set this to try another.
PYTHON = os.environ.get("RUNG_TEST_PYTHON", sys.executable)
# It leaves a line for each process that imports it, which tells a preload from a plain import.
COUNTED = "import os\nwith open(os.environ['IMPORTS'], 'a') as log: print(__name__, file=log)\n"


class Project:
    """A working folder, a folder of installed libraries, and a server for them."""

    def __init__(self, root):
        self.work, self.trial, self.imports = root / "work", root / "trial", root / "imports"
        self.libraries = root / "site-packages"
        self.environment = {**os.environ, "PYTHONPATH": str(self.libraries)}
        self.environment.update(IMPORTS=str(self.imports), PYTHONUNBUFFERED="")
        self.variables = {"PWD": str(self.trial), "MASTER_PORT": "1234"}
        self.server = None
        self.imports.touch()
        self.install("heavy")

    def install(self, name, text=""):
        self.write(self.libraries / f"{name}.py", COUNTED + textwrap.dedent(text))

    def write(self, name, text):
        (self.work / name).parent.mkdir(parents=True, exist_ok=True)
        (self.work / name).write_text(textwrap.dedent(text))

    def start(self, script=None, target=("train.py",), flags=(), python=PYTHON):
        if script is not None:
            self.write("train.py", script)
        self.target, self.interpreter = list(target), [python, *flags]
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self.server = subprocess.Popen(
                [
                    "sh",
                    "-c",
                    'exec "$@" 3<&0 </dev/null',
                    "sh",
                    *self.interpreter,
                    "-c",
                    SOURCES["__main__.py"],
                    json.dumps(SOURCES),
                    *target,
                ],
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                cwd=self.work,
                env=self.environment,
            )
            ours.settimeout(120)
            self.channel = ours.makefile("rw")
        greeting = self.receive()
        self.preloaded = self.imports.read_text().split()
        return greeting

    def receive(self):
        return json.loads(self.channel.readline())

    def mirror(self):
        shutil.rmtree(self.trial, ignore_errors=True)
        shutil.copytree(self.work, self.trial)

    def request(self, *words, **fields):
        """Returns the server's answer, and leaves the trial's pipe in self.output."""
        self.mirror()
        reading, writing = os.pipe()
        request = {
            "argv": [*self.target, *words],
            "folder": str(self.trial),
            "environment": self.variables,
            "output": f"/proc/{os.getpid()}/fd/{writing}",
        }
        print(json.dumps({**request, **fields}), file=self.channel, flush=True)
        answer = self.receive()
        os.close(writing)
        self.output = os.fdopen(reading)
        return answer

    def files(self):
        return {path.name: path.read_bytes() for path in self.trial.glob("*.out")}

    def forked(self, *words):
        answer = self.request(*words)
        assert "pid" in answer, answer
        with self.output:
            text = self.output.read()
        end = self.receive()
        return text, end["code"] - end["signal"], self.files()

    def fresh(self, *words):
        self.mirror()
        done = subprocess.run(
            [*self.interpreter, *self.target, *words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=self.trial,
            env={**self.environment, **self.variables},
            start_new_session=True,
            text=True,
        )
        return done.stdout, done.returncode, self.files()

    def same_as_fresh(self, *words):
        expected = self.fresh(*words)
        assert self.forked(*words) == expected
        return expected


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    if project.server:
        project.channel.close()
        project.server.wait(timeout=60)


READY = {"ready": True}
SURROUNDINGS = """
    import heavy
    import os, pickle, signal, sys, threading, __main__
    class Point: pass
    print(sorted(globals()), __name__, __file__, __package__, __cached__, __doc__)
    print(__spec__ and __spec__.name, type(__loader__), type(__builtins__), __main__.Point)
    print(sys.argv, type(sys.argv), getattr(sys, "orig_argv", 0), sys.path, sys.flags)
    print(os.getcwd(), sorted(item for item in os.environ.items() if "PWD" not in item[0]))
    print(os.environ["PWD"], os.getcwd, os.getpid, len(sys.meta_path), hasattr(sys, "ps2"))
    print(pickle.loads(pickle.dumps(Point())).__class__, sorted(os.listdir("/proc/self/fd")))
    print(os.getsid(0) == os.getpid() == threading.main_thread().native_id, repr(sys.stdin.read()))
    print([line for line in open("/proc/self/status") if line[:6] in ("SigBlk", "SigIgn")])
    print([signal.getsignal(number) for number in range(1, 32)])
    print(open("/proc/self/cmdline").read().replace("\\0", " ").split())
    for stream in (sys.stdout, sys.stderr):
        print(stream, stream.seekable(), stream.line_buffering, stream.errors, stream.buffer)
    sys.stdout.reconfigure(encoding="latin-1")
    print("to the other stream", file=sys.stderr)
    """


@pytest.mark.parametrize(
    ("file", "target", "flags"),
    [
        ("train.py", ["train.py"], []),
        ("src/train.py", ["./src/train.py"], ["-u", "-O"]),
        ("pkg/sub/train.py", ["-m", "pkg.sub.train"], []),
        ("pkg/__main__.py", ["-m", "pkg"], ["-W", "ignore"]),
    ],
)
def test_a_script_finds_itself_as_in_a_fresh_process(project, file, target, flags):
    project.write(file, SURROUNDINGS)
    project.environment["PYTHONPATH"] += ":relative"
    assert project.start(target=target, flags=flags) == READY
    assert project.preloaded == ["heavy"]
    for words in (["--lr", "0.1"], ["two words", "", "é"]):
        assert project.same_as_fresh(*words)[1] == 0


ENDINGS = {
    "pass": 0,
    "sys.exit(3)": 3,
    "sys.exit('a message')": 1,
    "os._exit(4)": 4,
    "fail()": 1,
    "exec('1 / 0')": 1,
    "del noisy; sys.excepthook = lambda *error: traceback.print_tb(error[2]); fail()": 1,
    "del noisy; sys.excepthook = lambda *error: sys.exit(5); fail()": 5,
    "raise KeyboardInterrupt": -signal.SIGINT,
    "os.kill(os.getpid(), signal.SIGTERM)": -signal.SIGTERM,
    "os.fork() and os.wait()": 0,
}


@pytest.mark.parametrize("target", [["train.py"], ["-m", "train"]])
def test_every_ending_is_that_of_a_fresh_process(project, target):
    project.install("heavy", "import atexit; atexit.register(print, 'library exit')")
    script = """
        import heavy
        import atexit, ctypes, os, signal, sys, threading, time, traceback
        def fail():
            raise ValueError("bad") from KeyError("cause")
        def late():
            threading.main_thread().join()
            print("thread")
        class Noisy:
            def __del__(self): print("finalized", os.sep)
        noisy = Noisy()
        atexit.register(print, "script exit")
        if "fork" not in sys.argv[1]:
            threading.Thread(target=late).start()
        ctypes.CDLL(None).puts(b"from C")
        exec(sys.argv[1])
        """
    assert project.start(script, target) == READY
    for ending, status in ENDINGS.items():
        assert project.same_as_fresh(ending)[1] == status, ending


@pytest.mark.parametrize("holder", ["None", "keep", "globals()", "(text, packed, noisy)"])
def test_files_left_open_are_completed_whatever_still_refers_to_them(project, holder):
    script = f"""
        import heavy
        import gzip, logging, threading, time
        def keep(): pass
        class Noisy:
            def __del__(self): print("finalized")
        noisy, text, packed = Noisy(), open("text.out", "w"), gzip.open("packed.out", "wt")
        print("text", file=text)
        print("packed", file=packed)
        logging.basicConfig(filename="log.out")
        logging.error("logged")
        heavy.cache = {holder}
        """
    assert project.start(script) == READY
    output, status, files = project.forked()
    assert output.endswith("finalized\n") and status == 0
    assert files["text.out"] == b"text\n" and files["log.out"] == b"ERROR:root:logged\n"
    if holder != "None":  # Among garbage, Python itself closes the layers in no certain order.
        assert output == "finalized\n"
        assert gzip.decompress(files["packed.out"]) == b"packed\n"


def test_a_buffer_that_a_stopped_thread_still_reads_is_left_alone(project):
    script = """
        import heavy
        import io, threading, time
        def send(view): time.sleep(60)
        threading.Thread(target=send, args=[io.BytesIO(b"sent").getbuffer()], daemon=True).start()
        """
    assert project.start(script) == READY
    assert project.same_as_fresh() == ("", 0, {})


def test_processes_of_every_kind_can_be_started(project):
    script = """
        import heavy
        import multiprocessing, os, sys
        class Job:
            def run(self): return __name__, __file__, os.getcwd(), sys.argv, sys.path[0]
        if __name__ == "__main__":
            print(multiprocessing.process.ORIGINAL_DIR)
            for method in ("fork", "spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.apply(Job().run), flush=True)
        """
    assert project.start(script) == READY
    assert project.same_as_fresh("word")[0].count("__mp_main__") == 2


def test_each_trial_gets_what_libraries_print_and_warn(project):
    library = """
        import sys, warnings
        print("buffered")
        print("at once", file=sys.stderr)
        os.write(1, b"x" * 100_000)
        warnings.warn("old", DeprecationWarning, stacklevel=2)
        """
    project.install("heavy", library)
    assert project.start("'''Doc.'''\nimport heavy\nprint('script')") == READY
    for _ in range(2):
        assert "train.py:2: DeprecationWarning" in project.same_as_fresh()[0]


def test_unseeded_generators_differ_and_seeded_ones_do_not(project):
    project.install("heavy", "import random; free, fixed = random.Random(), random.Random(1)")
    script = """
        import heavy, multiprocessing, random, numpy.random
        print(heavy.fixed.random(), heavy.free.random(), random.random(), numpy.random.rand())
        print(multiprocessing.current_process().authkey.hex())
        """
    assert project.start(script, python=sys.executable) == READY
    first, second = (project.forked()[0].split() for _ in range(2))
    assert [a == b for a, b in zip(first, second)] == [True, False, False, False, False]


@pytest.mark.parametrize(
    ("between", "is_preloaded"),
    [
        ("RATE: float = 1e-3\nlog = logging.getLogger(__name__)", True),
        ("class A(dict):\n  @property\n  def f(self, x=1): print(x)", True),
        ("try:\n  import absent\nexcept ImportError:\n  absent = None", True),
        ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n  import absent", True),
        ("from own.plain import f", True),
        ("from own import plain", True),
        ("from own import setup", False),
        ("import own.relative", False),
        ("os.environ['MODE'] = 'set'", False),
        ("class A:\n  os.environ.update(MODE='set')", False),
        ("def f(x=os.environ.setdefault('MODE', 'set')): pass", False),
        ("try:\n  import absent\nexcept ImportError:\n  os.environ['MODE'] = 'set'", False),
        ("sys.path.insert(0, 'vendor')", False),
        ("sys.path += ['vendor']", False),
        ("print('first')", False),
        ("if len(sys.argv) < 2:\n  raise SystemExit", False),
        ("import absent", False),
    ],
)
def test_preloading_stops_at_whatever_could_influence_an_import(project, between, is_preloaded):
    project.install("later", "print('mode', os.environ.get('MODE'))")
    project.write("vendor/later.py", "print('vendored')")
    project.write("own/__init__.py", "")
    project.write("own/plain.py", "def f(): pass\nif __name__ == '__main__': f()")
    project.write("own/setup.py", "import os\nos.environ['MODE'] = 'set'")
    project.write("own/relative.py", "from . import setup")
    assert project.start(f"import heavy, logging, os, sys\n{between}\nimport later") == READY
    assert project.preloaded == (["heavy", "later"] if is_preloaded else ["heavy"])
    project.same_as_fresh()


def test_the_users_modules_are_followed_but_never_preloaded(project):
    project.write("model.py", f"import heavy\n{COUNTED}print(__file__)")
    assert project.start("import model") == READY
    assert project.preloaded == ["heavy"]
    project.write("model.py", "import heavy, os\nprint('edited')")
    assert project.same_as_fresh()[0] == "edited\n"


@pytest.mark.parametrize(
    ("library", "reason"),
    [
        ("value = os.path.abspath('out')", "odd asks for the working folder"),
        ("import pathlib; value = pathlib.Path.cwd()", "odd asks for the working folder"),
        ("import sys; value = sys.argv[1:]", "odd asks for the command line"),
        ("import sys; value = '--fast' in sys.argv", "odd asks for the command line"),
        ("import __main__; value = getattr(__main__, '__file__', 0)", "the script's file"),
        ("os.chdir('/'); value = 0", "changes the working folder"),
        ("pid = os.getpid(); value = 0", "odd asks for the process's id"),
        ("import uuid; value = uuid.uuid4().version", "odd asks for random bytes"),
        ("import random; random.seed(1); value = 0", "seeds a global generator"),
        ("import _thread, time; _thread.start_new_thread(time.sleep, (9,)); value = 0", "threads"),
        ("log = open(__file__); value = log.read(3)", "odd.py open"),
        ("import multiprocessing; value = multiprocessing.get_context('fork').Lock()", ""),
        ("import settings; value = settings.__file__", "work/settings.py"),
        ("raise OSError('broken')", "raises OSError"),
    ],
)
def test_an_import_that_trials_cannot_share_is_left_to_them(project, library, reason):
    project.install("odd", library)
    project.write("settings.py", COUNTED)
    refusal = project.start("import odd")["refused"]
    assert "`import odd`" in refusal and reason in refusal
    assert project.server.wait() == 0

    assert project.start("import heavy, odd, os\nprint(odd.value, len(os.environ))") == READY
    assert "settings" not in project.preloaded
    project.imports.write_text("")
    forked = project.forked("--fast")
    assert "heavy" not in project.imports.read_text()
    assert forked == project.fresh("--fast")


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("import json", "imports no installed library"),
        ("import os\nos.environ['A'] = '1'\nimport heavy", "train.py:2 could influence"),
        ("import heavy\n(", "cannot be read as Python"),
    ],
)
def test_a_script_with_nothing_to_preload_is_refused(project, script, reason):
    assert reason in project.start(script)["refused"]
    assert project.preloaded == []


def test_a_library_may_keep_a_function_that_was_being_watched(project):
    project.install("heavy", "class Files:\n  folder = os.getcwd")
    assert project.start("import heavy\nprint(heavy.Files().folder())") == READY
    assert project.same_as_fresh()[0] == f"{project.trial}\n"


def test_a_library_that_names_the_program_is_not_preloaded_for_a_module(project):
    project.install("heavy", "import sys; program = sys.argv[0]")
    assert "command line" in project.start("import heavy", ["-m", "train"])["refused"]


def test_a_file_that_hides_a_standard_module_is_not_run(project):
    project.write("random.py", COUNTED)
    assert "random.py hides" in project.start("import heavy, random")["refused"]
    assert project.preloaded == []


def test_a_request_that_cannot_be_met_is_refused_and_the_next_is_served(project):
    project.install("heavy", "level = os.environ.get('LEVEL')")
    assert project.start("import heavy\nprint('ran')") == READY
    for fields, reason in [
        ({"environment": {"LEVEL": "2"}}, "LEVEL differs"),
        ({"environment": {"OMP_NUM_THREADS": "99"}}, "OMP_NUM_THREADS differs"),
        ({"argv": ["other.py"]}, "for train.py"),
        ({"output": str(project.work / "absent")}, "could not be set up"),
    ]:
        assert reason in project.request(**fields)["refused"]
        project.output.close()
    assert project.forked()[:2] == ("ran\n", 0)
    project.write("train.py", "import os\nos.environ['LEVEL'] = '2'\nimport heavy")
    assert "edited" in project.request()["refused"]
    project.output.close()


def state_of(process):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0]


WAITS = "import heavy, time\nprint('up', flush=True)\ntime.sleep(100)"


def test_a_trial_can_be_stopped_continued_and_ended(project):
    assert project.start(WAITS) == READY
    for number in (signal.SIGTERM, signal.SIGKILL):
        trial = project.request()["pid"]
        for _ in range(5):
            os.killpg(trial, signal.SIGSTOP)
            wait_until(lambda trial=trial: state_of(trial) == "T")
            os.killpg(trial, signal.SIGCONT)
        with project.output:
            assert project.output.readline() == "up\n"
        os.killpg(trial, number)
        assert project.receive() == {"code": 0, "signal": number}


@pytest.mark.parametrize("loss", ["worker", "server"])
def test_no_trial_outlives_its_worker_or_its_server(project, loss):
    assert project.start(WAITS) == READY
    trial = project.request()["pid"]
    os.killpg(trial, signal.SIGSTOP)
    project.channel.close() if loss == "worker" else project.server.kill()
    wait_until(lambda: state_of(trial) in (None, "Z"))
    project.output.close()


def test_hydra_sees_the_trials_folder_and_words(project):
    project.write("conf/config.yaml", "lr: 1")
    script = """
        import hydra, os
        @hydra.main("conf", "config", version_base="1.3")
        def main(config):
            hydras = hydra.core.hydra_config.HydraConfig.get()
            print(config, hydras.job.name, hydras.runtime.cwd, hydras.runtime.output_dir)
        main()
        """
    assert project.start(script, python=sys.executable) == READY
    assert f"train {project.trial}" in project.same_as_fresh("lr=2", "hydra.run.dir=out")[0]


def test_pytorch_trains_as_in_a_fresh_process(project):
    project.environment["OMP_NUM_THREADS"] = "2"
    script = """
        import sys, torch, heavy
        from torch.utils.data import DataLoader
        if sys.argv[1:] == ["draw"]:
            sys.exit(print(torch.rand(1).item()))
        torch.manual_seed(0)
        model = torch.nn.Linear(256, 256)
        for batch in DataLoader(torch.randn(512, 256), 256, shuffle=True, num_workers=1):
            model(batch).square().sum().backward()
        print(torch.get_num_threads(), model.weight.grad.sum().item())
        """
    assert project.start(script, python=sys.executable) == READY
    assert project.preloaded == ["heavy"]
    assert project.same_as_fresh()[1] == 0
    assert project.forked("draw") != project.forked("draw")
