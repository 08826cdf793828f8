#include <fmt/ranges.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/commands/weights.h"
#include "weights/comparison.h"
#include "weights/prefixes.h"
#include "weights/selection.h"

namespace rung::cli {
namespace {

struct WeightsCheckOptions {
  std::string file;
  std::string like;
  std::optional<std::string> key;
  bool json = false;
};

struct Remedy {
  weights::PrefixChange change;
  weights::Mismatches remaining;
};

std::optional<Remedy> find_remedy(weights::Weights found, const weights::Weights& reference) {
  Remedy remedy{infer_prefix_change(found, reference)};
  if (remedy.change.changes_nothing()) return std::nullopt;
  weights::Changes ignored;
  remedy.change.apply(found, ignored);
  remedy.remaining = compare(found, reference);
  return remedy;
}

Json mismatches_as_json(const weights::Mismatches& mismatches) {
  Json misshapen = Json::array();
  for (const auto& [key, found, expected] : mismatches.misshapen) {
    misshapen.push_back({{"key", key}, {"shape", found}, {"expected", expected}});
  }
  return {{"matches", mismatches.empty()},
          {"missing", mismatches.missing},
          {"unexpected", mismatches.unexpected},
          {"misshapen", misshapen}};
}

Json remedy_as_json(const Remedy& remedy) {
  return {{"remove_wrappers", remedy.change.unwrap},
          {"strip", remedy.change.strip},
          {"add", remedy.change.add},
          {"remaining", mismatches_as_json(remedy.remaining)}};
}

void print_mismatches(const weights::Mismatches& mismatches) {
  for (const std::string& key : mismatches.missing) {
    fmt::print("  missing     {}\n", printable(key));
  }
  for (const std::string& key : mismatches.unexpected) {
    fmt::print("  unexpected  {}\n", printable(key));
  }
  for (const auto& [key, found, expected] : mismatches.misshapen) {
    fmt::print("  misshapen   {} is {}, not {}\n", printable(key), weights::format_shape(found),
               weights::format_shape(expected));
  }
}

void print_remedy(const Remedy& remedy, const WeightsCheckOptions& options) {
  std::vector<std::string> steps;
  if (remedy.change.unwrap) steps.emplace_back("remove the wrappers' prefixes");
  if (!remedy.change.strip.empty()) {
    steps.push_back(fmt::format("strip the prefix '{}'", remedy.change.strip));
  }
  if (!remedy.change.add.empty()) {
    steps.push_back(fmt::format("add the prefix '{}'", remedy.change.add));
  }
  const std::string key = options.key ? " --key " + shell_quoted(*options.key) : "";
  fmt::print("{}", printable(fmt::format(
                       "\nTo mend {}, {}:\n  rung weights convert {} mended.pt --like {}{}\n",
                       remedy.remaining.empty() ? "them all" : "some", fmt::join(steps, " and "),
                       shell_quoted(options.file), shell_quoted(options.like), key)));
  if (remedy.remaining.empty()) return;
  fmt::print("That leaves {}:\n", remedy.remaining.summary());
  print_mismatches(remedy.remaining);
}

int run_weights_check(const WeightsCheckOptions& options) {
  const weights::Checkpoint checkpoint = weights::read_checkpoint(options.file);
  const weights::Checkpoint like = weights::read_checkpoint(options.like);
  const weights::Weights found = weights_of(checkpoint, options.key);
  const weights::Weights reference = reference_weights(like);
  const auto mismatches =
      weights::naming_file(options.file, [&] { return compare(found, reference); });
  const auto remedy =
      weights::naming_file(options.file, [&] { return find_remedy(found, reference); });

  if (options.json) {
    Json result = mismatches_as_json(mismatches);
    result["prefix_change"] = remedy ? remedy_as_json(*remedy) : Json();
    fmt::print("{}\n", to_text(result, 2));
  } else if (mismatches.empty()) {
    fmt::print("{} matches {}: {}, with the same shapes.\n", printable(options.file),
               printable(options.like), counted(std::ssize(found.entries), "key"));
  } else {
    fmt::print("{} does not match {}. Its keys are {}:\n", printable(options.file),
               printable(options.like), mismatches.summary());
    print_mismatches(mismatches);
    if (remedy) print_remedy(*remedy, options);
  }
  return mismatches.empty() ? kSuccess : kFailure;
}

}  // namespace

void define_weights_check(Command command) {
  auto& options = command.make_options<WeightsCheckOptions>();
  command.required("FILE", "FILE", options.file, "The checkpoint to check");
  command.required("--like", "REFERENCE", options.like,
                   "A checkpoint with the keys and shapes wanted");
  command.option("--key", "PLACE", options.key, "Where the weights are in FILE");
  command.flag("--json", options.json, "Print JSON");
  command.action([&options] { return run_weights_check(options); });
}

}  // namespace rung::cli
