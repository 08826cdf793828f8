#include "scheduler/launch/slurm_options.h"

#include <array>
#include <cmath>

#include "base/machine.h"
#include "base/text.h"
#include "scheduler/launch/job_size.h"

namespace rung {
namespace {

struct ReservedOption {
  std::string_view name;
  std::string_view letter;
  std::string_view reason;
};

constexpr std::array<ReservedOption, 11> kReservedOptions = {{
    {"--job-name", "-J", "rung finds its jobs by the name that it gives them"},
    {"--clusters", "-M", "rung follows jobs on one cluster; set SLURM_CLUSTERS to choose it"},
    {"--output", "-o", "each job's output goes to slurm/ in the sweep folder"},
    {"--error", "-e", "each job's output goes to slurm/ in the sweep folder"},
    {"--chdir", "-D", "trials run in the sweep file's folder"},
    {"--array", "-a", "`workers` sets the number of jobs"},
    {"--nodes", "-N", "each job is one worker on one node; `workers` sets their number"},
    {"--ntasks", "-n", "each job is one worker; `cpus` sets its size"},
    {"--cpus-per-task", "-c", "`cpus` sets that"},
    {"--wait", "-W", "rung does its own waiting"},
    {"--wrap", "--wrap", "rung writes the script"},
}};

std::vector<std::string> parse_sbatch_args(const Field& list) {
  std::vector<std::string> words;
  for (const Field& field : list.elements()) {
    const std::string word = field.scalar_text();
    for (const ReservedOption& option : kReservedOptions) {
      if (word.substr(0, word.find('=')) == option.name || word.starts_with(option.letter)) {
        field.fail(
            fmt::format("sbatch_args cannot hold {}, since {}.", option.name, option.reason));
      }
    }
    words.push_back(word);
  }
  return words;
}

// Slurm's own forms, in which a bare number is minutes, or a duration such as 2h.
std::string parse_time_limit(const Field& field) {
  std::string text = field.scalar_text();
  if (!text.empty() && text.find_first_not_of("0123456789:-") == std::string::npos) return text;
  if (field.json().is_number()) field.expected("whole minutes, or a duration such as 90m or 2h");
  return fmt::format("{:.0f}", std::ceil(parse_duration(field) / 60));
}

// Unless the user's own words ask for some. sbatch heeds only its last --gres, so that is extended.
void request_gpus(std::vector<std::string>& words, int gpus) {
  std::string others = environment_variable("SBATCH_GRES");
  bool given = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i].starts_with("--gpus") || words[i].starts_with("-G")) return;
    if (words[i].starts_with("--gres=") || (i > 0 && words[i - 1] == "--gres")) {
      others = words[i].substr(words[i].find('=') + 1);
      given = true;
    }
  }
  std::string wanted;
  for (const std::string& entry : split_at(others, ',')) {
    const std::string kind =
        entry.substr(entry.starts_with("gres/") || entry.starts_with("gres:") ? 5 : 0) + ':';
    const bool is_gpu =
        kind.starts_with("gpu:") || kind.starts_with("mps:") || kind.starts_with("shard:");
    if (is_gpu && given) return;
    if (!is_gpu && entry != "none") wanted += entry + ',';
  }
  words.push_back(fmt::format("--gres={}gpu:{}", wanted, gpus));
}

}  // namespace

std::vector<std::string_view> SlurmOptions::keys() {
  return {"type", "workers", "partition", "time", "cpus", "gpus", "sbatch_args", "idle_timeout"};
}

SlurmOptions SlurmOptions::parse(const Field& section, const SweepSpec::Resources& resources) {
  section.allow_keys(keys());
  const auto [cpus, gpus, pool] = JobSize::parse(section, resources);
  SlurmOptions options{.cpus = cpus, .pool = pool};
  std::vector<std::string>& words = options.arguments;
  if (const auto list = section.find("sbatch_args")) words = parse_sbatch_args(*list);
  if (gpus > 0) request_gpus(words, gpus);
  if (const auto name = section.find("partition")) words.push_back("--partition=" + name->text());
  if (const auto time = section.find("time")) words.push_back("--time=" + parse_time_limit(*time));
  words.push_back(fmt::format("--cpus-per-task={}", options.cpus));
  return options;
}

}  // namespace rung
