#include "script/runner/pairing_by_order.h"

#include <algorithm>
#include <ranges>

namespace rung {
namespace {

constexpr const char* kUnclearOnTheWay =
    "rung cannot tell which epochs the script's saves belong to, and keeps none of them. If it "
    "saves once in an epoch, say when with --set or in the `script` section: script.saves=before "
    "or script.saves=after it prints the metric.";
constexpr const char* kUnclearAtTheEnd =
    "rung cannot tell which epoch's weights the script left, so they are only in the trial's "
    "output/ folder. Say which in the `script` section, or with --set: script.holds=last or "
    "script.holds=best.";

std::uint64_t checksum_of(const std::set<Path>& files) {
  RunningChecksum all;
  for (const Path& file : files)
    all.add(std::to_string(sample_file(file.parent_path(), file.filename()).checksum));
  return all.value();
}

const SavedFiles::Save* find_save(const SavedFiles::Saves& saves, const std::string& name) {
  const auto found = saves.find(name);
  return found == saves.end() ? nullptr : &found->second;
}

std::optional<OrderPairing::Save> event_for(const SavedFiles::Save* save) {
  if (save == nullptr) return std::nullopt;
  return {{save->is_repeated}};
}

}  // namespace

PairingByOrder::PairingByOrder(const ScriptSpec& spec, EpochReporter& epochs, SavedFiles& files)
    : spec_(spec), epochs_(epochs), files_(files) {}

PairingByOrder::Series& PairingByOrder::series_named(const std::string& name, int epochs_before) {
  const auto [entry, is_new] =
      series_.try_emplace(name, Series{OrderPairing(spec_.saves, epochs_.resumes())});
  if (is_new && epochs_before > 0) doubt_setup();
  OrderPairing& pairing = entry->second.pairing;
  for (int epoch = 1; is_new && epoch <= epochs_before && pairing.is_settled(); ++epoch)
    pairing.on_line(epochs_[epoch].metrics, std::nullopt);
  if (!has_order_) pairing.lose_order();
  return entry->second;
}

// The program saves something new. If all that it saved until now came before its first line, that
// was more likely a vocabulary or untrained weights than the first epoch's.
void PairingByOrder::doubt_setup() {
  const auto all = std::views::values(series_);
  const auto is_setup = [](const Series& series) { return series.has_come_first; };
  const auto is_other = [&](const Series& series) {
    return series.given_to > 0 && !is_setup(series);
  };
  if (std::ranges::any_of(all, is_other) || spec_.saves != ScriptSpec::Saves::kUnstated) return;
  for (Series& series : all) {
    if (!is_setup(series) || std::exchange(series.given_to, 0) == 0) continue;
    series.pairing.lose_order();
    disown();
  }
}

void PairingByOrder::disown() {
  epochs_.disown();
  files_.forget_copy();
}

void PairingByOrder::lose_order() {
  has_order_ = false;
  for (Series& series : std::views::values(series_)) series.pairing.lose_order();
}

void PairingByOrder::on_epoch(const SavedFiles::Saves& saves) {
  const int epoch = epochs_.count();
  for (const auto& [name, save] : saves) series_named(name, epoch - 1);
  for (auto& [name, series] : series_) {
    const SavedFiles::Save* save = find_save(saves, name);
    // Half written as the line came, it is on neither side of it.
    if (save != nullptr && save->is_open) series.pairing.lose_order();
    heed(series, series.pairing.on_line(epochs_[epoch].metrics, event_for(save)), save);
  }
}

void PairingByOrder::on_look() {
  if (!files_.is_whole_once_closed()) return;
  for (const auto& [name, save] : files_.saves()) {
    Series& series = series_named(name, epochs_.count());
    const auto is_whole = [&](const Path& file) { return files_.weights().contains(file); };
    if (series.pairing.expects_a_save() && series.given_to < epochs_.count() && !save.is_repeated &&
        std::ranges::all_of(save.files, is_whole))
      give(epochs_.count(), series, save.files);
  }
}

bool PairingByOrder::expects_a_save() const {
  return epochs_.count() > 0 && epochs_.wants(epochs_.count()) &&
         std::ranges::any_of(std::views::values(series_), [this](const Series& series) {
           return series.pairing.expects_a_save() && series.given_to < epochs_.count();
         });
}

void PairingByOrder::heed(Series& series, const OrderPairing::Answer& answer,
                          const SavedFiles::Save* save) {
  if (save != nullptr) {
    series.has_come_first =
        ++series.saves == 1 && answer.epoch == 1 && series.pairing.saves_before();
    series.files = save->files;
    if (answer.epoch && (series.given_to < *answer.epoch || save->is_repeated))
      give(*answer.epoch, series, save->files);
  }
  if (!answer.is_mistaken) return;
  series.pairing.lose_order();
  // A file that is saved just once beside others, as a vocabulary is, does no harm where it is.
  const bool is_alone = std::ranges::none_of(
      std::views::values(series_), [](const Series& other) { return other.pairing.is_settled(); });
  if (series.given_to > 0 && (is_alone || series.saves > 1)) disown();
  if (is_alone && series.saves > 1 && spec_.holds == ScriptSpec::Holds::kUnstated)
    warn_once(kUnclearOnTheWay);
}

void PairingByOrder::give(int epoch, Series& series, const std::set<Path>& files) {
  using enum ScriptSpec::Holds;
  series.given_to = epoch;
  series.files = files;
  const std::uint64_t before = std::exchange(series.checksum, checksum_of(files));
  const auto loss = [this](int at) { return epochs_.ranker().loss(epochs_[at].metrics); };
  const auto is_better = [&](int at) { return Ranker::displaces(loss(at), loss(epoch)); };
  // A program may write its best weights again in every epoch.
  const bool is_older =
      spec_.holds == kBest || (spec_.holds == kUnstated && series.checksum == before);
  if (!epochs_.wants(epoch)) return;
  if (is_older && std::ranges::any_of(std::views::iota(1, epoch), is_better)) return;
  files_.copy(files, epochs_.draft_for(epoch));
  epochs_.keep(epoch);
}

void PairingByOrder::on_exit(bool went_on) {
  using enum ScriptSpec::Holds;
  const int last = epochs_.count(), best = epochs_.best();
  if (last == 0) return;
  const SavedFiles::Saves saves = files_.take_saves();
  for (const auto& [name, save] : saves) series_named(name, last);
  for (auto& [name, series] : series_) {
    const SavedFiles::Save* save = find_save(saves, name);
    const bool is_again = save != nullptr && series.given_to > 0 &&
                          !series.pairing.expects_a_save() &&
                          checksum_of(save->files) == series.checksum;
    if (!is_again) heed(series, series.pairing.on_exit(event_for(save)), save);
  }
  if (spec_.holds == kBest) return give_what_is_left(best);
  if (!went_on && (spec_.holds == kLast || last == 1 || (best == last && epochs_.is_at_its_end())))
    return give_what_is_left(last);
  if (!series_.empty() && epochs_.lacks_weights(best)) warn_once(kUnclearAtTheEnd);
}

void PairingByOrder::give_what_is_left(int epoch) {
  if (epoch == 0 || epochs_.has_weights(epoch) || !epochs_.can_keep(epoch)) return;
  std::set<Path> files;
  for (const Series& series : std::views::values(series_)) {
    std::ranges::copy_if(series.files, std::inserter(files, files.end()),
                         [this](const Path& file) { return files_.weights().contains(file); });
  }
  if (files.empty()) return;
  files_.copy(files, epochs_.draft_for(epoch));
  epochs_.keep(epoch);
}

void PairingByOrder::warn_once(const char* text) {
  if (!std::exchange(has_warned_, true)) epochs_.warn(text);
}

}  // namespace rung
