"""GraphSAGE with PyTorch Geometric. tune.py runs the sweep and tests what it finds."""

import torch
from karate import graph, make_model, train_nodes, val_nodes
from torch.nn.functional import cross_entropy

import rung

STEPS_PER_EPOCH = 5  # One step sees the whole graph, and is too little to judge a trial by.


def train(trial: rung.Trial) -> None:
    model = make_model(trial.config)
    optimizer = torch.optim.Adam(model.parameters(), trial.config["lr"])

    for _ in trial.epochs(model=model, optimizer=optimizer):
        for _ in range(STEPS_PER_EPOCH):
            optimizer.zero_grad()
            logits = model(graph.x, graph.edge_index)
            cross_entropy(logits[train_nodes], graph.y[train_nodes]).backward()
            optimizer.step()

        with trial.validating() as module:
            logits = module(graph.x, graph.edge_index)
        trial.report({"val_loss": cross_entropy(logits[val_nodes], graph.y[val_nodes])})


if __name__ == "__main__":
    rung.main(train, defaults={"lr": 0.01, "hidden": 16, "layers": 2, "dropout": 0.2})
