// rung-trainer: the part of rung that needs LibTorch. `rung` starts it.

#include <cstdio>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

#include "base/console.h"
#include "base/errors.h"
#include "base/text.h"
#include "trainer/builtin/builtin_trainer.h"
#include "trainer/builtin/check.h"
#include "trainer/predict/manifest.h"
#include "trainer/predict/predict.h"

namespace {

int dispatch(const std::vector<std::string>& arguments) {
  if (arguments.empty()) {
    rung::BuiltinTrainer trainer;
    return rung::main([&](rung::Trial& trial) { trainer.train(trial); });
  }
  if (arguments[0] == "check" || arguments[0] == "predict") {
    const auto answer = arguments[0] == "check" ? rung::check_trainers : rung::predict_file;
    const std::string request(std::istreambuf_iterator<char>(std::cin), {});
    fmt::print("{}\n", rung::to_text(answer(rung::parse_json(request, "the request"))));
    return 0;
  }
  throw rung::InputError("rung starts this program itself; see `rung --help`");
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    rung::tell_user(fmt::format("rung-trainer: {}", error.what()));
    if (argc > 1) {
      const bool is_missing = dynamic_cast<const rung::MissingWeights*>(&error) != nullptr;
      fmt::print("{}\n", rung::to_text({{"error", rung::printable(error.what())},
                                        {"missing_weights", is_missing}}));
    }
    return dynamic_cast<const rung::InputError*>(&error) != nullptr ? 2 : 1;
  }
}
