"""Ensembles of users' own models, judged by a plain loop."""

import copy

import pytest
import torch
from torch import nn

import rung


def mlp(width=8, activation=nn.ReLU, dropout=0.1):
    return nn.Sequential(
        nn.Flatten(), nn.Linear(16, width), activation(), nn.Dropout(dropout), nn.Linear(width, 3)
    )


def cnn():
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(8, 3))
    model(torch.randn(8, 1, 4, 4) * 5)  # Gives each its own running statistics.
    return model


class Scaled(nn.Linear):
    def __init__(self, scale):
        super().__init__(16, 3)
        self._scale = scale

    def forward(self, x):
        return super().forward(x.flatten(1)) * self._scale


class Branching(Scaled):
    def forward(self, x):
        return super().forward(x if self.bias.sum() > 0 else -x)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(4, 3, batch_first=True)

    def forward(self, x):
        return self.lstm(x[:, 0])[0][:, -1]


class Tied(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(), nn.Linear(16, 16), nn.Linear(16, 16), nn.Linear(16, 3))
        self[2].weight = self[1].weight


# Each case: the members, and (size, whether stacked) of the groups that they should form.
CASES = {
    "mlps": (lambda: [mlp(dropout=p) for p in (0, 0.1, 0.5)], [(3, True)]),
    "cnns": (lambda: [cnn(), cnn(), cnn()], [(3, True)]),
    "mixed": (lambda: [mlp(), cnn(), mlp(4), cnn(), mlp()], [(2, True), (2, True), (1, False)]),
    "activations": (lambda: [mlp(), mlp(activation=nn.Tanh)], [(1, False), (1, False)]),
    "attributes": (lambda: [Scaled(1), Scaled(2), Scaled(1)], [(2, True), (1, False)]),
    "tied weights": (lambda: [Tied(), Tied()], [(2, True)]),
    "control flow": (lambda: [Branching(1) for _ in range(4)], [(4, False)]),
    "recurrent": (lambda: [Recurrent(), Recurrent()], None),
}


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize(("make_members", "groups"), CASES.values(), ids=CASES)
def test_the_output_is_that_of_a_loop(make_members, groups, rows):
    torch.manual_seed(0)
    members, x = make_members(), torch.randn(rows, 1, 4, 4)
    expected = torch.stack([copy.deepcopy(each).eval()(x).softmax(-1) for each in members])
    ensemble = rung.Ensemble(members, transform=nn.Softmax(-1)).train()
    torch.testing.assert_close(ensemble.members(x), expected, rtol=0, atol=1e-5)
    torch.testing.assert_close(ensemble(x), expected.mean(0), rtol=0, atol=1e-5)
    torch.testing.assert_close(ensemble.double()(x.double()).float(), expected.mean(0))
    assert groups in (None, [(group.size, group.vectorized) for group in ensemble.groups])


def test_a_wrong_input_raises_the_models_own_error_and_spoils_nothing():
    ensemble = rung.Ensemble([mlp(), mlp()])
    with pytest.raises(RuntimeError, match="1x5 and 16x8"):
        ensemble(torch.ones(1, 5))
    assert ensemble.groups[0].vectorized


def test_outputs_that_cannot_be_averaged_are_explained():
    with pytest.raises(rung.RungError, match="differ in shape"):
        rung.Ensemble([nn.Linear(1, 2), nn.Linear(1, 3)])(torch.ones(1, 1))
    with pytest.raises(rung.RungError, match="returned a tuple"):
        rung.Ensemble([nn.RNN(1, 1)])(torch.ones(1, 1))
