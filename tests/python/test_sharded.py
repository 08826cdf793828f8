"""Trials whose model or optimizer is sharded, beside the same training without rung."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import distributed, nn
from torch.distributed import checkpoint as dcp
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, distribute_tensor, init_device_mesh

import rung
from harness import ROOT, rung_json
from harness import rung as rung_program
from rung._client.program import look_up

SCRIPT = Path(__file__).with_name("sharded_training.py")
script = types.SimpleNamespace(**runpy.run_path(str(SCRIPT)))
CASES = [*script.STEADY, *script.GROWING]


def assert_identical(found, expected):
    torch.testing.assert_close(dict(found), dict(expected), rtol=0, atol=0)


def loss_of(state, case):
    model = script.Net(case)
    model.load_state_dict(state)
    return sum(script.validation_losses(model.eval())) / 7


def sweep_file(folder, ranks=2, **settings):
    settings = {"command": [sys.executable, str(SCRIPT)], "resources": {"ranks": ranks}, **settings}
    (folder / "sweep.yaml").write_text(json.dumps(settings))
    return folder / "sweep.yaml"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """A folder of what two ranks came to without rung."""
    folder = tmp_path_factory.mktemp("plain")
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    ranks = [
        subprocess.Popen([sys.executable, SCRIPT, folder, rank], env=environment) for rank in "01"
    ]
    assert [rank.wait(timeout=240) for rank in ranks] == [0, 0]
    return folder


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Pauses each case twice, kills one, and gives those that ask for it a third rank."""
    folder = tmp_path_factory.mktemp("sharded")
    file = sweep_file(
        folder,
        space={"case": {"choice": [*CASES, *range(3 * len(CASES))]}},
        search="grid",
        scheduler={"type": "asha", "min_epochs": 1, "max_epochs": 4, "reduction_factor": 2},
    )
    rung_program("run", file, "--dir", folder / "sweep", "--cpus=2")
    options = "--retry-failed", "--set=resources.ranks=3", "--cpus=3"
    resumed = rung_program("resume", folder / "sweep", *options)
    (folder / "said").write_text(resumed.stdout + resumed.stderr)
    return rung.Sweep(folder / "sweep")


@pytest.mark.parametrize("case", script.STEADY)
def test_pauses_and_a_kill_change_nothing(case, sweep, plain):
    trial = sweep.trials()[CASES.index(case)]
    assert (trial["error"], trial["epochs"]) == (None, 4)
    assert len(trial["attempts"]) == (4 if case == "rows" else 3)
    result = sweep.best(trial=trial["trial"])
    (weights, first), (_, second) = (torch.load(plain / f"{case}-{rank}.pt") for rank in (0, 1))
    state = result.state_dict()
    assert_identical(state, weights)
    assert list(state) == list(weights)
    assert state["head.weight"].data_ptr() == state["embedding.weight"].data_ptr()
    own = {**first, **second}
    assert own["seen0"] != own["seen1"] and own["mean0"] != own["mean1"]
    assert {name: result.metrics[name] for name in own} == own
    assert result.metrics["loss"] == pytest.approx(loss_of(state, case), rel=1e-6)
    assert (result.checkpoint / "live_weights").exists() == (case == "averaged")


@pytest.mark.parametrize("case", script.GROWING)
def test_a_trial_goes_on_with_more_ranks(case, sweep):
    alone = script.Training(case)
    for epoch in range(1, 5):
        alone.train(epoch)
    result = sweep.best(trial=CASES.index(case))
    assert result.epoch == 4 and "seen2" in result.metrics
    torch.testing.assert_close(result.state_dict(), alone.model.state_dict())
    said = " ".join((sweep.folder.parent / "said").read_text().split())
    assert "3 ranks instead of 2, and 'seen' differed by rank" in said


def test_each_rank_writes_only_its_own_part(sweep):
    result = sweep.best(trial=CASES.index("large"))
    rows = [(result.weights / f"__{rank}_0.distcp").stat().st_size >> 22 for rank in (0, 1)]
    assert rows == [9, 8]
    state = sweep.best(trial=CASES.index("zero")).checkpoint / "state"
    stored = [set(dcp.FileSystemReader(state).read_metadata(rank=r).storage_data) for r in (0, 1)]
    assert all(stored) and not stored[0] & stored[1]
    replicas = sweep.best(trial=CASES.index("replicas")).weights
    assert (replicas / "__1_0.distcp").stat().st_size == 0


def test_the_look_ups_give_one_plain_state_dict(sweep, plain, tmp_path):
    weights, _ = torch.load(plain / "rows-0.pt")
    folder = Path(rung_json("best", sweep.folder)["weights"])
    assert folder == sweep.best().checkpoint / "weights"
    assert "/weights\n" in rung_program("best", sweep.folder).stdout
    rung_program("verify", sweep.folder)
    for name, load in {"best.pt": torch.load, "best.safetensors": load_file}.items():
        rung_program("best", sweep.folder, "--out", tmp_path / name)
        assert_identical(load(tmp_path / name), weights)
    rung_program("best", sweep.folder, "--out", f"{tmp_path}/copy/")
    rung_program("weights", "check", tmp_path / "copy", "--like", tmp_path / "best.pt")

    by_pytorch = script.Net("rows").state_dict()
    dcp.load(by_pytorch, checkpoint_id=folder, no_dist=True)
    assert_identical(by_pytorch, weights)

    x, members = torch.arange(7), [script.Net("rows").eval() for _ in range(2)]
    for member, case in zip(members, CASES):
        member.load_state_dict(torch.load(plain / f"{case}-0.pt")[0])
    ensemble = sweep.ensemble(lambda config: script.Net(config["case"]), top=2)
    torch.testing.assert_close(ensemble(x), (members[0](x) + members[1](x)) / 2)


def test_damage_is_found_and_a_result_outlasts_its_files(sweep, tmp_path):
    copy = rung.Sweep(shutil.copytree(sweep.folder, tmp_path / "copy"))
    best, expected = copy.best(), sweep.best().state_dict()
    (best.checkpoint / "state" / "__1_0.distcp").write_bytes(b"lost")
    assert copy.best().weights == best.weights
    (best.weights / "__1_0.distcp").unlink()
    assert copy.best().weights != best.weights
    verified = rung_program("verify", copy.folder, status=1)
    assert "__1_0.distcp" in verified.stdout + verified.stderr
    shutil.rmtree(best.checkpoint)
    assert_identical(best.state_dict(), expected)


def test_weights_half_deleted_after_the_look_up_give_way_to_the_next(sweep, tmp_path, monkeypatch):
    copy = rung.Sweep(shutil.copytree(sweep.folder, tmp_path / "copy"))
    doomed = rung_json("best", copy.folder)
    assert sorted(doomed["shards"]) == sorted(os.listdir(doomed["weights"]))

    def look_up_then_delete(*arguments, **options):
        entries = look_up(*arguments, **options)
        Path(doomed["weights"], "__1_0.distcp").unlink(missing_ok=True)
        return entries

    monkeypatch.setattr("rung._client.sweep.look_up", look_up_then_delete)
    best = copy.best()
    assert best.weights != Path(doomed["weights"])
    loss = loss_of(best.state_dict(), best.config["case"])
    assert best.metrics["loss"] == pytest.approx(loss, rel=1e-6)


def test_a_population_in_steps_starts_from_sharded_weights(sweep, tmp_path):
    start = sweep.best(trial=CASES.index("growing"))
    population = {"type": "pbt", "population": 4, "mutate": ["lr"]}
    file = sweep_file(
        tmp_path,
        init_weights=str(start.weights),
        space={"lr": {"loguniform": [1e-3, 0.1]}},
        scheduler={**population, "report_every": 1, "max_steps": 3},
    )
    bred = rung.run(file, tmp_path / "sweep", cpus=2)
    losses = {(each["trial"], each["epoch"]): each["metrics"] for each in bred.metrics()}
    children = [trial for trial in bred.trials() if trial["parent"] is not None]
    assert children and not any(trial["error"] for trial in bred.trials())
    assert losses[0, 1]["before"] == pytest.approx(start.metrics["loss"], rel=1e-6)
    for child in children:
        epoch = min(epoch for trial, epoch in losses if trial == child["trial"])
        first = losses[child["trial"], epoch]
        assert first["before"] == losses[child["parent"], epoch - 1]["val_loss"]
        assert first["lr"] == pytest.approx(child["config"]["lr"] * 0.8 ** (epoch - 1))


def test_check_pause_compares_sharded_weights(tmp_path):
    settings = {"space": {"case": {"choice": ["averaged"]}}, "trials": 1}
    file = sweep_file(tmp_path, 1, **settings, scheduler={"type": "none", "max_epochs": 2})
    checked = rung_program("check", file, "--pause")
    assert "not saved" not in checked.stdout + checked.stderr


def test_the_example_gives_weights_that_reproduce_its_loss(tmp_path):
    example, small = ROOT / "examples" / "fsdp", {"trials": 3, "scheduler.max_epochs": 3}
    best = rung.run(example / "sweep.yaml", tmp_path / "sweep", cpus=2, set=small).best()
    names = runpy.run_path(str(example / "train.py"))
    model = names["make_model"](best.config["width"])
    model.load_state_dict(best.state_dict())
    x, y = names["validation"][:]
    loss = nn.functional.cross_entropy(model.eval()(x), y).item()
    assert best.epoch == 3 and loss == pytest.approx(best.metrics["val_loss"], rel=1e-5)


@pytest.fixture
def mesh(monkeypatch):
    """One rank, in the test's own process."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    yield init_device_mesh("cpu", (1,))
    distributed.destroy_process_group()


@pytest.mark.parametrize("case", ["averaged", "zero"])
def test_a_trial_goes_on_with_fewer_ranks(case, sweep, one_trial, mesh):
    saved, worker = sweep.best(trial=CASES.index(case)), one_trial(1)

    def train(trial):
        training = script.Training(case)
        for _ in trial.epochs(**training.objects()):
            training.swap_average()
            assert_identical(script.whole(training.bare.state_dict()), saved.state_dict())
            states = getattr(training.optimizer, "optim", training.optimizer).state
            assert [states[each]["step"] for each in training.trained] == [4] * 4
            trial.report({"val_loss": 0, **training.own_numbers()})

    worker.attempt(train, resume_dir=saved.checkpoint)
    assert worker.column("seen0") == [saved.metrics["seen0"]]
    assert "1 rank instead of 2" in worker.warnings()[0]


def test_what_cannot_work_is_refused_by_name(one_trial, mesh, tmp_path):
    def training(make_model, **others):
        def train(trial):
            for _ in trial.epochs(model=make_model(), **others):
                trial.report({"val_loss": 0})

        return train

    def linear(width=2):
        return fully_shard(nn.Linear(2, width), mesh=mesh)

    def refused(words, train, after=None, **fields):
        worker = one_trial(2)
        if after:
            worker.attempt(training(after), pause_at=1)
        with pytest.raises(rung.RungError, match=words):
            worker.attempt(train, **fields)

    def older():
        return distributed.fsdp.FullyShardedDataParallel(
            nn.Linear(2, 2), device_id=torch.device("cpu")
        )

    refused("'model' is sharded with FullyShardedDataParallel", training(older))
    sums = script.Held(DTensor.from_local(torch.ones(2), mesh, [Partial()]))
    refused("'sums.value' is a partial sum", training(linear, sums=sums))
    other_mesh = init_device_mesh("cpu", (1, 1))
    stray = script.Held(distribute_tensor(torch.ones(2), other_mesh))
    refused("'stray.value' is sharded over a mesh", training(linear, stray=stray))
    refused("not that of a sharded model", training(linear), after=lambda: nn.Linear(2, 2))
    refused("is that of a sharded model", training(lambda: nn.Linear(2, 2)), after=linear)
    refused(r"'weight' has the shape \[3, 2\]", training(linear), after=lambda: linear(3))
    torch.save(nn.Linear(2, 3).state_dict(), tmp_path / "wide.pt")
    refused("init_weights .* does not fit", training(linear), init_weights=tmp_path / "wide.pt")


@pytest.mark.parametrize("form", ["by rank", "safetensors", "safetensors by rank", "hugging face"])
def test_every_form_that_pytorch_writes_is_merged(form, plain, tmp_path):
    rung_program("weights", "convert", plain / form, tmp_path / "out.pt")
    merged = torch.load(tmp_path / "out.pt")
    first, second = (torch.load(plain / f"columns-{rank}.pt")[0] for rank in (0, 1))
    # Of a buffer that differs by rank, PyTorch stores either's.
    second = {key: each for key, each in second.items() if torch.equal(each, merged[key])}
    assert_identical(merged, {**first, **second})


@pytest.mark.parametrize(
    ("form", "lost", "words"),
    [
        ("by rank", "__0.metadata", "__0.metadata is missing"),
        ("by rank", "__1.metadata", "leave a gap"),
        ("safetensors", "__1_0.distcp", "__1_0.distcp"),
        ("hugging face", "shard-00001-*", "leave a gap"),
    ],
)
def test_a_missing_rank_is_noticed(form, lost, words, plain, tmp_path):
    folder = shutil.copytree(plain / form, tmp_path / "copy")
    next(folder.glob(lost)).unlink()
    assert words in rung_program("weights", "inspect", folder, status=2).stderr


@pytest.mark.parametrize(
    ("offsets", "words"),
    [(None, "does not say where"), ([-1], "unlike the others"), ([0, 0], "unlike the others")],
)
def test_bad_offsets_in_safetensors_are_refused(offsets, words, tmp_path):
    notes = offsets and {"DCP_SHARDING_INFO": json.dumps({"w": {"saved_offsets": offsets}})}
    save_file({"w": torch.ones(2)}, tmp_path / "shard-00001-model.safetensors", notes)
    assert words in rung_program("weights", "inspect", tmp_path, status=2).stderr
