"""Settings that must reach the trainer as shown, and output that must say what is so."""

import json
import os
import resource

import pytest

from harness import rung, rung_json
from sweeps.toy import Sweep, epochs

RANGE = {"uniform": [0, 1]}


@pytest.mark.parametrize(
    ("space", "arguments", "keys", "expected"),
    [
        ({"optim.lr": RANGE}, ["space.optim.lr=0.5"], {}, {"optim.lr": 0.5}),
        ({"optim.lr": RANGE}, ["space.optim.lr.uniform=[2, 2]"], {}, {"optim.lr": 2}),
        ({"optim.lr": 1}, ["space.optim.decay=3"], {}, {"optim.lr": 1, "optim.decay": 3}),
        ({"optim": {"lr": RANGE}}, ["space.optim.lr=0.5"], {}, {"optim": {"lr": 0.5}}),
        ({"optim.lr": RANGE}, [], {"start_with": [{"optim": {"lr": 0.5}}]}, {"optim.lr": 0.5}),
        ({"a": {"b": RANGE}}, [], {"start_with": [{"a.b": 0.5}]}, {"a": {"b": 0.5}}),
    ],
)
def test_dotted_and_nested_names_are_the_same(tmp_path, space, arguments, keys, expected):
    sweep = Sweep(tmp_path, space=space, trials=1, scheduler=epochs(1), **keys)
    sweep.run(*(f"--set={argument}" for argument in arguments))
    given = json.loads(rung_json("logs", sweep.dir, 0)[0]["output"][0].splitlines()[0])
    assert given == sweep.best()["config"] == expected


def test_a_name_given_both_ways_is_refused(tmp_path):
    sweep = Sweep(tmp_path, space={"optim.lr": RANGE, "optim": {"lr": 0.5}})
    assert "optim.lr is given twice" in sweep.run(status=2).stderr


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"space": {"drop": {"min": 0.1, "max": 0.5}}}, "write {uniform: [0.1, 0.5]}"),
        ({"space": {"a": {"int": [1, 24]}}, "trials": 24}, "try about 15"),
        ({"space": {"a": {"int": [1, 24]}}, "trials": 24, "search": "tpe"}, None),
        ({"space": {"clip": {"value": {"min": 0, "max": 1}}}}, None),
    ],
)
def test_a_space_that_is_valid_but_probably_not_meant_gets_a_warning(tmp_path, keys, words):
    told = rung("check", Sweep(tmp_path, **keys).file).stderr
    assert (words in told and "sweep.yaml:" in told) if words else told == ""


def test_best_out_finds_weights_under_another_name(tmp_path):
    import torch
    from safetensors.torch import save_file

    save_file({"w": torch.arange(3.0)}, tmp_path / "made.safetensors")
    script = "import rung, shutil\ndef train(t): t.report({'val_loss': 1}, save=lambda folder: "
    script += "shutil.copy('made.safetensors', folder / 'model.safetensors'))\nrung.main(train)"
    sweep = Sweep(tmp_path, command=["python", "-c", script])
    sweep.run()
    rung("best", sweep.dir, "--out", tmp_path / "model.pt")
    assert torch.load(tmp_path / "model.pt", weights_only=True)["w"].tolist() == [0, 1, 2]


def test_best_out_copies_a_whole_checkpoint_to_a_folder(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(1), space={"size": 0, "files": ["a.json", "b.txt"]})
    sweep.run()
    assert "a.json, b.txt" in rung("best", sweep.dir, "--out", tmp_path / "a.pt", status=1).stderr
    rung("best", sweep.dir, "--out", f"{tmp_path}/copy/")
    assert sorted(os.listdir(tmp_path / "copy")) == ["a.json", "b.txt"]
    assert "not empty" in rung("best", sweep.dir, "--out", f"{tmp_path}/copy/", status=2).stderr


def test_best_out_names_a_file_that_a_kept_checkpoint_has_lost(tmp_path):
    sweep = Sweep(tmp_path, trials=1, scheduler=epochs(1))
    sweep.run()
    (state,) = sweep.dir.glob("trials/*/checkpoints/*/state.pt")
    state.unlink()
    told = rung("best", sweep.dir, "--out", f"{tmp_path}/copy/", status=1).stderr
    assert f"{state} is missing; see `rung verify`" in told
    assert not list(tmp_path.glob("copy*"))


def test_no_output_carries_an_escape_code(tmp_path):
    name = "loss\x1b[2J\x9b2J"
    script = f"import rung; rung.main(lambda trial: trial.report({{{name!r}: 1}}))"
    sweep = Sweep(
        tmp_path, command=["python", "-c", script], metric=name, mode="min", space={name: name}
    )
    ran = sweep.run()
    texts = [ran.stdout + ran.stderr, rung("check", sweep.file).stdout]
    for command in ("trials", "metrics", "best", "status"):
        for form in [[], ["--json"]] + [["--csv"]] * (command in ("trials", "metrics")):
            texts.append(rung(command, sweep.dir, *form).stdout)
    assert all("2J" in text and "\x1b" not in text and "\x9b" not in text for text in texts)
    assert sweep.best()["metrics"] == {name: 1}


def test_logs_as_json_are_whole_and_never_held_in_memory(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(1))
    sweep.run()
    text = 'é"€\n𝄞' * 3_000_000
    (sweep.dir / "trials/000000/logs/attempt-1-rank-0.log").write_text(text)
    limit = (len(text.encode()) - 1,) * 2
    (attempt,) = rung_json(
        "logs", sweep.dir, 0, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, limit)
    )
    assert attempt["output"] == [text] and attempt["cause"] == "finished"


def test_a_folder_name_that_is_not_utf8_is_refused(tmp_path):
    sweep = Sweep(tmp_path)
    sweep.dir = tmp_path / os.fsdecode(b"caf\xe9")
    assert "caf\\xe9 is not valid UTF-8" in sweep.run(status=2).stderr
    assert not sweep.dir.exists()
