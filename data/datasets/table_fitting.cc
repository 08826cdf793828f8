#include "data/datasets/table_fitting.h"

#include "data/datasets/column_fitting.h"
#include "data/datasets/encoder.h"
#include "data/datasets/leaks.h"

namespace rung {
namespace {

// With bins, which still tell large values apart, one outlier need not swamp a layer.
constexpr double kClipBesideBins = 5;

template <typename Value>
std::vector<Value> column_of(const std::vector<Value>& table, std::size_t width, std::size_t column,
                             const RowSelection& rows) {
  std::vector<Value> values(rows.count);
  for (std::int64_t row = 0; row < rows.count; ++row)
    values[row] = table[rows[row] * width + column];
  return values;
}

std::string name_of_kind(ColumnEncoding::Kind kind) {
  using enum ColumnEncoding::Kind;
  return kind == kNumber ? "number" : kind == kCategory ? "category" : "date";
}

struct KeptColumn {
  std::size_t place;
  FittedColumn fitted;
};

void keep_only(const std::vector<KeptColumn>& kept, std::size_t width, RawTable& table) {
  std::size_t out = 0;
  for (std::int64_t row = 0; row < table.rows; ++row) {
    for (const auto& [place, fitted] : kept) {
      const double value = table.inputs[row * width + place];
      table.inputs[out++] = fitted.renumbering.empty() || std::isnan(value)
                                ? value
                                : fitted.renumbering[static_cast<std::size_t>(value)];
    }
  }
  table.inputs.resize(out);
}

void record(const DataSettings& settings, const std::vector<KeptColumn>& kept,
            Preprocessing& preprocessing) {
  const std::vector<std::string> names = std::exchange(preprocessing.columns, {});
  const bool standardize = settings.standardize.value_or(true);
  preprocessing.encodings.clear();
  for (const auto& [place, fitted] : kept) {
    preprocessing.columns.push_back(names[place]);
    preprocessing.fill.push_back(fitted.fill);
    preprocessing.encodings.push_back(fitted.encoding);
    // Days since 1970 are of no use as they are, whatever holds for the other columns.
    const bool scaled = standardize || fitted.encoding.kind == ColumnEncoding::Kind::kDate;
    preprocessing.mean.push_back(scaled ? fitted.mean : 0);
    preprocessing.deviation.push_back(scaled ? fitted.deviation : 1);
  }
  if (standardize && settings.bins) preprocessing.clip = kClipBesideBins;
  preprocessing.input_shape = {std::ssize(features_of(preprocessing))};
}

}  // namespace

void fit_table(const DataSettings& settings, const std::vector<Candidate>& candidates,
               const RowSelection& rows, RawTable& table, Preprocessing& preprocessing,
               TableReport& report) {
  std::vector<std::vector<float>> targets(preprocessing.target_columns.size());
  for (std::size_t i = 0; i < targets.size(); ++i)
    targets[i] = column_of(table.targets, targets.size(), i, rows);
  std::vector<KeptColumn> kept;
  for (std::size_t place = 0; place < candidates.size(); ++place) {
    const Candidate& column = candidates[place];
    const auto note = [&](std::string_view remark) {
      report.notes.push_back(fmt::format("column '{}' {}.", column.name, remark));
    };
    const std::vector<double> values = column_of(table.inputs, candidates.size(), place, rows);
    const ColumnEncoding& encoding = preprocessing.encodings[place];
    std::optional<std::string> reason;
    if (!column.is_wanted && candidates.size() > 1) {
      reason = reason_to_leave_out(column.name, encoding, values);
      for (std::size_t i = 0; i < targets.size(); ++i) {
        if (!repeats_target(encoding.kind, values, preprocessing.task, targets[i])) continue;
        reason = fmt::format("is the target '{}' under another spelling",
                             preprocessing.target_columns[i]);
      }
    }
    if (reason) {
      report.columns.push_back({column.name, "left out", "it " + *reason});
      note(*reason + ", so it is left out; to use it, give it a type under `columns`");
      continue;
    }

    FittedColumn fitted = fit_column(column, encoding, values, settings.bins.value_or(0));
    if (fitted.doubt) note(*fitted.doubt);
    if (column.choice == nullptr &&
        gives_target_away(encoding.kind, values, preprocessing.task, targets.front())) {
      fitted.detail += "; gives the target away";
      note(fmt::format(
          "gives the target away: it alone predicts '{}' almost without error. Unless it will be "
          "known when you predict, list it under `ignore`",
          preprocessing.target_columns.front()));
    }
    report.columns.push_back({column.name, name_of_kind(encoding.kind), fitted.detail});
    kept.push_back({place, std::move(fitted)});
  }
  keep_only(kept, candidates.size(), table);
  record(settings, kept, preprocessing);
  if (preprocessing.input_shape[0] == 0) {
    throw ColumnError(settings.train.inputs.field.pointer(),
                      fmt::format("{} has no columns to use as features, since all are "
                                  "identifiers, free text, empty or the target again; add some, or "
                                  "give one a type under `columns`.",
                                  settings.train.inputs.path.string()));
  }
}

}  // namespace rung
