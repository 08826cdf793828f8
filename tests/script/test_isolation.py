"""Neither an edit nor a shared path lets one trial, or the user, change another's results."""

import sys
import textwrap

import pytest

from harness import rung
from sweeps.toy import Sweep, one_each

THREE = {"scheduler": {"type": "none"}, **one_each("x", [1, 2, 3])}
# The first trial plays the user, who breaks one file and deletes another.
EDIT = """
def edit(home):
    import os
    open(f"{home}/train.py", "w").write("def broken(:")
    open(f"{home}/settings.json", "w").write("20")
    open(f"{home}/data/loader.py", "w").write("VALUE = 200")
    os.path.exists(f"{home}/lazy.py") and os.remove(f"{home}/lazy.py")
"""


def project(home, main):
    (home / "data").mkdir()
    files = {"data/loader.py": "VALUE = 100", "lazy.py": "VALUE = 1", "settings.json": "10"}
    for name, text in {**files, "train.py": EDIT + textwrap.dedent(main)}.items():
        (home / name).write_text(text)


@pytest.mark.parametrize("fork", [True, False])
@pytest.mark.parametrize("is_absolute", [False, True])
def test_every_trial_of_a_script_trains_the_code_of_the_runs_start(tmp_path, fork, is_absolute):
    main = f"""
    import json
    edit({str(tmp_path)!r})
    import lazy, data.loader
    print("val_loss:", lazy.VALUE + json.load(open("settings.json")) + data.loader.VALUE)
    """
    project(tmp_path, main)
    (tmp_path / "train.py").write_text("import numpy" + (tmp_path / "train.py").read_text())
    run = [sys.executable, str(tmp_path / "train.py") if is_absolute else "train.py", "$x"]
    sweep = Sweep(tmp_path, script={"run": run, "fork": fork}, **THREE)
    sweep.run(cpus=1)
    assert [trial["metrics"]["val_loss"] for trial in sweep.trials()] == [111] * 3


@pytest.mark.parametrize("flags", [[], ["-S"]])
def test_so_does_every_trial_of_a_command(tmp_path, flags):
    main = f"""
    import os, rung
    {"import lazy, data.loader" if flags else ""}
    def train(trial):
        edit({str(tmp_path)!r})
        import lazy, data.loader
        assert os.getcwd() == {str(tmp_path)!r}
        assert {bool(flags)} or os.path.dirname(__file__) == os.getcwd()
        for _ in trial.epochs():
            trial.report(dict(val_loss=lazy.VALUE + data.loader.VALUE))
    rung.main(train)
    """
    project(tmp_path, main)
    keys = {**THREE, "scheduler": {"type": "none", "max_epochs": 1}}
    sweep = Sweep(
        tmp_path, command=[sys.executable, *flags, "train.py"], reuse_processes=False, **keys
    )
    sweep.run(cpus=1)
    assert [trial["metrics"]["val_loss"] for trial in sweep.trials()] == [101] * 3


def saving(home, statement, *words):
    (home / "work").mkdir(exist_ok=True)
    source = f"import os, sys, torch\nprint('val_loss:', sys.argv[1])\n{statement}\n"
    (home / "work/train.py").write_text(source)
    return Sweep(home / "work", script={"run": [sys.executable, "train.py", "$x", *words]}, **THREE)


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize("statement", [
    "torch.save(float(sys.argv[1]), {!r})",
    "open({!r}, 'w').write(sys.argv[1])",
    "open('draft', 'w').write(sys.argv[1]); os.replace('draft', {!r})",
    "try: open('data/model.pt', 'w').write(sys.argv[1])\nexcept OSError: pass",
])  # fmt: skip
def test_the_sweep_stops_before_a_shared_file_is_overwritten(tmp_path, statement, exists):
    shared = tmp_path / "disk/model.pt"
    shared.parent.mkdir()
    if exists:
        shared.write_text("mine")
    sweep = saving(tmp_path, statement.format(str(shared)))
    (tmp_path / "work/data").symlink_to(shared.parent)
    assert f"about to overwrite {shared}" in sweep.run(cpus=1, status=1).stderr
    assert sweep.states() == ["completed"] * (not exists) + ["failed"]
    assert not exists or shared.read_text() == "mine"


@pytest.mark.parametrize("folder", ["data/me", ".work"])
def test_no_folders_name_lets_a_script_replace_the_users_model(tmp_path, folder):
    mine = tmp_path / folder / "clf.pkl"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    (tmp_path / "train.py").write_text(f"open({str(mine)!r}, 'w'); print('val_loss: 1')")
    Sweep(tmp_path, script={"run": [sys.executable, "train.py"]}).run(status=1)
    assert mine.read_text() == "mine"


def test_a_trial_keeps_its_own_file_over_a_resume_and_reads_a_folder_of_inputs(tmp_path):
    (tmp_path / "pretrained").mkdir()
    statement = f"torch.save(1, f'{tmp_path}/model{{sys.argv[1]}}.pt'); open(sys.argv[3] + '/go')"
    (tmp_path / "pretrained/params.txt").touch()
    sweep = saving(tmp_path, statement, "--ckpt_dir", str(tmp_path / "pretrained"))
    sweep.run(status=1)
    (tmp_path / "pretrained/go").touch()
    rung("resume", sweep.dir, "--retry-failed")
    assert sweep.states() == ["completed"] * 3


def test_an_output_option_and_linked_results_lead_to_the_trials_own_folder(tmp_path):
    disk = tmp_path / "disk"
    (disk / "results").mkdir(parents=True)
    for name in ("model.pt", "results/model.pt", "large.pt"):
        (disk / name).write_text("mine")
    statement = "for name in (f'{sys.argv[3]}/model.pt', 'checkpoints/model.pt', 'large.pt'):"
    statement += " open(name, 'w').write(sys.argv[1])"
    sweep = saving(tmp_path, statement, "--output_dir", str(disk))
    (tmp_path / "work/checkpoints").symlink_to(disk / "results")
    (tmp_path / "work/large.pt").symlink_to(disk / "large.pt")
    sweep.run()
    assert {file.read_text() for file in disk.rglob("*.pt")} == {"mine"}
    rung("best", sweep.dir, "--out", f"{tmp_path}/best/")
    assert [file.read_text() for file in tmp_path.glob("best/**/*.pt")] == ["1"] * 3


def test_trials_may_share_what_they_prepare_and_have_files_of_their_own_anywhere(tmp_path):
    (tmp_path / "work/data").mkdir(parents=True)
    own = f"torch.save(1, f'{tmp_path}/model{{sys.argv[1]}}.pt')"
    sweep = saving(
        tmp_path,
        f"torch.save(1, 'data/train.pt'); torch.save(1, '{tmp_path}/cora.pt'); {own}; {own}",
    )
    sweep.run()
    assert sweep.states() == ["completed"] * 3
