"""Copies of weights, as they are made of a GPU's and where memory is short."""

import io

import pytest
import torch

from rung._checkpoints import host_memory
from rung._checkpoints.in_place import keeping_tensors
from rung._checkpoints.snapshot import Snapshot, checksum_of


def odd_state():
    torch.manual_seed(0)
    tied = torch.randn(300, 70)
    return {
        "tied": [tied, tied],
        "turned": torch.randn(70, 300, dtype=torch.float64).T,
        "channels last": torch.randn(8, 16, 9, 9).to(memory_format=torch.channels_last),
        "within another": torch.randn(30_001, dtype=torch.bfloat16)[1:],
        "every other": torch.randn(2)[::2],
        "flags": torch.rand(9000) < 0.5,
        "complex": torch.randn(2000, dtype=torch.complex64),
        "diverged": torch.full((5000,), float("nan")),
        "step": torch.tensor(3),
        "empty": torch.empty(0, 4),
    }


@pytest.mark.parametrize("name", [name for name in odd_state() if name not in ("tied", "empty")])
def test_a_change_to_any_tensor_on_a_gpu_is_noticed(monkeypatch, name):
    monkeypatch.setattr("rung._checkpoints.snapshot._is_on_gpu", lambda tensor: True)
    # It would fetch the whole tensor.
    monkeypatch.setattr("rung._checkpoints.snapshot._same_bytes", None)
    state = odd_state()
    snapshot = Snapshot(state)
    assert snapshot.matches(state) and snapshot.matches(odd_state())
    last = tuple(size - 1 for size in state[name].shape)
    state[name][last] = not state[name][last]
    assert not snapshot.matches(state)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_a_checksum_tells_the_same_values_in_other_places_and_with_other_signs(dtype):
    weights = torch.randn(1021 * 4, 8, dtype=dtype, generator=torch.Generator().manual_seed(0))
    swapped = weights.clone()
    swapped[[0, 1]] = weights[[1, 0]]
    for other in (-weights, swapped, weights.flip(0), weights.roll(1021 * 2, 0), weights * 2):
        assert not checksum_of(other).equal(checksum_of(weights))
    assert checksum_of(torch.empty(1 << 22)).nbytes < (4 << 22) / 400


def test_a_copy_of_a_scheduler_has_each_milestone_once():
    optimizer = torch.optim.SGD([torch.nn.Parameter(torch.ones(1))], lr=1.0)
    state = torch.optim.lr_scheduler.MultiStepLR(optimizer, [2, 4]).state_dict()
    assert Snapshot(state).state == state


def test_a_copy_for_which_there_is_no_memory_lies_in_a_file(monkeypatch, tmp_path):
    monkeypatch.setenv("RUNG_SWEEP_DIR", str(tmp_path))
    monkeypatch.setattr(host_memory, "_NEGLIGIBLE", 0)
    monkeypatch.setattr(host_memory, "memory_to_spare", lambda: 1000)
    snapshot = Snapshot(odd_state())
    with open("/proc/self/maps") as maps:
        assert str(tmp_path) in maps.read() and not list(tmp_path.iterdir())
    file = io.BytesIO()
    torch.save(snapshot.state, file)
    loaded = torch.load(io.BytesIO(file.getvalue()))
    torch.testing.assert_close(loaded, odd_state(), rtol=0, atol=0, equal_nan=True)
    assert loaded["tied"][0].data_ptr() == loaded["tied"][1].data_ptr()
    assert loaded["channels last"].is_contiguous(memory_format=torch.channels_last)


def test_an_optimizer_keeps_its_tensors_and_each_group_its_own_rate():
    def stepped(times):
        groups = [{"params": [torch.nn.Parameter(torch.ones(3))]} for _ in range(2)]
        optimizer = torch.optim.Adam(groups, lr=torch.tensor(0.5))
        for _ in range(times):
            for group in groups:
                group["params"][0].grad = torch.ones(3)
            optimizer.step()
        return optimizer

    saved, optimizer = stepped(3), stepped(1)
    saved.param_groups[0]["lr"], saved.param_groups[1]["lr"] = torch.tensor([0.25, 0.125])
    rate, states = (
        optimizer.param_groups[0]["lr"],
        [dict(each) for each in optimizer.state.values()],
    )
    with keeping_tensors(optimizer):
        optimizer.load_state_dict(saved.state_dict())
    torch.testing.assert_close(optimizer.state_dict()["state"], saved.state_dict()["state"])
    assert [float(group["lr"]) for group in optimizer.param_groups] == [0.25, 0.125]
    assert optimizer.param_groups[0]["lr"] is rate
    for before, now in zip(states, optimizer.state.values()):
        assert all(now[name] is tensor for name, tensor in before.items())
