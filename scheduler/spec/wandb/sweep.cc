#include "scheduler/spec/wandb/sweep.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "scheduler/policy/policy.h"
#include "scheduler/spec/sweep_spec.h"
#include "scheduler/spec/wandb/command.h"
#include "scheduler/spec/wandb/parameters.h"

namespace rung {
namespace {

using WandbKeys = std::vector<std::string_view>;

constexpr std::size_t kMostBrackets = 100;
// Of up to 4 bytes each, in a folder's name.
constexpr std::size_t kMostNameCharacters = 50;

void warn_of_other_keys(const Field& mapping, const WandbKeys& known, WandbTranslation& out) {
  for (const Field& member : mapping.members()) {
    if (std::ranges::count(known, member.name()) > 0) continue;
    const auto meant = nearest(member.name(), known);
    out.warn(member, fmt::format("'{}' is not a key of {} in W&B, and has no effect{}",
                                 member.name(), mapping.name(),
                                 meant ? fmt::format("; did you mean '{}'?", *meant) : "."));
  }
}

void warn_of_unused_keys(const Field& mapping, const WandbKeys& keys, std::string_view reason,
                         WandbTranslation& out) {
  WandbKeys given;
  std::ranges::copy_if(keys, std::back_inserter(given),
                       [&](std::string_view key) { return mapping.find(key).has_value(); });
  if (given.empty()) return;
  out.warn(mapping.at(given[0]), fmt::format("{} {} no effect: {}.", fmt::join(given, ", "),
                                             given.size() == 1 ? "has" : "have", reason));
}

void review_wandb_keys(const Field& file, WandbTranslation& out) {
  const WandbKeys site = {"project", "entity", "description", "controller", "apiVersion", "kind"};
  const WandbKeys launch = {"job", "image_uri", "docker_image_uri", "scheduler", "launch"};
  WandbKeys known = {"program",    "command", "method",  "metric",
                     "parameters", "name",    "run_cap", "early_terminate"};
  known.insert(known.end(), site.begin(), site.end());
  known.insert(known.end(), launch.begin(), launch.end());
  warn_of_other_keys(file, known, out);
  warn_of_unused_keys(file, site, "the sweep runs here, and nothing is sent to W&B", out);
  warn_of_unused_keys(file, launch, "rung has no equivalent of W&B Launch", out);
}

// W&B's name is only a label, and rung's is also a folder's.
void translate_wandb_name(const Field& name, WandbTranslation& out) {
  std::string text = name.scalar_text();
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == '/'; }, '-');
  if (text.size() > 4 * kMostNameCharacters) text = shortened(text, kMostNameCharacters);
  if (!text.empty()) out.sweep["name"] = text;
}

void translate_wandb_metric(const Field& metric, WandbTranslation& out) {
  if (!metric.json().is_object())
    metric.expected("a mapping, such as {name: loss, goal: minimize}");
  const auto goal = metric.find("goal");
  out.sweep["metric"] = metric.at("name").text();
  out.sweep["mode"] = goal ? goal->one_of({"minimize", "maximize"}).substr(0, 3) : "min";
  out.sweep["rank_by"] = "last";
  warn_of_other_keys(metric, {"name", "goal", "target", "impute", "impute_while_running"}, out);
  warn_of_unused_keys(metric, {"impute", "impute_while_running"},
                      "rung's search has its own way with failed and running trials", out);
}

// W&B counts them down from max_iter if it has `s`, and otherwise up from min_iter.
std::vector<int> hyperband_brackets(const Field& section, double eta) {
  const auto least = section.find("min_iter"), most = section.find("max_iter");
  const auto count = section.find("s");
  const auto end = static_cast<double>(most ? most->integer(1, kMostEpochs) : kMostEpochs);
  std::vector<int> brackets;
  if (most && count) {
    const auto wanted = std::min<std::size_t>(count->integer(1), kMostBrackets);
    double epoch = end / eta;
    while (epoch >= 1 && brackets.size() < wanted) {
      brackets.insert(brackets.begin(), static_cast<int>(epoch));
      epoch /= eta;
    }
    if (brackets.empty()) most->expected(fmt::format("at least eta, which is {}", eta));
  } else if (least) {
    auto epoch = static_cast<double>(least->integer(1, kMostEpochs - 1));
    if (epoch > end) least->expected("at most max_iter");
    while (epoch <= end && brackets.size() < kMostBrackets) {
      brackets.push_back(static_cast<int>(epoch));
      epoch *= eta;
    }
  } else {
    section.fail("hyperband needs its brackets; add min_iter, or both max_iter and s.");
  }
  brackets.erase(std::ranges::unique(brackets).begin(), brackets.end());
  return brackets;
}

Json translate_hyperband(const Field& section, WandbTranslation& out) {
  section.at("type").one_of({"hyperband"});
  warn_of_other_keys(section, {"type", "min_iter", "max_iter", "s", "eta", "strict"}, out);
  const auto given_eta = section.find("eta");
  const double eta = given_eta ? given_eta->number(1, kMostEpochs) : 3;
  if (eta == 1) given_eta->expected("above 1");
  const int factor = std::max(2, static_cast<int>(std::lround(eta)));
  if (factor != eta) {
    out.warn(*given_eta, fmt::format("rung keeps the best 1 in {} at each bracket, not 1 in {}: "
                                     "its reduction_factor is a whole number.",
                                     factor, eta));
  }
  if (const auto strict = section.find("strict"); strict && !strict->boolean()) {
    out.warn(*strict,
             "strict: false has no equivalent: rung judges a trial by its value at a "
             "bracket, not by its best so far.");
  }
  const bool bounded = section.find("max_iter").has_value();
  if (!bounded) {
    warn_of_unused_keys(section, {"s"}, "it counts brackets down from a max_iter", out);
  } else if (section.find("s")) {
    warn_of_unused_keys(section, {"min_iter"}, "as in W&B, max_iter and s place the brackets", out);
  }

  // max_iter is not max_epochs: W&B lets a run that has passed the last bracket end by itself.
  const std::vector<int> brackets = hyperband_brackets(section, eta);
  Json scheduler = {{"type", "asha"}};
  if (bounded || factor != eta) {
    scheduler["rungs"] = brackets;
  } else {
    scheduler["min_epochs"] = brackets.front();
  }
  scheduler["reduction_factor"] = factor;
  return scheduler;
}

Json translate_wandb_stopping(const Field& file, WandbTranslation& out) {
  const auto early = file.find("early_terminate"), metric = file.find("metric");
  if (early && !metric) early->fail("early_terminate needs a metric; add metric: {name: NAME}.");
  Json scheduler = early ? translate_hyperband(*early, out) : Json{{"type", "none"}};
  if (const auto target = metric ? metric->find("target") : std::nullopt) {
    scheduler["target"] = target->number();
    out.warn(*target,
             "when a trial ends at the target, rung stops the running trials; W&B lets them "
             "finish.");
  }
  return scheduler;
}

std::string translate_wandb_method(const Field& file, WandbTranslation& out) {
  const Field method = file.at("method");
  if (method.json() == "custom") {
    method.fail("method: custom has no equivalent; use grid, random or bayes.");
  }
  std::string search = method.one_of({"grid", "random", "bayes"});
  if (search != "bayes") return search;
  if (!file.find("metric")) method.fail("bayes needs a metric; add metric: {name: NAME}.");
  out.warn(method, "bayes runs as `search: auto`, in place of W&B's Gaussian process.");
  return "auto";
}

}  // namespace

bool is_wandb_sweep(const Json& file) {
  const auto has = [&](const char* key) { return file.contains(key); };
  constexpr std::array kTheirs = {"method", "parameters", "program", "early_terminate", "run_cap"};
  constexpr std::array kOurs = {"space", "trainer", "script"};
  // One alone is more likely a slip in a file of rung's.
  return std::ranges::count_if(kTheirs, has) >= 2 && std::ranges::none_of(kOurs, has);
}

WandbTranslation translate_wandb_sweep(const Field& file) {
  WandbTranslation out;
  out.origins = {{"/name", "/name"},
                 {"/metric", "/metric"},
                 {"/search", "/method"},
                 {"/trials", "/run_cap"},
                 {"/space", "/parameters"},
                 {"/scheduler", "/early_terminate"},
                 {"/script", file.find("program") ? "/program" : "/command"}};
  review_wandb_keys(file, out);
  if (const auto name = file.find("name")) translate_wandb_name(*name, out);
  const std::string search = translate_wandb_method(file, out);
  if (const auto metric = file.find("metric")) translate_wandb_metric(*metric, out);
  out.sweep["search"] = search;
  if (const auto cap = file.find("run_cap")) out.sweep["trials"] = cap->integer(1);
  out.sweep["space"] = translate_wandb_parameters(file.at("parameters"), search == "grid", out);
  out.sweep["scheduler"] = translate_wandb_stopping(file, out);
  out.sweep["script"] = {{"run", translate_wandb_command(file, out)}, {"style", "wandb"}};
  return out;
}

std::vector<WandbDefault> wandb_defaults(const Json& sweep) {
  std::vector<WandbDefault> defaults;
  if (!sweep.contains("metric")) {
    // The stand-in for wandb gives every row its step.
    defaults.push_back(
        {{"metric=_step", "mode=max"},
         "there is no metric, so each wandb.log is an epoch and the ranking, by _step, means "
         "nothing. Name one with --set metric=NAME --set mode=min (or max)."});
  }
  if (!sweep.contains("trials") && sweep.at("search") != "grid") {
    defaults.push_back(
        {{fmt::format("trials={}", SweepSpec::kDefaultTrials)},
         fmt::format("without a run_cap W&B never ends, and rung runs {} trials. For "
                     "more, use --set trials=N, or `rung resume --trials N` later.",
                     SweepSpec::kDefaultTrials)});
  }
  return defaults;
}

}  // namespace rung
