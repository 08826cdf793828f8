#pragma once

#include <memory>

#include "script/metric_names.h"

namespace re2 {
class RE2;
}

namespace rung {

struct PrintedNumber {
  double value = 0;
  double tolerance = 0;    // How far from it the number may have been before it was rounded.
  std::size_t length = 0;  // Of its text.
};

// The number that `text` begins with, as in "0.5,", "1,250.40", "98%" and "9800/10000". Nothing if
// that would be only a piece of one, as in "1.2k", "3:25" and "0.5/0.4".
std::optional<PrintedNumber> whole_number(std::string_view text);

// The tolerance of a number whose text is not at hand, going by its shortest spelling.
double tolerance_of(double value);

// The numbers in a JSON object, under dotted names. Empty if `text` is no such thing.
Metrics metrics_in_json(std::string_view text);

// Whether a line says how far through an epoch's batches it is, as "[10/500]" does.
bool counts_batches(std::string_view line);

// Reads the named numbers in lines of output, in the usual forms.
class PrintedValues {
 public:
  struct Line {
    Metrics metrics;
    double tolerance = 0;  // Of the sweep's metric.
  };

  // These names are found under their other spellings too. The first is the sweep's metric.
  explicit PrintedValues(std::vector<std::string> wanted);
  ~PrintedValues();

  // Empty unless the line shows the sweep's metric. Once that has come as it is spelt, no other
  // spelling counts.
  Line read(const std::string& text);

 private:
  struct Pair;

  std::vector<Pair> pairs_in(std::string_view text) const;

  std::vector<std::string> wanted_;
  std::unique_ptr<re2::RE2> pair_;
  bool has_come_as_spelt_ = false;
};

}  // namespace rung
