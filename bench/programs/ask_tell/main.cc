// usage: bench-ask-tell SEARCH SPACE SEED
// Lets a script optimise any function with a searcher. Writes a line of JSON with a configuration
// and the seconds it took to suggest, reads that configuration's loss, and so on until input ends.
// Before the loss, each line of [NAME, DISTRIBUTION] is answered with a value.

#include <chrono>
#include <iostream>
#include <string>

#include "scheduler/control/controller.h"

int main(int argc, char** argv) {
  using namespace rung;
  if (argc != 4) {
    std::cerr << "usage: bench-ask-tell SEARCH SPACE SEED\n";
    return 2;
  }
  const Json file = {{"search", argv[1]},
                     {"space", parse_json(argv[2], "SPACE")},
                     {"seed", std::stoull(argv[3])},
                     {"trials", 1'000'000},
                     {"scheduler", {{"type", "none"}, {"max_epochs", 1}}}};
  const SweepSpec spec = SweepSpec::parse(Field(file));
  CatalogWriter catalog = CatalogWriter::create(":memory:", spec.settings(), {});
  Controller controller(spec, catalog, {}, 0);
  const auto say = [](const Json& json) { std::cout << to_text(json) << '\n' << std::flush; };
  for (std::string line;;) {
    const auto start = std::chrono::steady_clock::now();
    const Launch launch = controller.launch("slot", 0);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    say({{"config", launch.config}, {"seconds", took.count()}});

    while (std::getline(std::cin, line) && line.starts_with('[')) {
      const Json ask = parse_json(line, "an ask");
      say(controller.on_ask(launch.attempt, ask.at(0), ask.at(1)).value);
    }
    if (!std::cin) return 0;
    controller.on_report({{launch.attempt, 1}, {{spec.objective().metric, std::stod(line)}}}, 0);
    controller.on_end({launch.attempt}, 0);
    controller.commit(0);
  }
}
