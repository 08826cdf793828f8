"""A script whose whole cost is starting up: it imports PyTorch and prints a result."""

import argparse

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--x", type=float, required=True)
print(f"val_loss={torch.tensor(parser.parse_args().x).square().item()}")
