#pragma once

#include "weights/checkpoint.h"

namespace rung::weights {

// Both add a file's values to `checkpoint`, set its format and return what was saved. They throw
// InputError, without the file's name, if it is damaged.

// What torch.save has written since PyTorch 1.6, and TorchScript archives. A script module is
// returned in the form of a pickled nn.Module.
Value* read_torch_zip(const Bytes& file, Checkpoint& checkpoint);

// What torch.save wrote before that, or a bare pickle without storages.
Value* read_torch_pickles(const Bytes& file, Checkpoint& checkpoint);

}  // namespace rung::weights
