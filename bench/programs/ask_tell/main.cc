// usage: bench-ask-tell SEARCH SPACE SEED
// Lets a script optimise any function with a searcher. Writes a line of JSON with a configuration
// and the seconds it took to suggest, reads that configuration's loss, and so on until input ends.

#include <chrono>
#include <iostream>
#include <string>

#include "scheduler/search/searcher.h"
#include "scheduler/search/space.h"

int main(int argc, char** argv) {
  using namespace rung;
  if (argc != 4) {
    std::cerr << "usage: bench-ask-tell SEARCH SPACE SEED\n";
    return 2;
  }
  const Space space = Space::parse(Field(parse_json(argv[2], "SPACE")));
  const SearchKind kind = parse_search_kind(Field(Json(argv[1])));
  const auto searcher = make_searcher(space, {kind, std::stoull(argv[3])});
  for (std::int64_t trial = 0;; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    const Json config = searcher->suggest(trial);
    searcher->on_start(trial, config);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    std::cout << to_text({{"config", config}, {"seconds", took.count()}}) << '\n' << std::flush;

    double loss = 0;
    if (!(std::cin >> loss)) return 0;
    searcher->on_result(trial, 1, loss);
  }
}
