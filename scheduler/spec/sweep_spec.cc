#include "scheduler/spec/sweep_spec.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include <functional>
#include "base/lists.h"
#include "base/random.h"
#include "base/text.h"
#include "scheduler/spec/criteria_parser.h"
#include "scheduler/spec/steps.h"

namespace rung {
namespace {

constexpr std::int64_t kMostTrials = 1'000'000'000;
constexpr int kMostProcesses = 100'000;

std::string parse_name(const Field& field) {
  std::string name = field.scalar_text();
  const bool bad = std::ranges::any_of(name, [](unsigned char c) { return c < ' ' || c == '/'; });
  if (bad || name.empty() || name.size() > 200 || name == "." || name == "..") {
    field.expected("usable as a folder's name: up to 200 bytes, without '/'");
  }
  return name;
}

void parse_search(const Field& root, SweepSpec& spec) {
  if (const auto space = root.find("space")) spec.space = Space::parse(*space);
  if (const auto seed = root.find("seed")) spec.search.seed = seed->integer(0);
  if (const auto search = root.find("search")) {
    spec.search.kind = parse_search_kind(*search);
  } else if (root.find("learn_from")) {
    spec.search.kind = SearchKind::kAuto;
  }
  spec.space = spec.space.with_rules(root, spec.search.kind == SearchKind::kGrid);
  if (const auto list = root.find("start_with")) {
    spec.search.start_with = spec.space.parse_start_with(*list);
  }
  const auto given = static_cast<std::int64_t>(spec.search.start_with.size());
  if (spec.search.kind == SearchKind::kGrid) spec.most_trials = given + spec.space.grid_size();
  if (const auto names = root.find("grid")) {
    if (spec.search.kind != SearchKind::kRandom || root.find("require") ||
        root.find("learn_from") || !root.find("trials")) {
      names->fail("`grid` needs `search: random` and `trials`, and no `require` or `learn_from`.");
    }
    spec.search.grid = parse_grid(*names, spec.space);
  }
  const std::int64_t usual = spec.space.parameters().empty() ? 1 : SweepSpec::kDefaultTrials;
  const auto trials = root.find("trials");
  spec.is_single_by_default = !trials && usual == 1;
  const std::int64_t fewest = root.find("baseline") || root.find("add") ? 0 : 1;
  spec.trials = trials ? trials->integer(fewest, kMostTrials)
                       : spec.most_trials.value_or(std::max(usual, given));
  spec.trials = std::min(spec.trials, spec.most_trials.value_or(kMostTrials));
}

Json parse_given(const Field& values, const SweepSpec& spec) {
  values.members();  // Which refuses anything but a mapping.
  return spec.space.compose(values.json(), std::nullopt);
}

void parse_given_trials(const Field& root, SweepSpec& spec) {
  if (const auto baseline = root.find("baseline"))
    spec.given.push_back(parse_given(*baseline, spec));
  if (const auto list = root.find("add")) {
    for (const Field& values : list->elements()) spec.given.push_back(parse_given(values, spec));
  }
}

void fit_to_population(const Field& root, const Field& section, SweepSpec& spec) {
  const Breeding& breeding = *spec.policy->breeding();
  if (spec.criteria.repeats) {
    root.at("repeats").fail(
        "`repeats` cannot go with pbt, whose trials go on from each other's checkpoints; remove "
        "it.");
  }
  std::vector<std::string_view> varied;
  for (const Parameter& parameter : spec.space.parameters()) varied.push_back(parameter.name);
  for (const Field& name : section.at("mutate").one_or_more()) {
    const Mutation one{.names = {name.text()}};
    if (std::ranges::any_of(spec.space.parameters(), std::bind_front(&Mutation::covers, &one)))
      continue;
    name.fail(
        fmt::format("the space does not vary '{}'; {}", name.text(),
                    varied.empty() ? "give it a range there." : suggestion(name.text(), varied)));
  }
  spec.criteria.breeds = true;
  spec.trials = breeding.population + breeding.children;
}

void parse_scheduler(const Field& root, const Field& written, SweepSpec& spec) {
  spec.cadence = parse_cadence(written);
  const Json in_epochs = scheduler_in_epochs(written, spec.cadence);
  const Field section(in_epochs, written.pointer(), written.name());
  PolicyBounds bounds{.objectives = spec.criteria.objectives.size(),
                      .by_last = spec.criteria.by_last};
  spec.search.by_last = spec.criteria.by_last;
  if (root.find("trials") || spec.most_trials) bounds.trials = spec.trials;
  bounds.can_pause = spec.program.can_pause();
  if (spec.program.ends_by_itself()) bounds.max_epochs = SweepSpec::kOpenEnded;
  spec.policy = parse_policy(section, bounds);
  if (const auto type = section.find("type")) spec.drops_repeats = type->json() != "none";
  if (spec.policy->breeding() != nullptr) fit_to_population(root, section, spec);
  if (const auto patience = section.find("patience")) {
    spec.patience = patience->integer(1, kMostEpochs);
  }
  if (const auto target = section.find("target")) spec.target = target->number();
}

// "20GB", "1.5 GiB", or a number of bytes.
std::uint64_t parse_size(const Field& field) {
  static const std::map<std::string, double, std::less<>> units = {
      {"", 1},      {"b", 1},        {"kb", 1e3},     {"mb", 1e6},     {"gb", 1e9},
      {"tb", 1e12}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  std::string text = lower_case(plain_text(field.json()));
  std::erase(text, ' ');
  double amount = 0;
  const auto unit = units.find(std::from_chars(text.data(), text.data() + text.size(), amount).ptr);
  const double bytes = unit == units.end() ? 0 : amount * unit->second;
  if (!(bytes >= 1 && bytes < 0x1p62)) field.expected("a size such as 500MB, 20GB or 1.5TiB");
  return static_cast<std::uint64_t>(bytes);
}

void parse_checkpoints(const Field& section, SweepSpec& spec) {
  section.allow_keys({"track", "keep_trials", "max_size", "every"});
  if (const auto keep = section.find("keep_trials"); keep && keep->json() != "all") {
    spec.keep_trials = keep->integer(1);
  }
  if (const auto size = section.find("max_size")) spec.max_checkpoint_bytes = parse_size(*size);
  if (const auto every = section.find("every")) {
    if (spec.program.attaches_late())
      every->fail("a script decides for itself when it saves; remove `every`.");
    spec.checkpoint_every = static_cast<int>(length_in_epochs(*every, spec.cadence));
  }
}

SweepSpec::Resources parse_resources(const Field& section) {
  section.allow_keys({"ranks", "cpus", "gpus", "mps", "pin"});
  SweepSpec::Resources resources;
  resources.ranks = section.integer_or("ranks", resources.ranks, 1, kMostProcesses);
  resources.cpus = section.integer_or("cpus", resources.cpus, 1, kMostProcesses);
  if (const auto gpus = section.find("gpus"); gpus && gpus->json() != "auto") {
    const double count = gpus->json().is_number() ? gpus->number(0, kMostProcesses) : NAN;
    if (!(count >= 0.001 && count < 1) && count != std::floor(count)) {
      gpus->expected("auto, a whole number, or a fraction of one GPU such as 0.25");
    }
    resources.gpus = count;
  }
  if (const auto mps = section.find("mps")) resources.mps = mps->boolean();
  if (const auto pin = section.find("pin")) resources.pin = pin->boolean();
  return resources;
}

SweepSpec::Limits parse_limits(const Field& section, const Cadence& cadence) {
  section.allow_keys({"retries", "retry_errors", "concurrent", "time", "total_epochs",
                      "total_steps", "epoch_timeout", "heartbeat_timeout"});
  SweepSpec::Limits limits;
  limits.retries = section.integer_or("retries", limits.retries, 0, kMostEpochs);
  if (const auto retry = section.find("retry_errors")) limits.retry_errors = retry->boolean();
  limits.concurrent = section.integer_or("concurrent", limits.concurrent, 1, kMostProcesses);
  if (const auto time = section.find("time")) limits.time = parse_duration(*time);
  if (const auto other = section.find(cadence.in_steps() ? "total_epochs" : "total_steps")) {
    other->fail(fmt::format("the sweep is counted in {0}s; write total_{0}s.", cadence.unit()));
  }
  if (const auto total = section.find(fmt::format("total_{}s", cadence.unit()))) {
    limits.total_epochs = total->integer(cadence.length(1)) / cadence.length(1);
  }
  if (const auto time = section.find("epoch_timeout")) limits.epoch_timeout = parse_duration(*time);
  if (const auto time = section.find("heartbeat_timeout")) {
    limits.heartbeat_timeout = parse_duration(*time);
    if (limits.heartbeat_timeout < 1) time->expected("1s or more");
  }
  return limits;
}

}  // namespace

double parse_duration(const Field& field) {
  static const std::map<std::string, double, std::less<>> units = {
      {"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
  std::string text = plain_text(field.json());
  std::erase(text, ' ');
  double seconds = 0;
  for (std::string_view rest = text; !rest.empty();) {
    double amount = -1;
    rest.remove_prefix(std::from_chars(rest.data(), rest.data() + rest.size(), amount).ptr -
                       rest.data());
    const auto unit = units.find(rest.substr(0, rest.find_first_of("0123456789")));
    // A bare number after a unit, as in 1h30, could mean either minutes or seconds.
    if (amount < 0 || unit == units.end() || (unit->first.empty() && seconds > 0)) {
      seconds = 0;
      break;
    }
    seconds += amount * unit->second;
    rest.remove_prefix(unit->first.size());
  }
  if (seconds <= 0 || !std::isfinite(seconds))
    field.expected("a duration such as 90s, 30m or 1h30m");
  return seconds;
}

SweepSpec SweepSpec::parse(const Field& root) {
  // clang-format off
  root.allow_keys({"name", "metric", "mode", "objectives", "constraints", "rank_by", "repeats",
                   "trials", "seed", "repeat_seed", "search", "space", "derived", "require",
                   "start_with", "learn_from", "scheduler", "resources", "checkpoints", "limits",
                   "launcher", "trainer", "command", "script", "reuse_processes", "init_weights",
                   "inputs", "code", "grid", "baseline", "add"});
  // clang-format on
  static const Json empty = Json::object();
  const auto section = [&](std::string_view key) { return root.find(key).value_or(Field(empty)); };

  SweepSpec spec;
  if (const auto name = root.find("name")) spec.name = parse_name(*name);
  parse_search(root, spec);
  spec.criteria = parse_criteria(root, spec.space);
  if (const auto seed = root.find("repeat_seed")) spec.repeat_seed = seed->integer(0);
  if (const auto sources = root.find("learn_from"))
    spec.learn_from = transformed(sources->one_or_more(), &Field::text);
  spec.program = Program::parse(root, spec.space, spec.criteria);
  parse_given_trials(root, spec);
  parse_scheduler(root, section("scheduler"), spec);
  parse_checkpoints(section("checkpoints"), spec);
  spec.resources = parse_resources(section("resources"));
  spec.limits = parse_limits(section("limits"), spec.cadence);
  if (const auto launcher = root.find("launcher")) spec.launcher = launcher->json();
  if (const auto reuse = root.find("reuse_processes")) spec.reuse_processes = reuse->boolean();
  if (const auto weights = root.find("init_weights")) spec.init_weights = weights->text();
  if (const auto inputs = root.find("inputs"))
    spec.inputs = transformed(inputs->elements(), &Field::text);
  if (const auto code = root.find("code"))
    spec.code = transformed(code->one_or_more(), &Field::text);
  return spec;
}

SweepSpec stored_spec(const Catalog& catalog) {
  return SweepSpec::parse(Field(catalog.sweep_file()));
}

SweepSettings SweepSpec::settings() const {
  return {.name = name, .criteria = criteria, .cadence = cadence, .trials = trials};
}

std::uint64_t SweepSpec::trial_seed(TrialId trial, int repeat) const {
  const std::uint64_t seed =
      criteria.repeats
          ? mix_seed(mix_seed(repeat_seed.value_or(search.seed), "repeat seed"), repeat)
          : mix_seed(mix_seed(search.seed, "trial seed"), trial);
  return seed >> 33;  // Any library takes 31 bits.
}

}  // namespace rung
