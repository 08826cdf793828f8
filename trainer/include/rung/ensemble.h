#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace rung {

struct EnsembleManifest;

// An ensemble's answer for some rows. The outputs are probabilities, or for regression values.
struct Prediction {
  std::int64_t rows = 0;
  std::vector<float> mean;     // [rows][outputs], over the members.
  std::vector<float> spread;   // [rows][outputs]: the members' population standard deviation.
  std::vector<float> members;  // [members][rows][outputs].
  // [rows]: the likeliest class. Empty for regression, and for bce with several targets.
  std::vector<std::int64_t> classes;
};

// Several of the built-in trainer's models, run as one. It is immutable, so any number of threads
// may predict at once. Errors are thrown as classes derived from std::runtime_error.
//
//   const rung::Ensemble ensemble("digits-top-8");  // rung predict DIR --top 8 --export ...
//   rung::Prediction prediction;
//   ensemble.predict(pixels, prediction);
//   std::cout << ensemble.class_name(prediction.classes[0]);
class Ensemble {
 public:
  // Reads a folder that `rung predict --export` wrote, and needs it no more.
  // `device` is "cpu", "cuda", "cuda:N" or "auto".
  explicit Ensemble(const std::filesystem::path& folder, const std::string& device = "cpu");
  Ensemble(const EnsembleManifest& manifest, const std::string& device);

  // The members' trials, in order.
  const std::vector<std::int64_t>& trials() const;
  // The number of values in one row.
  std::int64_t input_size() const;
  std::int64_t output_size() const;
  // If the models were trained on a CSV, the columns that make up a row.
  const std::vector<std::string>& columns() const;
  std::string class_name(std::int64_t index) const;

  // Predicts for whole rows, end to end, of values as the training files held them: the training's
  // preprocessing is applied here. Bytes are divided by 255 if the training's were. Of a table, a
  // missing cell is NaN, a category is its index in the manifest's `categories`, and a date is the
  // days since 1970. Reusing a Prediction reuses its memory.
  void predict(std::span<const float> rows, Prediction& prediction) const;
  void predict(std::span<const double> rows, Prediction& prediction) const;
  void predict(std::span<const std::uint8_t> rows, Prediction& prediction) const;

 private:
  class Members;
  std::shared_ptr<const Members> members_;
};

}  // namespace rung
