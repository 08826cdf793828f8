#pragma once

#include <functional>
#include <string>

#include "rung/weights.h"

namespace torch::optim {
class Optimizer;
}

namespace rung {

class Optimizer;

// Something besides the model that a checkpoint holds. It refers to the object, which must outlive
// the loop over epochs. Rank 0's copy is saved, and every rank is restored from it.
struct State {
  using Save = std::function<NamedTensors()>;
  using Load = std::function<void(const NamedTensors&)>;

  State(std::string label, Optimizer& optimizer);
  State(std::string label, torch::optim::Optimizer& optimizer);
  State(std::string label, torch::nn::Module& module);
  State(std::string label, Save saver, Load loader)
      : name(std::move(label)), save(std::move(saver)), load(std::move(loader)) {}

  std::string name;
  Save save;
  Load load;
};

}  // namespace rung
