#include "worker/attempt/reduction.h"

#include <cmath>
#include <map>

#include "base/errors.h"
#include "base/json.h"

namespace rung {

Json reduce_metrics(const std::vector<Json>& messages, const std::string& ranked_by) {
  struct Sum {
    double total = 0;
    double samples = 0;
  };
  std::map<std::string, Sum> sums;
  for (const Json& message : messages) {
    if (message.value("fingerprint", Json()) != messages[0].value("fingerprint", Json())) {
      throw Error(
          "the ranks hold different parameters, so each is training a model of its own. Wrap the "
          "model in DistributedDataParallel; with Fabric, use "
          "Fabric(devices=trial.local_world_size, num_nodes=trial.num_nodes).");
    }
    for (const auto& [name, entry] : message.at("metrics").items()) {
      const double samples = number_from_json(entry.at("samples"));
      if (samples < 0 || !std::isfinite(samples)) {
        throw Error("the samples of {} are {}; give a count of 0 or more.", name, samples);
      }
      Sum& sum = sums[name];
      if (samples == 0) continue;
      sum.total += samples * number_from_json(entry.at("value"));
      sum.samples += samples;
    }
  }
  if (sums.contains(ranked_by) && sums[ranked_by].samples == 0) {
    throw Error(
        "{} was reported with 0 samples, so it was measured on nothing. The second argument of "
        "trial.report is the number of samples, and not the epoch, which rung counts itself.",
        ranked_by);
  }
  Json means = Json::object();
  for (const auto& [name, sum] : sums) means[name] = number_to_json(sum.total / sum.samples);
  return means;
}

}  // namespace rung
