#include "script/runner/saved_weights.h"

#include <algorithm>
#include <cstring>

#include "weights/selection.h"

namespace rung {
namespace {

template <typename Unsigned>
std::int64_t sum_of_bits(std::string_view bytes) {
  Unsigned sum = 0;
  for (std::size_t at = 0; at < bytes.size(); at += sizeof sum) {
    Unsigned element = 0;
    std::memcpy(&element, bytes.data() + at, sizeof element);
    sum += element;
  }
  return static_cast<std::make_signed_t<Unsigned>>(sum);
}

std::string mark_of(const weights::Tensor& tensor) {
  std::string scratch;
  const std::string_view bytes = tensor.contiguous_bytes(scratch);
  const std::size_t size = weights::info(tensor.dtype()).size;
  return fmt::format("{}:{}", tensor.element_count(),
                     size == 1   ? sum_of_bits<std::uint8_t>(bytes)
                     : size == 2 ? sum_of_bits<std::uint16_t>(bytes)
                     : size == 4 ? sum_of_bits<std::uint32_t>(bytes)
                                 : sum_of_bits<std::uint64_t>(bytes));
}

std::size_t count_shared(const Marks& some, const Marks& others) {
  return std::ranges::count_if(some,
                               [&](const std::string& mark) { return others.contains(mark); });
}

}  // namespace

const std::vector<SavedWeights::StateDict>& SavedWeights::state_dicts_in(
    const Path& file, const SavedFiles::Version& version) {
  const auto [entry, is_new] = read_.try_emplace(file);
  Contents& contents = entry->second;
  if (!is_new && contents.version == version) return contents.state_dicts;
  contents = {version};
  try {
    const weights::Checkpoint checkpoint = weights::read_checkpoint(file);
    const weights::Survey survey = weights::survey_weights(checkpoint);
    for (const weights::Candidate& candidate : survey.candidates) {
      StateDict found{candidate.place, survey.is_clear && contents.state_dicts.empty()};
      weights::StepBudget budget;
      for (const auto& [key, value] : weights::flatten(*candidate.value, budget).entries) {
        if (value->is(weights::Value::Kind::kTensor)) found.marks.insert(mark_of(*value->tensor));
      }
      contents.state_dicts.push_back(std::move(found));
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is some other kind of file.
  }
  return contents.state_dicts;
}

std::optional<SavedWeights::Match> SavedWeights::find(
    const Marks& wanted, const std::map<Path, SavedFiles::Version>& files,
    const std::set<Path>& likely) {
  std::erase_if(read_, [&](const auto& entry) { return !files.contains(entry.first); });
  for (const bool are_likely : {true, false}) {
    for (const auto& [file, version] : files) {
      if (likely.contains(file) != are_likely) continue;
      const StateDict* smallest = nullptr;
      for (const StateDict& own : state_dicts_in(file, version)) {
        if (!std::ranges::includes(own.marks, wanted)) continue;
        if (smallest == nullptr || own.marks.size() < smallest->marks.size()) smallest = &own;
      }
      if (smallest != nullptr) return Match{{file}, smallest->key, smallest->is_usual};
    }
  }
  return find_in_pieces(wanted);
}

std::optional<SavedWeights::Match> SavedWeights::find_in_pieces(Marks missing) const {
  Match match;
  while (!missing.empty()) {
    std::size_t most = 0;
    std::pair<const Path*, const Marks*> best;
    for (const auto& [file, contents] : read_) {
      for (const StateDict& own : contents.state_dicts) {
        if (const std::size_t shared = count_shared(missing, own.marks); shared > most) {
          most = shared;
          best = {&file, &own.marks};
        }
      }
    }
    if (most == 0) return std::nullopt;
    match.files.insert(*best.first);
    std::erase_if(missing, [&](const std::string& mark) { return best.second->contains(mark); });
  }
  return match;
}

bool SavedWeights::holds_a_model(const Path& file) {
  try {
    return !weights::survey_weights(weights::read_checkpoint(file)).candidates.empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace rung
