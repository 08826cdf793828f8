"""An ordinary PyTorch script, which knows nothing of rung.

rung run examples/argparse/sweep.yaml
python examples/argparse/train.py --lr 0.01 --hidden 32
"""

import argparse

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.functional import cross_entropy


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a small network on 8x8 digits.")
    parser.add_argument("--lr", type=float, default=3e-3)
    parser.add_argument("--hidden", type=int, default=64)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--resume", metavar="FILE", help="a checkpoint to go on from")
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
    pixels = pixels.float() / 16
    model = nn.Sequential(nn.Linear(64, args.hidden), nn.ReLU(), nn.Linear(args.hidden, 10))
    optimizer = torch.optim.AdamW(model.parameters(), args.lr)
    done = 0
    if args.resume:
        checkpoint = torch.load(args.resume)
        model.load_state_dict(checkpoint["model"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        torch.set_rng_state(checkpoint["random"])
        done = checkpoint["epoch"]

    for epoch in range(done + 1, args.epochs + 1):
        for batch in torch.randperm(1500).split(64):
            optimizer.zero_grad()
            cross_entropy(model(pixels[batch]), labels[batch]).backward()
            optimizer.step()

        with torch.no_grad():
            logits = model(pixels[1500:])
        loss = cross_entropy(logits, labels[1500:])
        accuracy = (logits.argmax(1) == labels[1500:]).float().mean()
        checkpoint = {
            "model": model.state_dict(),
            "optimizer": optimizer.state_dict(),
            "random": torch.get_rng_state(),
            "epoch": epoch,
        }
        torch.save(checkpoint, "checkpoint.pt")
        print(f"epoch {epoch}  val_loss: {loss:.5f}  val_accuracy: {accuracy:.4f}")


if __name__ == "__main__":
    main()
