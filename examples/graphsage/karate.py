"""Zachary's karate club (1977), split three ways, and a GraphSAGE network for it."""

from typing import Any

import torch
from torch_geometric.datasets import KarateClub
from torch_geometric.nn import GraphSAGE

graph = KarateClub()[0]
members = torch.arange(graph.num_nodes)
train_nodes, val_nodes, test_nodes = members[::2], members[1::4], members[3::4]


def make_model(config: dict[str, Any]) -> torch.nn.Module:
    model: torch.nn.Module = GraphSAGE(
        graph.num_features,
        config["hidden"],
        config["layers"],
        out_channels=int(graph.y.max()) + 1,
        dropout=config["dropout"],
    )
    return model
