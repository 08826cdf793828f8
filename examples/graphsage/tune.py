"""Runs the sweep, unless given the folder of one, then tests the best model and an ensemble.

python examples/graphsage/tune.py [SWEEP_FOLDER]
"""

import sys
from pathlib import Path

import torch
from karate import graph, make_model, test_nodes

import rung


@torch.no_grad()
def accuracy(model: torch.nn.Module) -> float:
    predicted = model.eval()(graph.x, graph.edge_index).argmax(-1)
    return float((predicted == graph.y)[test_nodes].float().mean())


if len(sys.argv) > 1:
    sweep = rung.Sweep(sys.argv[1])
else:
    sweep = rung.run(Path(__file__).with_name("sweep.yaml"))

best = sweep.best()
model = make_model(best.config)
model.load_state_dict(best.state_dict())
print(f"trial {best.trial} at epoch {best.epoch}: test accuracy {accuracy(model):.3f}")

ensemble = sweep.ensemble(make_model, top=3, transform=torch.nn.Softmax(-1))
print(f"the best three together: test accuracy {accuracy(ensemble):.3f}")
