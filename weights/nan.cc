#include "weights/nan.h"

#include <array>
#include <cmath>

#include "weights/cast.h"
#include "weights/selection.h"

namespace rung::weights {
namespace {

class NanFinder final : public Sink {
 public:
  NanFinder(const Checkpoint& checkpoint, Dtype dtype) : checkpoint_(&checkpoint), dtype_(dtype) {}

  bool found() const { return found_; }

  void write(std::string_view bytes) override {
    constexpr std::size_t kReleasedTogether = 16 << 20;
    for (std::size_t done = 0; done < bytes.size() && !found_; done += kReleasedTogether) {
      const std::string_view part = bytes.substr(done, kReleasedTogether);
      search(part);
      if (part.size() == kReleasedTogether) release_pages(*checkpoint_, std::array{part});
    }
  }

 private:
  void search(std::string_view bytes) {
    const std::size_t block = 2048 * info(dtype_).size;  // As doubles, it fits the nearest cache.
    for (std::size_t done = 0; done < bytes.size(); done += block) {
      double mark = 0;  // With a double and no early exit, the compiler vectorizes the loop.
      for (const double value : to_doubles(bytes.substr(done, block), dtype_))
        mark = std::isnan(value) ? 1 : mark;
      found_ |= mark != 0;
    }
  }

  const Checkpoint* checkpoint_;
  Dtype dtype_;
  bool found_ = false;
};

bool holds_nan(const Checkpoint& checkpoint, const Tensor& tensor) {
  const Dtype dtype = tensor.dtype();
  if (!is_castable(dtype) && dtype != Dtype::kComplex64 && dtype != Dtype::kComplex128)
    return false;
  NanFinder finder(checkpoint, dtype);
  tensor.write_to(finder);
  release_pages(checkpoint, std::array{tensor.memory().view});
  return finder.found();
}

}  // namespace

std::vector<std::string> keys_with_nan(const Path& file, const std::optional<std::string>& place) {
  const Checkpoint checkpoint = read_checkpoint(file);
  const Survey survey = survey_weights(checkpoint);
  const std::vector<Candidate> candidates =
      place || survey.is_clear ? std::vector{choose_weights(checkpoint, survey, place)}
                               : survey.candidates;
  std::vector<std::string> keys;
  StepBudget budget;
  for (const Candidate& candidate : candidates) {
    for (const auto& [key, value] : flatten(*candidate.value, budget).entries) {
      if (value->is(Value::Kind::kTensor) && holds_nan(checkpoint, *value->tensor))
        keys.push_back(key);
    }
  }
  return keys;
}

}  // namespace rung::weights
