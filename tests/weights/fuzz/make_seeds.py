"""Writes a small checkpoint of every kind to seeds/, and the files that they name to members/."""

import argparse
import io
import json
import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import torch
import torch.distributed.checkpoint as dcp
from safetensors.torch import save_file
from torch import nn
from torch.ao.quantization import quantize_dynamic

warnings.simplefilter("ignore")
torch.manual_seed(0)
seeds, members = Path("seeds"), Path("members")
seeds.mkdir()


class OnGaudi:
    def __reduce_ex__(self, protocol):
        arguments = np.ones((2, 2), "f4").T, torch.bfloat16, torch.device("cuda:0"), False
        return torch._utils._rebuild_device_tensor_from_numpy, arguments


model = nn.Sequential(nn.Linear(2, 2))
table = torch.arange(6.0).reshape(2, 3)
cycle = argparse.Namespace(path=Path("a/b"), state=io.BytesIO(b"\xff"), scalar=np.int32(1))
cycle.itself = [cycle, {cycle.path: {1.5}}, 2**70, frozenset("a")]
contents = {
    "wrapped": {"model": nn.DataParallel(model).state_dict(), "ema": [{"w": table}]},
    "views": {"a": table, "b": table.T[1:], "c": table[0].expand(2, 3), "d": table.half()},
    "module": model,
    "devices": {"w": OnGaudi(), "u": torch.ones(2, dtype=torch.uint16)},
    "special": {"s": table.to_sparse(), "q": torch.quantize_per_tensor(table, 1, 0, torch.qint8)},
    "packed": quantize_dynamic(nn.Sequential(nn.Linear(2, 2), nn.GRU(1, 1))).state_dict(),
}
for name, value in contents.items():
    torch.save(value, seeds / f"{name}.pt")
    legacy = {"_use_new_zipfile_serialization": False, "pickle_protocol": 5}
    if name != "module":
        torch.save(value, seeds / f"{name}.legacy", **legacy)
for protocol in (2, 5):
    (seeds / f"cycle.{protocol}").write_bytes(pickle.dumps(cycle, protocol))
torch.jit.save(torch.jit.script(model), seeds / "script.pt")

dcp.save({"model": model.state_dict(), "steps": [1]}, checkpoint_id=members, no_dist=True)
shutil.move(members / ".metadata", seeds / "metadata")
save_file({"0.weight": table, "b": torch.ones(0)}, seeds / "model.safetensors")
shutil.copy(seeds / "model.safetensors", members / "one")
shutil.copy(seeds / "views.pt", members / "two")
(seeds / "index.json").write_text(json.dumps({"weight_map": {"0.weight": "one", "a": "two"}}))
