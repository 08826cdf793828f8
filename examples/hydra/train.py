"""An ordinary Hydra script, which knows nothing of rung.

rung run examples/hydra/sweep.yaml
python examples/hydra/train.py optimizer=sgd optimizer.lr=0.1 model.hidden=32
"""

import logging
from pathlib import Path

import hydra
import torch
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.functional import cross_entropy

log = logging.getLogger(__name__)


@hydra.main(config_path="conf", config_name="config", version_base="1.3")
def main(config: DictConfig) -> None:
    torch.manual_seed(config.seed)
    pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
    pixels = pixels.float() / 16
    hidden = config.model.hidden
    model = nn.Sequential(
        nn.Linear(64, hidden), nn.ReLU(), nn.Dropout(config.model.dropout), nn.Linear(hidden, 10)
    )
    optimizer = hydra.utils.instantiate(config.optimizer, params=model.parameters())
    output = Path(HydraConfig.get().runtime.output_dir)

    for epoch in range(1, config.epochs + 1):
        model.train()
        for batch in torch.randperm(1500).split(64):
            optimizer.zero_grad()
            cross_entropy(model(pixels[batch]), labels[batch]).backward()
            optimizer.step()

        model.eval()
        with torch.no_grad():
            logits = model(pixels[1500:])
        loss = cross_entropy(logits, labels[1500:])
        accuracy = (logits.argmax(1) == labels[1500:]).float().mean()
        torch.save(model.state_dict(), output / "model.pt")
        log.info("epoch %d val_loss=%.5f val_accuracy=%.4f", epoch, loss, accuracy)


if __name__ == "__main__":
    main()
