// Times rung::Ensemble for bench/ensemble.py: bench-ensemble FOLDER ROWS_FILE SECONDS
//
// ROWS_FILE holds bare float32 values. Prints the median seconds of a call, and the means.

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <vector>

#include "base/files.h"
#include "rung/ensemble.h"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const rung::Ensemble ensemble(argv[1]);
  const std::string bytes = rung::read_file(argv[2]);
  std::vector<float> rows(bytes.size() / sizeof(float));
  std::memcpy(rows.data(), bytes.data(), rows.size() * sizeof(float));

  rung::Prediction prediction;
  std::vector<double> times;
  const double budget = std::stod(argv[3]);
  double spent = 0;
  while (spent < budget) {
    const auto start = std::chrono::steady_clock::now();
    ensemble.predict(rows, prediction);
    times.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    spent += times.back();
  }
  std::ranges::sort(times);
  fmt::print("{{\"seconds\": {}, \"mean\": {}}}\n", times[times.size() / 2], prediction.mean);
}
