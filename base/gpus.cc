#include "base/gpus.h"

#include <algorithm>
#include <sstream>

#include "base/errors.h"
#include "base/machine.h"
#include "base/process.h"
#include "base/text.h"

namespace rung {
namespace {

constexpr double kSecondsForNvidiaSmi = 30;  // It may first have to wake every GPU.
constexpr std::int64_t kMebibyte = 1 << 20;

// A row of --query-gpu.
struct Card {
  Gpu gpu;
  int busy_percent = 0;
  bool is_divided = false;
  bool is_prohibited = false;
};

std::vector<std::string> pieces_of(const std::string& text, char separator) {
  std::vector<std::string> pieces;
  std::istringstream stream(text);
  for (std::string piece; std::getline(stream >> std::ws, piece, separator);) {
    pieces.push_back(without_trailing(piece, " \r"));
  }
  return pieces;
}

// 0 for a word such as "[N/A]".
std::int64_t leading_number(const std::string& text) {
  return std::strtoll(text.c_str(), nullptr, 10);
}

// Throws Error with what nvidia-smi said.
std::vector<std::string> ask_nvidia_smi(std::vector<std::string> words) {
  words.insert(words.begin(), "nvidia-smi");
  const ProcessResult result = run_process({.command = words}, "", kSecondsForNvidiaSmi);
  if (result.timed_out) throw Error("nvidia-smi did not answer in {} s", kSecondsForNvidiaSmi);
  if (result.status.ok()) return pieces_of(result.output, '\n');
  // It prints most errors as output.
  const std::string said = without_trailing(result.errors + result.output, " \n");
  throw Error("nvidia-smi {}: {}", result.status.describe(), shortened(said, 500));
}

std::vector<Card> query_cards() {
  std::vector<Card> cards;
  for (const std::string& line :
       ask_nvidia_smi({"--query-gpu=index,uuid,name,memory.total,memory.used,memory.free,"
                       "utilization.gpu,compute_mode,mig.mode.current",
                       "--format=csv,noheader,nounits"})) {
    const std::vector<std::string> cells = pieces_of(line, ',');
    if (cells.size() != 9) continue;  // A warning about one of the cards.
    const std::int64_t free = kMebibyte * leading_number(cells[5]);
    cards.push_back({.gpu = {.name = cells[0],
                             .uuid = cells[1],
                             .model = cells[2],
                             .memory = kMebibyte * leading_number(cells[4]) + free,
                             .free_memory = free,
                             .is_exclusive = cells[7].starts_with("Exclusive")},
                     .busy_percent = static_cast<int>(leading_number(cells[6])),
                     .is_divided = cells[8] == "Enabled",
                     .is_prohibited = cells[7] == "Prohibited"});
  }
  return cards;
}

// By their card's UUID. Only the list shows them, each below its card, as in
// "MIG 1g.10gb     Device  0: (UUID: MIG-5667...)".
std::map<std::string, std::vector<Gpu>> query_slices() {
  std::map<std::string, std::vector<Gpu>> slices;
  std::string card;
  for (const std::string& line : ask_nvidia_smi({"-L"})) {
    const std::vector<std::string> words = pieces_of(line, ' ');
    if (words.size() < 3 || !words.back().ends_with(')')) continue;
    const std::string uuid = words.back().substr(0, words.back().size() - 1);
    if (words[0] == "GPU") card = uuid;
    if (words[0] != "MIG") continue;
    // The profile rounds up: read as decimal gigabytes, it is a little less than the slice has.
    const std::int64_t memory =
        1'000'000'000 * leading_number(words[1].substr(words[1].rfind("g.") + 2));
    slices[card].push_back({.name = uuid,
                            .uuid = uuid,
                            .model = "MIG " + words[1],
                            .memory = memory,
                            .free_memory = memory,
                            .is_slice = true});
  }
  return slices;
}

// The host's GPUs, by the names that CUDA_VISIBLE_DEVICES may give them.
class Inventory {
 public:
  Inventory() : cards_(query_cards()) {
    if (std::ranges::any_of(cards_, &Card::is_divided)) slices_ = query_slices();
  }

  // Left alone, CUDA numbers the fastest first, and nvidia-smi always goes by the bus.
  bool are_numbers_ambiguous() const {
    return environment_variable("CUDA_DEVICE_ORDER") != "PCI_BUS_ID" &&
           std::ranges::any_of(
               cards_, [this](const Card& card) { return card.gpu.model != cards_[0].gpu.model; });
  }

  std::vector<Gpu> all() const {
    std::vector<Gpu> gpus;
    for (const Card& card : cards_) std::ranges::copy(gpus_on(card), std::back_inserter(gpus));
    return gpus;
  }

  // Empty if there is no such GPU.
  std::vector<Gpu> named(const std::string& name) const {
    for (const Card& card : cards_) {
      if (name == card.gpu.name || (name.starts_with("GPU-") && card.gpu.uuid.starts_with(name))) {
        return gpus_on(card);
      }
    }
    if (!name.starts_with("MIG-")) return {};
    for (const Gpu& gpu : all()) {
      if (gpu.uuid == name) return {gpu};
    }
    return {{.name = name, .is_slice = true}};  // A slice has older names too.
  }

 private:
  std::vector<Gpu> gpus_on(const Card& card) const {
    if (const auto slices = slices_.find(card.gpu.uuid); slices != slices_.end())
      return slices->second;
    if (card.is_divided || card.is_prohibited) return {};
    Gpu gpu = card.gpu;
    if (!slices_.empty()) gpu.name = gpu.uuid;  // Beside slices, CUDA numbers GPUs its own way.
    return {gpu};
  }

  std::vector<Card> cards_;
  std::map<std::string, std::vector<Gpu>> slices_;
};

// For a host where nvidia-smi cannot be asked.
std::vector<Gpu> on_trust(const std::string& name) {
  const bool is_slice = name.starts_with("MIG-");
  if (!is_digits(name) && !is_slice && !name.starts_with("GPU-")) return {};
  return {{.name = name, .is_slice = is_slice}};
}

}  // namespace

VisibleGpus visible_gpus() {
  const char* listed = std::getenv("CUDA_VISIBLE_DEVICES");
  if (listed == nullptr ? std::getenv("SLURM_JOB_ID") != nullptr : *listed == '\0') return {};
  std::optional<Inventory> inventory;
  try {
    if (find_program("nvidia-smi", ".")) inventory.emplace();
  } catch (const Error& error) {
    return {.fault = error.what()};
  }
  if (listed == nullptr) return {inventory ? inventory->all() : std::vector<Gpu>(), true};

  const std::vector<std::string> names = pieces_of(listed, ',');
  VisibleGpus visible{.in_bus_order = inventory && !(std::ranges::any_of(names, is_digits) &&
                                                     inventory->are_numbers_ambiguous())};
  // As in CUDA, the list ends at its first invalid entry, such as -1 or NoDevFiles.
  for (const std::string& name : names) {
    std::vector<Gpu> gpus = inventory ? inventory->named(name) : on_trust(name);
    if (!gpus.empty() && !visible.in_bus_order) gpus = on_trust(name);
    if (gpus.empty() || std::ranges::count(visible.gpus, gpus[0].name, &Gpu::name) > 0) break;
    std::ranges::move(gpus, std::back_inserter(visible.gpus));
  }
  return visible;
}

std::optional<GpuUse> query_gpu_use() try {
  GpuUse use;
  // Processes first: what one takes meanwhile then counts twice, rather than not at all.
  for (const std::string& line :
       ask_nvidia_smi({"--query-compute-apps=pid,process_name,used_memory",
                       "--format=csv,noheader,nounits"})) {
    if (const auto process = static_cast<pid_t>(leading_number(line)); process > 0) {
      use.processes[process] += kMebibyte * leading_number(line.substr(line.rfind(',') + 1));
    }
  }
  for (const Card& card : query_cards()) {
    use.free_memory[card.gpu.uuid] = card.gpu.free_memory;
    use.busy_percent[card.gpu.uuid] = card.busy_percent;
  }
  return use;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace rung
