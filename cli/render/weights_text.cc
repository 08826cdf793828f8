#include "cli/render/weights_text.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/render/table.h"
#include "weights/selection.h"

namespace rung::cli {
namespace {

std::string shape_or_blank(const std::optional<weights::Shape>& shape) {
  return shape ? weights::format_shape(*shape) : "";
}

std::string mismatch_lines(const weights::Mismatches& mismatches) {
  std::string text;
  for (const std::string& key : mismatches.missing) text += fmt::format("  missing     {}\n", key);
  for (const std::string& key : mismatches.unexpected) {
    text += fmt::format("  unexpected  {}\n", key);
  }
  for (const auto& [key, found, expected] : mismatches.misshapen) {
    text += fmt::format("  misshapen   {} is {}, not {}\n", key, weights::format_shape(found),
                        weights::format_shape(expected));
  }
  return text;
}

std::string remedy_lines(const weights::CheckRequest& request,
                         const weights::CheckReport::Remedy& remedy) {
  const auto& [change, remaining] = remedy;
  std::vector<std::string> steps;
  if (change.unwrap) steps.emplace_back("remove the wrappers' prefixes");
  if (!change.strip.empty()) steps.push_back(fmt::format("strip the prefix '{}'", change.strip));
  if (!change.add.empty()) steps.push_back(fmt::format("add the prefix '{}'", change.add));
  std::string text =
      fmt::format("\nTo mend {}, {}:\n  rung weights convert {} mended.pt --like {}{}\n",
                  remaining.empty() ? "them all" : "some", fmt::join(steps, " and "),
                  shell_quoted(request.file), shell_quoted(request.like),
                  request.key ? " --key " + shell_quoted(*request.key) : "");
  if (remaining.empty()) return text;
  return fmt::format("{}That leaves {}:\n{}", text, remaining.summary(), mismatch_lines(remaining));
}

std::string reshard_plan_lines(const weights::ReshardReport& report) {
  Table table({"key", "treatment", "old shard", "new shard"});
  for (const auto& [name, treatment, old_shape, new_shape] : report.keys) {
    table.add({name, treatment, shape_or_blank(old_shape), shape_or_blank(new_shape)});
  }
  return table.render() + '\n';
}

std::string reshard_finding_lines(const weights::ReshardReport& report) {
  std::string text;
  if (!report.left_out.empty()) {
    text += fmt::format("Left out {} of buffers and extra state.\n",
                        counted(std::ssize(report.left_out), "key"));
  }
  if (!report.differences.empty()) {
    text += "Replicated tensors that differ between ranks (rank 0's is used):\n";
  }
  for (const auto& [name, largest, rank] : report.differences) {
    text += fmt::format("  {}: the largest difference is {:g}, at rank {}\n", name, largest, rank);
  }
  if (!report.unused_rules.empty()) text += "Rules that matched nothing:\n";
  for (const std::string& rule : report.unused_rules) text += fmt::format("  {}\n", rule);
  return text;
}

}  // namespace

std::string inspection_text(const weights::Inspection& found) {
  constexpr std::size_t kLongestList = 400;
  std::string text;
  const auto add = [&text](std::string_view label, const std::string& value) {
    if (!value.empty()) text += fmt::format("{:<17}{}\n", label, printable(value));
  };
  add("Format", found.format);
  add("Top level", shortened(joined(found.top_level), kLongestList));
  if (found.place != weights::kTopLevel) add("Weights under", found.place.value_or(""));
  if (found.candidates.size() > 1) {
    add("Candidates", shortened(joined(found.candidates), kLongestList));
  }
  add("Devices", joined(found.devices));
  add("Foreign classes", found.foreign_classes.empty() ? "none" : joined(found.foreign_classes));
  add("Parameters",
      fmt::format("{} in {}", found.parameters, counted(std::ssize(found.entries), "tensor")));
  if (found.entries.empty()) return text;

  Table table({"key", "shape", "dtype", "device", ""});
  for (const auto& [key, shape, dtype, device, tied_to] : found.entries) {
    table.add({key, shape_or_blank(shape), dtype, device.value_or(""),
               tied_to ? "tied to " + *tied_to : ""});
  }
  return text + '\n' + table.render();
}

std::string check_text(const weights::CheckRequest& request, const weights::CheckReport& report) {
  if (report.mismatches.empty()) {
    return printable(fmt::format("{} matches {}: {}, with the same shapes.\n", request.file,
                                 request.like, counted(report.keys, "key")));
  }
  return printable(fmt::format("{} does not match {}. Its keys are {}:\n{}{}", request.file,
                               request.like, report.mismatches.summary(),
                               mismatch_lines(report.mismatches),
                               report.remedy ? remedy_lines(request, *report.remedy) : ""));
}

std::string conversion_text(std::string_view output, const weights::Conversion& done) {
  std::string text = fmt::format("Wrote {}: {}, {}.\n", output, counted(done.tensors, "tensor"),
                                 counted(done.parameters, "parameter"));
  for (const std::string& change : done.changes) text += fmt::format("  {}\n", change);
  if (done.changes.empty()) text += "  the keys and values are as they were\n";
  return printable(text);
}

std::string reshard_text(std::string_view output, const weights::ReshardOptions& options,
                         const weights::ReshardReport& report) {
  const std::string summary =
      fmt::format("{} {} in {} from {}: {}, {}.\n", options.dry_run ? "Would write" : "Wrote",
                  counted(options.ranks, "shard"), output, report.old_ranks,
                  counted(std::ssize(report.keys), "key"), format_bytes(report.bytes));
  return (options.dry_run ? reshard_plan_lines(report) : "") +
         printable(summary + reshard_finding_lines(report));
}

}  // namespace rung::cli
