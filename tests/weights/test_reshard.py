"""Resharding equals PyTorch's cat and chunk, and refuses whatever would make a wrong model."""

import io
import os
import pty
import resource
import subprocess

import pytest
import torch
from torch.nn import functional

from harness import rung
from weights.checkpoints import assert_same, load

HIDDEN = 6
# By name: the whole shape, and the split axis.
LAYER = {
    "mixer.dense_projection.weight": ((48, HIDDEN), 0),
    "mlp.w1.weight": ((16, HIDDEN), 0),
    "mlp.w2.weight": ((16, HIDDEN), 0),
    "mixer.dense.weight": ((HIDDEN, 16), 1),
    "mlp.w3.weight": ((HIDDEN, 4096), 1),
    "mixer.hyena_proj_conv.short_conv_weight": ((48, 3), 0),
    "mixer.mixer.conv_bias": ((16,), 0),
    "mixer.mixer.short_conv.short_conv_weight": ((8, 1, 7), 0),
    **{f"mixer.mixer.filter.{name}": ((8, 2), 0) for name in ["decay", "gamma", "h", "p", "R"]},
    **{
        f"{name}_layernorm.weight": ((HIDDEN,), None)
        for name in ["input", "post_attention", "pre_mlp", "outer_mlp"]
    },
    "mixer.mixer.filter.t": ((1, 1, 5), None),
    "mixer.dense.bias": ((HIDDEN,), None),
    "mixer.rotary_emb.inv_freq": ((4,), None),
}
EVO2 = {
    "sequential.0.word_embeddings.weight": ((32, HIDDEN), 0),
    **{f"sequential.{layer}.{name}": form for layer in (2, 3) for name, form in LAYER.items()},
    "sequential.5.norm.weight": ((HIDDEN,), None),
}
W1 = "sequential.2.mlp.w1.weight"
NORM = "sequential.5.norm.weight"


def shard_path(folder, rank):
    return folder / f"mp_rank_{rank:02}_model_states.pt"


def write_shards(folder, modules, **rest):
    folder.mkdir(exist_ok=True)
    for rank, module in enumerate(modules):
        shapes = [{key: getattr(value, "shape", None) for key, value in module.items()}]
        contents = {"module": module, "param_shapes": shapes, "dp_world_size": 16, **rest}
        torch.save(contents, shard_path(folder, rank))
    return folder


def read_modules(folder):
    return [load(shard_path(folder, rank))["module"] for rank in range(len(os.listdir(folder)))]


def evo2_modules(ranks):
    torch.manual_seed(0)
    modules = [{} for _ in range(ranks)]
    for key, (shape, axis) in EVO2.items():
        whole = torch.randn(shape).bfloat16()
        for rank, module in enumerate(modules):
            module[key] = whole if axis is None else whole.chunk(ranks, axis)[rank].clone()
    return modules


def reshard(source, target, ranks, *options, rules="evo2", **how):
    return rung(
        "weights", "reshard", source, target, "--to", ranks, "--rules", rules, *options, **how
    )


def rules_file(folder, text):
    (folder / "rules.yaml").write_text(text)
    return folder / "rules.yaml"


def test_8_to_2_to_4_to_1(tmp_path):
    folder = write_shards(tmp_path / "8", evo2_modules(8))
    for ranks in (2, 4, 1):
        said = reshard(folder, tmp_path / str(ranks), ranks).stdout
        assert "differ" not in said and "matched nothing" not in said
        folder = tmp_path / str(ranks)
        assert len(os.listdir(folder)) == ranks
        for rank, expected in enumerate(evo2_modules(ranks)):
            shard = load(shard_path(folder, rank))
            assert list(shard) == ["module", "param_shapes", "dp_world_size"]
            assert list(shard["module"]) == list(expected)
            assert_same(shard["module"], expected)
            assert shard["param_shapes"] == {key: value.shape for key, value in expected.items()}
            assert shard["dp_world_size"] == 16


@pytest.mark.parametrize(("old", "new"), [(4, 2), (2, 4), (4, 1), (4, 6), (12, 3)])
def test_mlp_with_a_fused_gate_computes_the_same(tmp_path, old, new):
    def forward(modules, x):
        total = modules[0]["mlp.down.bias"]
        for module in modules:
            gate, up = functional.linear(x, module["mlp.gate_up.weight"]).chunk(2, -1)
            total = total + functional.linear(functional.silu(gate) * up, module["mlp.down.weight"])
        return total

    torch.manual_seed(0)
    width, bias, x = 24 // old, torch.randn(HIDDEN).double(), torch.randn(5, HIDDEN).double()
    modules = [
        {
            "mlp.gate_up.weight": torch.randn(2 * width, HIDDEN).double(),
            "mlp.down.weight": torch.randn(width, HIDDEN).double().T,
            "mlp.down.bias": bias,
        }
        for _ in range(old)
    ]
    rules = """rules:
      - {names: gate_up.weight, split: 0, hidden: 1, parts: 2}
      - {names: down.weight, split: 1, hidden: 0}
      - {names: "*.bias", split: replicated, hidden: 0}"""
    write_shards(tmp_path / "in", modules)
    reshard(tmp_path / "in", tmp_path / "out", new, rules=rules_file(tmp_path, rules))
    torch.testing.assert_close(forward(read_modules(tmp_path / "out"), x), forward(modules, x))


@pytest.mark.parametrize(("parts", "sizes"), [("3", [4, 4, 4]), ("[400, 100, 100]", [8, 2, 2])])
def test_fused_parts_in_some_layers_only(tmp_path, parts, sizes):
    modules = evo2_modules(4)
    rules = f"""extends: evo2\nrules:
      - {{names: mixer.dense_projection.weight, layers: [2], split: 0, parts: {parts}}}"""
    write_shards(tmp_path / "in", modules)
    reshard(tmp_path / "in", tmp_path / "out", 1, rules=rules_file(tmp_path, rules))
    expected = evo2_modules(1)[0]
    fused = "sequential.2.mixer.dense_projection.weight"
    by_part = zip(*(module[fused].split(sizes) for module in modules))
    expected[fused] = torch.cat([torch.cat(part) for part in by_part])
    assert_same(read_modules(tmp_path / "out")[0], expected)


def test_extra_state_and_buffers(tmp_path):
    modules = evo2_modules(2)
    for rank, module in enumerate(modules):
        module["sequential.2.mlp._extra_state"] = io.BytesIO(b"\xff%d" % rank)
        module["sequential.2.steps"] = torch.tensor(rank + 5)
    write_shards(tmp_path / "2", modules, buffer_names=["sequential.2.steps"])
    reshard(tmp_path / "2", tmp_path / "4", 4)
    reshard(tmp_path / "4", tmp_path / "8", 8)
    for rank in range(8):
        shard = torch.load(shard_path(tmp_path / "8", rank), weights_only=False)
        assert shard["module"]["sequential.2.mlp._extra_state"].getvalue() == b"\xff0"
        assert shard["module"]["sequential.2.steps"] == 5
        assert list(shard["param_shapes"]) == list(EVO2)
    reshard(tmp_path / "2", tmp_path / "1", 1, "--exclude-extra")
    assert_same(read_modules(tmp_path / "1")[0], evo2_modules(1)[0])


def test_tied_weights_stay_tied(tmp_path):
    names = ["0.word_embeddings.weight", "9.word_embeddings.weight"]
    write_shards(tmp_path / "in", [dict.fromkeys(names, torch.randn(2, 3)) for _ in range(2)])
    reshard(tmp_path / "in", tmp_path / "out", 1)
    first, last = read_modules(tmp_path / "out")[0].values()
    assert first.shape == (4, 3) and first.data_ptr() == last.data_ptr()


def test_glob_sorts_ranks_as_numbers(tmp_path):
    folder = tmp_path / "step[1]"
    folder.mkdir()
    for rank in range(12):
        torch.save({"module": {W1: torch.full((1, 1), rank)}}, folder / f"v2_part{rank}.pt")
    assert "--glob" in reshard(folder, tmp_path / "out", 1, status=2).stderr
    reshard(folder, tmp_path / "out", 1, "--glob", "v2_*.pt")
    assert read_modules(tmp_path / "out")[0][W1].flatten().tolist() == list(range(12))


def test_dry_run_reports_differences_and_unused_rules(tmp_path):
    modules = [{W1: torch.ones(2, 2), NORM: torch.tensor([1, x])} for x in (1.0, 1.125, 0.75)]
    said = reshard(write_shards(tmp_path / "in", modules), tmp_path / "out", 2, "--dry-run").stdout
    assert f"{NORM}: the largest difference is 0.25, at rank 2" in said
    assert "mlp.w3.weight" in said.partition("Rules that matched nothing")[2]
    assert "[3, 2]" in said
    assert os.listdir(tmp_path) == ["in"]


def each(change):
    return lambda modules: [module.update(change) for module in modules]


@pytest.mark.parametrize(
    ("spoil", "ranks", "rules", "complaint"),
    [
        (each({"sequential.2.new": torch.ones(2)}), 2, None, "no rule matches 1 parameter"),
        (each({}), 3, None, "uneven split over 3 ranks"),
        (each({}), 0, None, "from 1 to"),
        (each({NORM: torch.ones(7)}), 2, None, "unequal hidden sizes"),
        (lambda m: m[1].update({W1: torch.ones(4, 7)}), 2, None, "unequal hidden sizes"),
        (lambda m: m[1].update({W1: torch.ones(5, HIDDEN)}), 2, None, "shards are uneven"),
        (lambda m: m[2].pop(W1), 2, None, "missing from"),
        (lambda m: m[0].pop(W1), 2, None, "missing from"),
        (each({}), 2, "[{names: '*', split: 0}, {names: w1.weight, split: 0}]", "two rules"),
        (
            each({}),
            2,
            "[{names: '*', split: 1, hidden: 1}]",
            "rules.yaml:1: '*' would be split along its hidden",
        ),
        (each({}), 2, "[{names: '*', split: 2}]", "without the axis 2"),
        (each({}), 2, "[{names: '*', split: 0, parts: 3}]", "uneven for fused parts"),
        (each({}), 2, "[{names: '*', split: 0, parts: }]", "parts is empty"),
        (each({}), 2, "[{names: '*', spilt: 0}]", "did you mean 'split'"),
    ],
)
def test_refusals(tmp_path, spoil, ranks, rules, complaint):
    modules = evo2_modules(4)
    spoil(modules)
    write_shards(tmp_path / "in", modules)
    rules = rules_file(tmp_path / "in", f"rules: {rules}") if rules else "evo2"
    assert (
        complaint in reshard(tmp_path / "in", tmp_path / "out", ranks, rules=rules, status=2).stderr
    )
    assert os.listdir(tmp_path) == ["in"]


@pytest.mark.parametrize("rank", [0, 2, 3])
def test_missing_rank(tmp_path, rank):
    shard_path(write_shards(tmp_path / "in", evo2_modules(4), mp_world_size=4), rank).unlink()
    refusal = reshard(tmp_path / "in", tmp_path / "out", 1, status=2).stderr
    assert f"rank {rank} is missing" in refusal


def test_output_is_whole_or_absent(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    source, target = write_shards(tmp_path / "in", evo2_modules(2)), tmp_path / "out"
    reshard(source, target, 4, status=1, preexec_fn=small_disk)
    assert os.listdir(tmp_path) == ["in"]
    reshard(source, target, 4, "--sync")
    assert "--force" in reshard(source, target, 1, status=2).stderr
    assert "another folder" in reshard(source, source, 1, "--force", status=2).stderr
    reshard(source, target, 1, "--force", status=1, preexec_fn=small_disk)
    assert len(read_modules(target)) == 4
    reshard(source, target, 1, "--force")
    assert len(read_modules(target)) == 1

    damaged = bytearray(shard_path(source, 1).read_bytes())
    middle = damaged.index(bytes(evo2_modules(2)[1][W1].untyped_storage()))
    damaged[middle] ^= 1
    shard_path(source, 1).write_bytes(damaged)
    assert "fails its checksum" in reshard(source, tmp_path / "other", 1, status=2).stderr
    assert sorted(os.listdir(tmp_path)) == ["in", "out"]


def test_progress_bar_shows_on_a_terminal_only(tmp_path):
    source = write_shards(tmp_path / "in", evo2_modules(2))
    assert reshard(source, tmp_path / "quiet", 1).stderr == ""
    screen, terminal = pty.openpty()
    command = ["rung", "weights", "reshard", source, tmp_path / "out", "--to=1", "--rules=evo2"]
    subprocess.run(command, stderr=terminal, check=True)
    assert b"Resharding [" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)


def test_a_terminal_that_takes_no_output_stops_nothing(tmp_path):
    source = write_shards(tmp_path / "in", evo2_modules(2))
    screen, terminal = pty.openpty()
    command = ["rung", "weights", "reshard", source, tmp_path / "out", "--to=1", "--rules=evo2"]
    unwritable = os.open(os.ttyname(terminal), os.O_RDONLY | os.O_NOCTTY)
    subprocess.run(command, stderr=unwritable, check=True)
    for descriptor in (screen, terminal, unwritable):
        os.close(descriptor)
    assert_same(read_modules(tmp_path / "out")[0], evo2_modules(1)[0])
