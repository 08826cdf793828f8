#include "rung/state.h"

#include <ATen/ops/from_blob.h>
#include <torch/optim/optimizer.h>
#include <torch/serialize/archive.h>

#include <sstream>

#include "base/errors.h"
#include "rung/optimizer.h"

namespace rung {

State::State(std::string label, Optimizer& optimizer)
    : name(std::move(label)),
      save([&optimizer] { return optimizer.state_dict(); }),
      load([&optimizer](const NamedTensors& saved) { optimizer.load_state_dict(saved); }) {}

State::State(std::string label, torch::nn::Module& module)
    : name(std::move(label)),
      save([&module] { return state_dict(module); }),
      load([&module, origin = "the checkpoint's " + name](const NamedTensors& saved) {
        copy_tensors(saved, state_dict(module), origin);
      }) {}

// LibTorch's optimizers give out their state only as an archive, which is kept as a byte tensor.
State::State(std::string label, torch::optim::Optimizer& optimizer) : name(std::move(label)) {
  save = [&optimizer] {
    torch::serialize::OutputArchive archive;
    optimizer.save(archive);
    std::ostringstream stream;
    archive.save_to(stream);
    std::string bytes = std::move(stream).str();
    const at::Tensor view = at::from_blob(bytes.data(), {std::ssize(bytes)}, at::kByte);
    return NamedTensors{{"archive", view.clone()}};
  };
  load = [&optimizer, origin = name](const NamedTensors& saved) {
    if (saved.size() != 1) throw Error("the checkpoint holds no optimizer named '{}'", origin);
    const at::Tensor& bytes = saved.front().second;
    torch::serialize::InputArchive archive;
    archive.load_from(static_cast<const char*>(bytes.data_ptr()), bytes.nbytes(),
                      optimizer.param_groups().at(0).params().at(0).device());
    optimizer.load(archive);
  };
}

}  // namespace rung
