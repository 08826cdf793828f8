#include "scheduler/search/models/forest.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>

namespace rung {
namespace {

constexpr int kTrees = 16;
constexpr std::size_t kLargestLeaf = 3;
constexpr std::size_t kMostSplitsTried = 16;

// The rows in question travel down each tree as it grows, so no tree is stored, and a branch that
// none of them takes is never grown.
class Forest {
 public:
  Forest(const Evidence& evidence, const std::vector<Row>& rows, Random& random)
      : evidence_(evidence), random_(random), length_(evidence.cases.size() + rows.size()) {
    columns_.reserve(length_ * evidence.unordered.size());
    for (std::size_t axis = 0; axis < evidence.unordered.size(); ++axis) {
      for (const Evidence::Case& known : evidence.cases) columns_.push_back(known.row[axis]);
      for (const Row& row : rows) columns_.push_back(row[axis]);
    }
    for (const Evidence::Case& known : evidence.cases) targets_.push_back(known.target);
  }

  std::vector<Belief> beliefs() && {
    std::vector<int> indices(length_);
    std::iota(indices.begin(), indices.end(), 0);
    sums_.resize(length_);
    squares_.resize(length_);
    const Indices all(indices);
    for (int tree = 0; tree < kTrees; ++tree) {
      grow(all.first(targets_.size()), all.subspan(targets_.size()));
    }
    std::vector<Belief> beliefs;
    for (std::size_t i = targets_.size(); i < length_; ++i) {
      const double mean = sums_[i] / kTrees;
      beliefs.push_back({mean, std::sqrt(std::max(0.0, squares_[i] / kTrees - mean * mean))});
    }
    return beliefs;
  }

 private:
  using Indices = std::span<int>;

  // Takes the coordinates from `low` to `high` one way, and the rest the other.
  struct Split {
    const double* column;
    double low;
    double high;

    // Without a branch, which would be mispredicted half of the time.
    bool takes(int index) const { return (int{column[index] >= low} & int{column[index] <= high}); }

    // Moves those that it takes to the front, and returns their number.
    std::size_t divide(Indices indices) const {
      std::size_t taken = 0;
      for (int& index : indices) {
        std::swap(index, indices[taken]);
        taken += takes(indices[taken]);
      }
      return taken;
    }
  };

  Split draw_split(std::size_t axis, Indices cases) {
    const double* column = &columns_[axis * length_];
    if (evidence_.unordered[axis]) {
      const double option = column[cases[random_.below(cases.size())]];
      return {column, option, option};
    }
    double low = 1, high = 0;
    for (const int index : cases) {
      low = std::min(low, column[index]);
      high = std::max(high, column[index]);
    }
    return {column, -HUGE_VAL, low + (high - low) * random_.uniform()};
  }

  // Of one random split on each of some axes, that which explains the most variance.
  std::optional<Split> best_split(Indices cases, double total) {
    const std::size_t axes = evidence_.unordered.size();
    std::optional<Split> best;
    double most = -1;
    for (std::size_t tried = 0; tried < std::min(axes, kMostSplitsTried); ++tried) {
      const Split split = draw_split(axes > kMostSplitsTried ? random_.below(axes) : tried, cases);
      double count = 0, sum = 0;
      for (const int index : cases) {
        const auto taken = static_cast<double>(split.takes(index));
        count += taken;
        sum += taken * targets_[index];
      }
      const double others = static_cast<double>(cases.size()) - count;
      if (count == 0 || others == 0) continue;
      const double explained = sum * sum / count + (total - sum) * (total - sum) / others;
      if (explained > most) {
        most = explained;
        best = split;
      }
    }
    return best;
  }

  void grow(Indices cases, Indices questions) {
    if (questions.empty()) return;
    double total = 0;
    for (const int index : cases) total += targets_[index];
    if (const auto split = cases.size() > kLargestLeaf ? best_split(cases, total) : std::nullopt) {
      const std::size_t known = split->divide(cases), asked = split->divide(questions);
      grow(cases.first(known), questions.first(asked));
      grow(cases.subspan(known), questions.subspan(asked));
      return;
    }
    const double mean = total / static_cast<double>(cases.size());
    for (const int index : questions) {
      sums_[index] += mean;
      squares_[index] += mean * mean;
    }
  }

  const Evidence& evidence_;
  Random& random_;
  std::size_t length_;           // Indices count the cases, and then the rows in question.
  std::vector<double> columns_;  // One axis after another.
  std::vector<double> targets_;
  std::vector<double> sums_;  // Of the trees' answers.
  std::vector<double> squares_;
};

}  // namespace

std::vector<Belief> ask_forest(const Evidence& evidence, const std::vector<Row>& rows,
                               Random& random) {
  return Forest(evidence, rows, random).beliefs();
}

}  // namespace rung
