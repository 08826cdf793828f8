"""import_and_print.py as a Hydra script, which takes +x=VALUE."""

import hydra
import torch
from omegaconf import DictConfig


@hydra.main(config_path=None, version_base="1.3")
def main(config: DictConfig) -> None:
    print(f"val_loss={torch.tensor(config.x).square().item()}")


if __name__ == "__main__":
    main()
