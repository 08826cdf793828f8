"""`rung predict` and `rung best --code` on real sweeps, with PyTorch's modules as the judge."""

import csv
import gzip
import json
import os
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from data.tables.other_environment import onnx_outputs
from harness import rung, rung_json

LABELS = ["=cat", 'dog, "big"', "élan"]
FEATURES = ["width", "Height cm", "age", "when"]


def layers(text, *modules):
    """A model as the sweep file has it, and as Python builds it."""
    return text, nn.Sequential(*modules).eval()


def conv(dimensions, channels, kernel, **options):
    return {f"conv{dimensions}d": {"out_channels": channels, "kernel_size": kernel, **options}}


def reshape(*shape):
    return nn.Sequential(nn.Flatten(), nn.Unflatten(1, shape))


MLPS = [
    layers(
        [{"linear": 70}, "relu", {"dropout": 0.2}, {"linear": 3}],
        *(nn.Linear(4, 70), nn.ReLU(), nn.Dropout(), nn.Linear(70, 3)),
    ),
    layers(
        [{"linear": 300}, "batch_norm", "gelu", {"linear": 300}, "relu", {"linear": 3}],
        *(nn.Linear(4, 300), nn.BatchNorm1d(300), nn.GELU()),
        *(nn.Linear(300, 300), nn.ReLU(), nn.Linear(300, 3)),
    ),
    layers(
        ["layer_norm", "tanh", {"linear": 9}, {"elu": 2}, "silu", "mish", {"linear": 3}],
        *(nn.LayerNorm(4), nn.Tanh(), nn.Linear(4, 9), nn.ELU(2), nn.SiLU(), nn.Mish()),
        nn.Linear(9, 3),
    ),
]
CNNS = [
    layers(
        [
            *({"reshape": [1, 8, 8]}, conv(2, 4, 3, padding=1), "batch_norm", "relu"),
            *({"max_pool": 2}, conv(2, 6, [3, 1], groups=2, bias=False), {"leaky_relu": 0.2}),
            *("flatten", {"linear": 3}),
        ],
        *(reshape(1, 8, 8), nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Conv2d(4, 6, (3, 1), groups=2, bias=False), nn.LeakyReLU(0.2)),
        *(nn.Flatten(), nn.Linear(48, 3)),
    ),
    layers(
        [
            *({"avg_pool": 2}, conv(1, 4, 2, groups=4, dilation=2), {"linear": 5}),
            *({"batch_norm": {"affine": False}}, "softplus", conv(1, 2, 2, stride=2, padding=1)),
            *({"max_pool": 2}, "sigmoid", "flatten", {"linear": 3}),
        ],
        *(nn.AvgPool1d(2), nn.Conv1d(8, 4, 2, groups=4, dilation=2), nn.Linear(2, 5)),
        *(nn.BatchNorm1d(4, affine=False), nn.Softplus(), nn.Conv1d(4, 2, 2, stride=2, padding=1)),
        *(nn.MaxPool1d(2), nn.Sigmoid(), nn.Flatten(), nn.Linear(2, 3)),
    ),
    layers(
        [
            *({"reshape": [2, 4, 8]}, conv(2, 3, 1)),
            *({"avg_pool": {"kernel_size": 3, "stride": 2, "padding": 1}}, {"layer_norm": [2, 4]}),
            *("flatten", {"linear": 3}),
        ],
        *(reshape(2, 4, 8), nn.Conv2d(2, 3, 1), nn.AvgPool2d(3, 2, 1), nn.LayerNorm((2, 4))),
        *(nn.Flatten(), nn.Linear(24, 3)),
    ),
]


class Sweep:
    """Trains each of `models` with two learning rates, so that every stack has two members."""

    def __init__(self, folder, models, train, loss="cross_entropy", **settings):
        self.folder, self.models, self.dir = folder, models, folder / 'a "run"\n\\ é😀'
        spec = {
            "search": "grid",
            "space": {
                "lr": {"choice": [0.01, 0.003]},
                "model": {"choice": [text for text, _ in models]},
            },
            "scheduler": {"type": "none", "max_epochs": 2},
            "trainer": {
                "data": {"train": train},
                "model": "$model",
                "loss": loss,
                "optimizer": {"type": "adam", "lr": "$lr"},
            },
        }
        (folder / "sweep.yaml").write_text(json.dumps(spec | settings))
        rung("run", folder / "sweep.yaml", "--dir", self.dir, "--cpus", 1)
        self.ranked = rung_json("best", self.dir, "--top", 2 * len(models))

    def outputs(self, x):
        """[members, rows, outputs], best member first."""
        results = []
        for best in self.ranked:
            model = next(model for text, model in self.models if text == best["config"]["model"])
            model.load_state_dict(torch.load(best["weights"], weights_only=True))
            results.append(model(x).detach())
        return torch.stack(results)

    def standardized(self, rows):
        fitted = json.loads((self.dir / "preprocessing.json").read_text())
        return torch.tensor((rows - fitted["mean"]) / fitted["std"]).float()

    def predict(self, source, out, *more, **options):
        return rung("predict", self.dir, "--input", source, "--out", out, *more, **options)

    def program(self, *more):
        """What the program of `rung best --code` defines."""
        names = {"__name__": "__main__"}
        exec(rung("best", self.dir, "--code", *more).stdout, names)
        return names


def write_csv(path, header, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, zip(*rows, strict=True), strict=True))


def numbers(table, names):
    return np.array([table[name] for name in names], dtype=float).T


def write_idx(path, array):
    header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
    path.write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes()))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, np.asarray(expected), rtol=0, atol=1e-5)


RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=(301, 4))
ROWS = NOISE * [1, 30, 0.01, 5] + [0, 170, 0, 1.7e9]
CLASSES = NOISE[:, :3].argmax(1)
IMAGES = RANDOM.integers(0, 256, (301, 8, 8), dtype=np.uint8)


def write_table(folder, labels):
    rows = [[*row, label] for row, label in zip(ROWS.tolist(), labels, strict=True)]
    return write_csv(folder / "table.csv", [*FEATURES, "kind"], rows)


@pytest.fixture(scope="module")
def mlps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlps")
    write_table(folder, [LABELS[index] for index in CLASSES])
    return Sweep(folder, MLPS, {"csv": "table.csv", "target": "kind"})


@pytest.fixture(scope="module")
def cnns(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cnns")
    write_idx(folder / "x.gz", IMAGES)
    write_idx(folder / "y.gz", CLASSES)
    return Sweep(folder, CNNS, {"x": "x.gz", "y": "y.gz"})


def test_mixed_mlps_equal_a_python_loop(mlps, tmp_path):
    members = mlps.outputs(mlps.standardized(ROWS)).softmax(2)
    mean = members.mean(0)
    out = tmp_path / "out.csv"
    done = mlps.predict(mlps.folder / "table.csv", out, "--top", 6, "--members", "--json")

    table = read_csv(out)
    assert_close(numbers(table, [f"p_{label}" for label in LABELS]), mean)
    for best, expected in zip(mlps.ranked, members, strict=True):
        names = [f"trial_{best['trial']}_p_{label}" for label in LABELS]
        assert_close(numbers(table, names), expected)
    inert = ["'=cat", *LABELS[1:]]
    assert list(table["prediction"]) == [inert[index] for index in mean.argmax(1)]

    scores = json.loads(done.stdout)["scores"]
    pairs = zip([scores["ensemble"], *scores["members"]], [mean, *members], strict=True)
    for score, expected in pairs:
        assert_close(score["loss"], nn.functional.nll_loss(expected.log(), torch.tensor(CLASSES)))
        assert_close(score["accuracy"], (expected.argmax(1).numpy() == CLASSES).mean())


@pytest.mark.parametrize("count", [1, 301])
def test_mixed_cnns_equal_a_python_loop(cnns, tmp_path, count):
    members = cnns.outputs(torch.tensor(IMAGES[:count]) / 255).softmax(2)
    np.save(tmp_path / "x.npy", np.asfortranarray(IMAGES[:count]))
    cnns.predict(tmp_path / "x.npy", tmp_path / "out.npy", "--top", 6, "--members")
    assert_close(np.load(tmp_path / "out.npy"), members.mean(0))
    assert_close(np.load(tmp_path / "out.members.npy"), members.transpose(0, 1))


@pytest.mark.system
@pytest.mark.parametrize("top", [1, 6])
def test_onnx_equals_predict_for_every_layer(mlps, cnns, tmp_path, top):
    for sweep, raw in ((mlps, ROWS.astype(np.float32)), (cnns, IMAGES)):
        np.save(tmp_path / "x.npy", raw)
        sweep.predict(tmp_path / "x.npy", tmp_path / "out.npy", "--top", top)
        outputs = onnx_outputs(sweep.dir, raw, tmp_path, "--top", top)
        assert_close(outputs, np.load(tmp_path / "out.npy"))
    assert (
        "add --force" in rung("best", cnns.dir, "--out", tmp_path / "model.onnx", status=2).stderr
    )


def test_a_missing_number_is_filled_with_the_trainings_median(mlps, tmp_path):
    rows = ROWS[:2].copy()
    rows[1, 1] = np.nan
    done = mlps.predict(write_csv(tmp_path / "in.csv", FEATURES, rows), tmp_path / "out.npy")
    assert "column 'Height cm' has 1 missing cell" in done.stderr
    program = mlps.program()
    printed = program["model"](program["prepare"](rows)).detach().softmax(1)
    rows[1, 1] = json.loads((mlps.dir / "preprocessing.json").read_text())["fill"][1]
    assert rows[1, 1] == pytest.approx(np.median(ROWS[:, 1]), abs=3)
    for outputs in (np.load(tmp_path / "out.npy"), printed):
        assert_close(outputs, mlps.outputs(mlps.standardized(rows))[0].softmax(1))


def test_the_score_stands_beside_the_best_members(cnns, tmp_path):
    targets = ("--targets", cnns.folder / "y.gz")
    done = cnns.predict(cnns.folder / "x.gz", tmp_path / "out.npy", "--top", 3, *targets)
    members = cnns.outputs(torch.tensor(IMAGES) / 255).softmax(2)[:3]
    lines = done.stdout.splitlines()
    for name, outputs in (
        ("ensemble", members.mean(0)),
        (f"trial {cnns.ranked[0]['trial']}", members[0]),
    ):
        loss = nn.functional.nll_loss(outputs.log(), torch.tensor(CLASSES))
        line = next(line for line in lines if line.startswith(name))
        assert float(line.split()[-2]) == pytest.approx(loss.item(), rel=1e-3)


def test_columns_are_matched_by_name_and_unlabelled_rows_are_not_scored(mlps, tmp_path):
    rows = [["note", *(str(x).replace(".", ",") for x in row[::-1]), ""] for row in ROWS[:5]]
    rows[0][-1], rows[1][-1] = LABELS[0], "unheard of"
    header = ["id", "WHEN", "Age", "height_cm", "width", "Kind"]
    source = write_csv(tmp_path / "in.csv", header, rows, delimiter=";")
    chosen = ",".join(str(best["trial"]) for best in mlps.ranked[3:5])
    with source.open() as piped:
        done = mlps.predict("-", tmp_path / "out.npy", "--trials", chosen, "--json", stdin=piped)
    expected = mlps.outputs(mlps.standardized(ROWS[:5]))[3:5].softmax(2).mean(0)
    assert_close(np.load(tmp_path / "out.npy"), expected)
    assert json.loads(done.stdout)["scores"]["rows"] == 1


def test_memory_does_not_grow_with_the_input(mlps, tmp_path):
    # A process starts with the peak of the one that forked it, so a small one does the measuring.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    small = next(best for best in mlps.ranked if best["config"]["model"] == MLPS[0][0])

    def peak_mib(copies):
        np.save(tmp_path / "x.npy", np.tile(ROWS, (copies, 1)))
        files = ("--input", tmp_path / "x.npy", "--out", tmp_path / "out.npy")
        command = ["rung", "predict", mlps.dir, "--trials", str(small["trial"]), *files]
        return int(subprocess.check_output([sys.executable, "-c", measure, *command])) / 1024

    assert peak_mib(50) + 15 > peak_mib(6000)  # The larger input has 55 MiB.
    out = np.load(tmp_path / "out.npy").reshape(6000, len(ROWS), 3)
    assert_close(out[-1], out[0])


def test_regression_gives_values_and_their_spread(tmp_path):
    source = write_table(tmp_path, NOISE.sum(1).tolist())
    model = layers([{"linear": 1}], nn.Linear(4, 1))
    sweep = Sweep(tmp_path, [model], {"csv": "table.csv", "target": "kind"}, "mse")
    fitted = json.loads((sweep.dir / "preprocessing.json").read_text())
    members = sweep.outputs(sweep.standardized(ROWS))[..., 0]
    members = members * fitted["target_std"][0] + fitted["target_mean"][0]
    done = sweep.predict(source, tmp_path / "out.csv", "--top", 2, "--json")
    table = read_csv(tmp_path / "out.csv")
    assert list(table) == ["kind", "kind_std"]
    assert_close(numbers(table, table).T, [members.mean(0), members.std(0, correction=0)])
    error = ((members.mean(0).numpy() - NOISE.sum(1)) ** 2).mean()
    assert_close(json.loads(done.stdout)["scores"]["ensemble"]["loss"], error)
    assert_close(sweep.program()["predict"](ROWS)[:, 0], members[0])


def test_two_labels_through_an_embedding(tmp_path, pytestconfig):
    ids = IMAGES[:, 0, :2] % 7
    rows = [[*row, "yes" if row[0] > 3 else "no"] for row in ids]
    source = write_csv(tmp_path / "t.csv", ["a", "b", "y"], rows)
    embedding = {"embedding": {"num_embeddings": 7, "embedding_dim": 3, "padding_idx": 0}}
    modules = nn.Embedding(7, 3), nn.Flatten(), nn.Linear(6, 1)
    model = layers([embedding, "flatten", {"linear": 1}], *modules)
    sweep = Sweep(tmp_path, [model], {"csv": "t.csv", "target": "y"}, "bce")
    members = sweep.outputs(torch.tensor(ids).long()).sigmoid()
    sweep.predict(source, tmp_path / "out.csv", "--top", 2)
    table = read_csv(tmp_path / "out.csv")
    assert_close(numbers(table, ["p_yes"]), members.mean(0))
    assert list(table["prediction"]) == ["yes" if p > 0.5 else "no" for p in members.mean(0)]
    assert sweep.program()["predict"](ids) == ["yes" if p > 0.5 else "no" for p in members[0]]
    if pytestconfig.getoption("--system"):
        assert_close(onnx_outputs(sweep.dir, ids, tmp_path, "--top", 2), members.mean(0))


def test_an_export_holds_the_members_and_is_never_overwritten(mlps, tmp_path):
    rung("predict", mlps.dir, "--top", 2, "--export", tmp_path / "top")
    manifest = json.loads((tmp_path / "top" / "ensemble.json").read_text())
    for member, best in zip(manifest["members"], mlps.ranked[:2], strict=True):
        assert (member["trial"], member["model"]) == (best["trial"], best["config"]["model"])
        with open(best["weights"], "rb") as original:
            assert (tmp_path / "top" / member["weights"]).read_bytes() == original.read()
    again = rung("predict", mlps.dir, "--export", tmp_path / "top", status=2)
    assert "already exists" in again.stderr


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("widht,Height cm,age,when\n1,2,3,4\n", (), "no column 'width'; did you mean 'widht'?"),
        ("width,Height cm,age,when\n1,2,3,4\n1,2,old,4\n", (), "row 3, column 'age'"),
        ("width,Height cm,age,when\n", (), "no rows"),
        (np.zeros((2, 5)), (), "has shape [2, 5], but the models need rows of shape [4]"),
        (np.full((2, 4), np.inf), (), "holds inf at index 0"),
        (ROWS, ("--top", 7), "only 6 trials"),
        (ROWS, ("--top", 0), "--top"),
        (ROWS, ("--trials", "0,99"), "trial 99"),
        (ROWS, ("--trials", "0,0"), "twice"),
        (ROWS, ("--trials", "best"), "--trials"),
        (ROWS, ("--trials", "0", "--top", 1), "not both"),
        (ROWS, ("--device", "tpu"), "unknown device"),
    ],
)
def test_bad_input_is_named_and_leaves_the_output_alone(mlps, tmp_path, content, options, message):
    source, out = tmp_path / "in", tmp_path / "out.csv"
    with source.open("wb") as file:
        file.write(content.encode()) if isinstance(content, str) else np.save(file, content)
    out.write_text("earlier")
    assert message in mlps.predict(source, out, *options, status=2).stderr
    assert out.read_text() == "earlier"
    assert sorted(os.listdir(tmp_path)) == ["in", "out.csv"]


def test_the_input_is_never_overwritten(mlps):
    source = mlps.folder / "table.csv"
    assert "is the input" in mlps.predict(source, source, status=2).stderr


def test_the_trainer_says_whether_it_failed_for_lack_of_weights(mlps, tmp_path):
    rung("predict", mlps.dir, "--export", tmp_path / "kept")
    ensemble = json.loads((tmp_path / "kept/ensemble.json").read_text())
    member = ensemble["members"][0]
    for weights, missing in ((tmp_path / "kept" / member["weights"], False), ("gone.pt", True)):
        member["weights"] = str(weights)
        request = json.dumps({"ensemble": ensemble, "device": "cpu", "input": "absent.csv"})
        done = subprocess.run(
            ["rung-trainer", "predict"], input=request, text=True, capture_output=True
        )
        assert done.returncode == 2
        assert json.loads(done.stdout)["missing_weights"] == missing


def test_pruned_and_damaged_weights_are_named(mlps, tmp_path):
    files = ("--input", mlps.folder / "table.csv", "--out", tmp_path / "out.csv")
    shutil.copytree(mlps.dir, tmp_path / "copy")
    for weights in (tmp_path / "copy").glob("trials/000001/checkpoints/*/weights.pt"):
        weights.chmod(0o644)
        weights.write_bytes(weights.read_bytes()[::-1])
    assert "checksum" in rung("predict", tmp_path / "copy", "--trials", 1, *files, status=1).stderr

    train = {"csv": str(mlps.folder / "table.csv"), "target": "kind"}
    pruned = Sweep(tmp_path, MLPS[:1], train, checkpoints={"keep_trials": 1})
    assert "pruned" in rung("predict", pruned.dir, "--top", 2, *files, status=1).stderr


def test_the_printed_program_names_the_classes(mlps):
    expected = mlps.outputs(mlps.standardized(ROWS))[0].argmax(1)
    assert mlps.program()["predict"](ROWS.tolist()) == [LABELS[index] for index in expected]


@pytest.mark.parametrize("place", range(3))
def test_the_printed_program_builds_every_layer(mlps, cnns, place):
    cases = (mlps, ROWS, mlps.standardized(ROWS)), (cnns, IMAGES, torch.tensor(IMAGES) / 255)
    for sweep, raw, prepared in cases:
        rank = [best["config"]["model"] for best in sweep.ranked].index(sweep.models[place][0])
        program = sweep.program("--trial", sweep.ranked[rank]["trial"])
        outputs = program["model"](program["prepare"](raw)).detach()
        assert_close(outputs, sweep.outputs(prepared)[rank])


def test_the_program_for_a_copy_needs_only_the_weights(mlps, tmp_path):
    shutil.copytree(mlps.dir, tmp_path / "run")
    code = rung("best", "run", "--code", "--out", "model.pt", cwd=tmp_path).stdout
    shutil.rmtree(tmp_path / "run")
    (tmp_path / "preprocessing.json").unlink()
    assert "import rung" not in code
    printed = subprocess.check_output([sys.executable, "-I", "-c", code], text=True)
    assert printed == f"{mlps.program()['predict']([[0] * 4])}\n"


def test_a_commands_sweep_gets_its_state_dict_but_no_predictions(tmp_path):
    torch.save({"w": torch.ones(2)}, tmp_path / "given.pt")
    script = """
import rung, shutil
def train(trial):
    for _ in trial.epochs():
        trial.report({"val_loss": 1}, save=lambda to: shutil.copy("given.pt", f"{to}/weights.pt"))
rung.main(train)
"""
    (tmp_path / "train.py").write_text(script)
    spec = {"command": [sys.executable, "train.py"], "scheduler": {"type": "none", "max_epochs": 1}}
    (tmp_path / "sweep.yaml").write_text(json.dumps(spec))
    rung("run", "sweep.yaml", "--dir", "run", cwd=tmp_path)

    names = {}
    exec(rung("best", tmp_path / "run", "--code").stdout, names)
    assert names["state_dict"]["w"].tolist() == [1, 1]
    refusal = rung("predict", "run", "--input", "a.csv", "--out", "b.csv", status=2, cwd=tmp_path)
    assert "rung.Sweep(DIR).ensemble" in refusal.stderr
    assert "torch.onnx" in rung("best", "run", "--out", "m.onnx", status=2, cwd=tmp_path).stderr
    assert "built-in trainer" in rung("rerun", "run", "--all-data", status=2, cwd=tmp_path).stderr
