#include "script/runner/witnessed_watch.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rung {
namespace {

using Source = Shown::Source;

constexpr double kSecondsBetweenLooksAtTheScript = 0.05;
constexpr std::size_t kMostOtherNumbers = 8;
constexpr double kFloat32Rounding = 1e-7;

// An epoch closes as training goes on, by when its save has come, whichever side of the line it is.
ScriptSpec for_closed_epochs(ScriptSpec spec) {
  if (spec.saves == ScriptSpec::Saves::kAfterPrinting)
    spec.saves = ScriptSpec::Saves::kBeforePrinting;
  return spec;
}

}  // namespace

WitnessedWatch::WitnessedWatch(const ScriptView& script, WitnessLink& witness)
    : script_(script),
      witness_(witness),
      evidence_(script.epochs.ranker().metric()),
      by_value_(script.spec, script.epochs, script.files,
                std::bind_front(&WitnessedWatch::save, this)),
      closed_spec_(for_closed_epochs(script.spec)),
      by_order_(closed_spec_, script.epochs, script.files),
      lines_taken_(script.output.shown().size()),
      lines_closed_(lines_taken_),
      rows_taken_(script.table.shown().size()) {
  script.epochs.start_over("nothing had been trained");
  script.output.show_every_bar();
  script.files.look(script.process.open_files());
  script.files.take_saves();
}

void WitnessedWatch::on_wake() {
  if (is_alone_) return on_talk({{"at", "training"}});
  witness_.call_for_attention(
      script_.output.shown().size() > lines_taken_ ||
      (script_.table.shown().size() > rows_taken_ && evidence_.admits(Source::kFile)));
}

std::vector<Shown> WitnessedWatch::take_values(const Json& message) {
  const std::vector<std::string>& wanted = script_.epochs.wanted_metrics();
  const ScriptSpec& spec = script_.spec;
  const bool may_choose =
      spec.metrics_file.empty() && !spec.wandb &&
      std::ranges::count(spec.patterns, wanted[0], &ScriptSpec::Pattern::metric) == 0;
  const std::vector<Shown>& lines = script_.output.shown();
  std::vector<Shown> values(lines.begin() + static_cast<std::ptrdiff_t>(lines_taken_), lines.end());
  lines_taken_ = lines.size();
  if (!evidence_.admits(Source::kLine)) values.clear();

  if (message.contains("metrics") && may_choose && evidence_.admits(Source::kFramework)) {
    Shown given{.source = Source::kFramework};
    for (const auto& [name, text] : message.at("metrics").items())
      given.metrics[name] = std::strtod(text.get<std::string>().c_str(), nullptr);
    add_wanted_names(given.metrics, wanted);
    if (const auto own = given.metrics.find(wanted[0]); own != given.metrics.end()) {
      given.text = fmt::format("from the framework: {}={:.6g}", wanted[0], own->second);
      given.tolerance = kFloat32Rounding * std::abs(own->second);
      return {given};
    }
  }
  if (!values.empty() || !evidence_.admits(Source::kFile)) return values;
  if (may_choose && script_.table.shown().empty()) {
    script_.files.look(script_.process.open_files());
    script_.table.discover(script_.files.other_files());
  }
  script_.table.refresh(message.at("at") == "exit");
  const std::vector<Shown>& rows = script_.table.shown();
  values.assign(rows.begin() + static_cast<std::ptrdiff_t>(rows_taken_), rows.end());
  rows_taken_ = rows.size();
  return values;
}

std::optional<Json> WitnessedWatch::ask(const Json& question) {
  witness_.send(question);
  while (witness_.is_connected() && !script_.process.status()) {
    if (const std::optional<Json> message = witness_.receive()) {
      if (message->contains("answer"))
        return std::optional<Json>(std::in_place, message->at("answer"));
      return std::nullopt;
    }
    // Another of its threads may print, which stops it.
    script_.output.feed(
        script_.process.wait(kSecondsBetweenLooksAtTheScript, witness_.descriptors()));
    script_.process.proceed();
  }
  return std::nullopt;
}

std::vector<Provenance> WitnessedWatch::trace(const std::vector<Shown>& values) {
  const std::string& metric = script_.epochs.ranker().metric();
  const MetricName name(metric);
  Json asked = Json::array();
  for (const Shown& shown : values) {
    const double number = shown.metrics.at(metric);
    bool is_repeated = false;
    for (int epoch = script_.epochs.count(); epoch > 0 && !is_repeated; --epoch) {
      const Shown& earlier = script_.epochs[epoch];
      is_repeated = std::abs(earlier.metrics.at(metric) - number) <=
                    std::max(earlier.tolerance, shown.tolerance);
    }
    std::vector<double> others;
    for (const auto& [other, value] : shown.metrics) {
      if (std::isfinite(value) && others.size() < kMostOtherNumbers) others.push_back(value);
    }
    asked.push_back({{"number", fmt::format("{}", number)},
                     {"tolerance", shown.tolerance},
                     {"others", others},
                     {"source", shown.source == Source::kFramework ? "framework"
                                : shown.source == Source::kLine    ? "line"
                                                                   : "other"},
                     {"is_repeated", is_repeated && shown.source != Source::kFramework},
                     {"of_validation", name.of_validation()},
                     {"of_training", name.of_training()}});
  }
  // Without the witness, all that is known is how far training had got.
  std::vector<Provenance> origins(values.size(), {.steps = witness_.steps()});
  if (is_alone_) {
    std::int64_t steps = std::max(open_.steps, witness_.steps());
    for (Provenance& origin : origins) origin.steps = ++steps;
  }
  const Json answers = ask({{"trace", asked}}).value_or(Json::array());
  for (std::size_t i = 0; i < std::min(answers.size(), origins.size()); ++i) {
    const Json& answer = answers[i];
    const bool is_old = answer.at("steps").is_null();
    origins[i] = {
        answer.at("id"),
        is_old ? 0 : witness_.steps_before_this_process() + answer.at("steps").get<std::int64_t>(),
        answer.at("is_known"), answer.at("is_of_training"), answer.at("marks").get<Marks>()};
  }
  return origins;
}

void WitnessedWatch::on_value(Shown shown, const Provenance& origin) {
  using enum Evidence::Ruling::Kind;
  EpochReporter& epochs = script_.epochs;
  if (evidence_.is_open() && origin.steps > open_.steps) close_epoch(/*trains_on=*/true);
  const auto [kind, why] = evidence_.on_value(shown, origin);
  if (kind == kNone) {
    if (epochs.count() == 0 && origin.steps > 0) of_batches_.push_back(shown);
    if (origin.steps == open_.steps && epochs.count() == 1) ++values_after_first_;
    return epochs.pass_over(shown, why);
  }
  if (kind == kReplaces) {
    Shown replaced = epochs[epochs.count()];
    shown.metrics.merge(replaced.metrics);
    epochs.replace_latest(shown, why);
  } else {
    epochs.add(shown);
  }
  open_ = origin;
}

void WitnessedWatch::on_talk(const Json& message) {
  const std::string moment = message.at("at");
  if (moment == "start") return;
  const std::vector<Shown> values = take_values(message);
  const std::vector<Provenance> origins =
      values.empty() ? std::vector<Provenance>() : trace(values);
  // A summary may list its values in any order.
  std::vector<std::size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return origins[i].steps; });
  for (const std::size_t i : order) on_value(values[i], origins[i]);
  if (const Json goes_on = message.value("goes_on", Json());
      goes_on.is_string() && !values.empty()) {
    // The same calls again may be for the next batch, or for the test set.
    const bool is_of_one_set = values.back().counts_batches ||
                               MetricName(script_.epochs.ranker().metric()).of_validation();
    if (goes_on == "loop" || is_of_one_set) evidence_.on_evaluation_going_on();
  }

  if (evidence_.is_open() && moment != "evaluation") close_epoch(moment == "training");
  if (moment == "training") {
    // Of several that came at once, only the last says where the trial stands.
    if (values.size() > 1) script_.epochs.report_up_to(script_.epochs.count() - 1, true);
    script_.epochs.report_up_to(script_.epochs.count());
  }
  if (!is_alone_) on_wake();
}

void WitnessedWatch::close_epoch(bool trains_on) {
  EpochReporter& epochs = script_.epochs;
  evidence_.close();
  // The lines that show the same value may have more metrics, or have been given more since.
  const std::vector<Shown>& lines = script_.output.shown();
  const std::string& metric = epochs.ranker().metric();
  Shown latest = epochs[epochs.count()];
  for (std::size_t i = lines_closed_; i < lines_taken_; ++i) {
    const double gap = std::abs(lines[i].metrics.at(metric) - latest.metrics.at(metric));
    if (lines[i].source == Source::kLine && gap <= lines[i].tolerance + latest.tolerance)
      latest.metrics.insert(lines[i].metrics.begin(), lines[i].metrics.end());
  }
  lines_closed_ = lines_taken_;
  epochs.replace_latest(latest);
  script_.files.look(script_.process.open_files());
  const SavedFiles::Saves saves = script_.files.take_saves();
  if (!open_.is_known || !open_.marks.empty()) by_order_.lose_order();
  needs_order_ =
      needs_order_ || (open_.marks.empty() &&
                       (open_.is_known || script_.spec.holds != ScriptSpec::Holds::kUnstated));
  by_order_.on_epoch(saves);
  // A script that shows its loss at every step will show it at its last one too.
  const bool next_follows = open_.steps == std::exchange(closed_steps_, open_.steps) + 1 &&
                            trains_on && open_.is_of_training && saves.empty();
  if (!next_follows || !epochs.wants_only_the_last())
    by_value_.on_epoch(epochs.count(), open_, saves);
  witness_.send({{"claim", open_.steps - witness_.steps_before_this_process()}});
}

void WitnessedWatch::save(const Provenance& origin, const Path& folder) {
  const std::string fault = ask({{"save", origin.id}, {"folder", folder.string()}}).value_or("");
  if (!fault.empty()) script_.epochs.warn("rung could not save the model itself: " + fault);
}

void WitnessedWatch::on_exit() {
  witness_.hang_up();
  on_talk({{"at", "exit"}});
  EpochReporter& epochs = script_.epochs;
  if (epochs.count() == 0) {
    for (const Shown& shown : of_batches_) epochs.add(shown);
  }
  if (epochs.count() == 1 && values_after_first_ > 1 &&
      MetricName(epochs.ranker().metric()).of_validation()) {
    epochs.warn(
        "the script showed several values after PyTorch's last step, and only the first counts. If "
        "it goes on to train something else, start Python with -E, so that each is an epoch.");
  }
  script_.files.look({});
  by_value_.on_exit();
  if (!script_.process.status()->ok()) return;  // Its last save may be half written.
  if (needs_order_) return by_order_.on_exit(witness_.steps() > open_.steps);
  if (epochs.lacks_weights(epochs.best())) {
    epochs.warn(
        "rung found no weights that it knows to be those of the best epoch, so it shows that "
        "epoch without any. `rung tune --check` and `rung check --run` show what it sees.");
  }
}

}  // namespace rung
