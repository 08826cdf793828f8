#include "weights/reshard/reshard.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <mutex>
#include <thread>

#include "weights/cast.h"
#include "weights/formats/torch_writer.h"
#include "weights/reshard/plan.h"

namespace rung::weights {
namespace {

// The largest absolute difference, NaN if only one has a NaN, or nothing if the bits are equal.
std::optional<double> largest_difference(const Tensor& a, const Tensor& b,
                                         const FileSink::Observer& done_with) {
  constexpr std::size_t kBlockBytes = 1 << 20;
  std::string scratch_a;
  std::string scratch_b;
  const std::string_view all_a = a.contiguous_bytes(scratch_a);
  const std::string_view all_b = b.contiguous_bytes(scratch_b);
  std::optional<double> largest;
  for (std::size_t done = 0; done < all_a.size(); done += kBlockBytes) {
    const std::array blocks{all_a.substr(done, kBlockBytes), all_b.substr(done, kBlockBytes)};
    if (blocks[0] != blocks[1]) {
      const std::vector<double> x = to_doubles(blocks[0], a.dtype());
      const std::vector<double> y = to_doubles(blocks[1], b.dtype());
      largest = largest.value_or(0);
      for (std::size_t i = 0; i < x.size(); ++i) {
        if (x[i] == y[i] || (std::isnan(x[i]) && std::isnan(y[i]))) continue;
        const double difference = std::abs(x[i] - y[i]);
        if (std::isnan(difference) || difference > *largest) largest = difference;
      }
    }
    if (all_a.size() > kBlockBytes) done_with(blocks, 0);
  }
  return largest;
}

std::vector<ReshardReport::Difference> compare_replicas(const ReshardPlan& plan,
                                                        const FileSink::Observer& done_with) {
  std::vector<ReshardReport::Difference> differences;
  for (const PlannedKey& planned : plan.keys) {
    if (!planned.outputs.empty()) continue;
    std::optional<ReshardReport::Difference> worst;
    for (std::size_t rank = 1; rank < planned.inputs.size(); ++rank) {
      const auto found =
          largest_difference(*planned.inputs[0]->tensor, *planned.inputs[rank]->tensor, done_with);
      if (found && (!worst || std::isnan(*found) || *found > worst->largest)) {
        worst = {planned.key, *found, rank};
      }
    }
    if (worst) differences.push_back(*worst);
  }
  return differences;
}

// Null for extra state that is no tensor.
const Tensor* output_tensor(const PlannedKey& planned, std::size_t rank) {
  if (!planned.outputs.empty()) return &planned.outputs[rank];
  return planned.inputs[0]->is(Value::Kind::kTensor) ? planned.inputs[0]->tensor : nullptr;
}

std::string treatment_of(const PlannedKey& planned) {
  if (planned.rule == nullptr) return "copied from rank 0";
  if (!planned.rule->split_axis) return "replicated";
  const std::size_t parts = planned.rule->parts.size();
  return fmt::format("split along axis {}{}", *planned.rule->split_axis,
                     parts > 1 ? fmt::format(" in {} parts", parts) : "");
}

ReshardReport report_of(const ReshardPlan& plan, std::size_t old_ranks, std::size_t new_ranks) {
  ReshardReport report{
      .old_ranks = old_ranks, .left_out = plan.left_out, .unused_rules = plan.unused_rules};
  for (const PlannedKey& planned : plan.keys) {
    report.keys.push_back({planned.key, treatment_of(planned)});
    const Tensor* tensor = output_tensor(planned, 0);
    if (tensor == nullptr) continue;
    report.keys.back().old_shape = planned.inputs[0]->tensor->shape();
    report.keys.back().new_shape = tensor->shape();
    report.bytes += tensor->byte_count() * new_ranks;
  }
  return report;
}

Value* shard_contents(const ReshardPlan& plan, std::size_t rank, const Checkpoint& first,
                      Graph& graph) {
  Value* module = graph.ordered_dict();
  if (module_of(first).is_dict()) module->state = module_of(first).state;  // Its _metadata.
  Value* shapes = graph.ordered_dict();
  Value* buffers = graph.add({.kind = Value::Kind::kList});
  Value* size_class = graph.global("torch", "Size");
  for (const PlannedKey& planned : plan.keys) {
    Value* key = graph.text(planned.key);
    Value* value =
        planned.outputs.empty() ? planned.inputs[0] : graph.tensor(planned.outputs[rank]);
    module->entries.emplace_back(key, value);
    if (planned.role == PlannedKey::Role::kBuffer) buffers->items.push_back(key);
    if (planned.role == PlannedKey::Role::kParameter) {
      shapes->entries.emplace_back(
          key, graph.call(size_class, {graph.integers(value->tensor->shape())}));
    }
  }
  Value* replicas = first.root->find("dp_world_size");
  Value* root = graph.dict();
  root->entries = {
      {graph.text("module"), module},
      {graph.text("param_shapes"), shapes},
      {graph.text("dp_world_size"), replicas != nullptr ? replicas : graph.integer(1)}};
  // Without it, the next reshard would take the buffers for parameters.
  if (!buffers->items.empty()) root->entries.emplace_back(graph.text("buffer_names"), buffers);
  return root;
}

// Runs tasks in order on a few threads, which report their progress to it. The first failure stops
// them all, and is rethrown.
class TaskPool {
 public:
  TaskPool(std::uint64_t total_bytes, std::function<void(double)> progress)
      : total_(std::max<std::uint64_t>(total_bytes, 1)), progress_(std::move(progress)) {}

  void advance(std::uint64_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (failure_) throw Error("stopped");
    done_ = std::min(done_ + bytes, total_);
    if (progress_) progress_(static_cast<double>(done_) / static_cast<double>(total_));
  }

  void run(const std::vector<std::function<void()>>& tasks) {
    // However few the processors: tasks that run together share one reading of the inputs.
    constexpr std::size_t kMostThreads = 12;
    std::vector<std::jthread> threads(std::min(tasks.size(), kMostThreads));
    for (std::jthread& thread : threads) thread = std::jthread([&] { work(tasks); });
    threads.clear();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void work(const std::vector<std::function<void()>>& tasks) {
    try {
      for (std::size_t task = next_++; task < tasks.size(); task = next_++) tasks[task]();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
  }

  std::uint64_t total_;
  std::function<void(double)> progress_;
  std::atomic<std::size_t> next_ = 0;
  std::mutex mutex_;
  std::uint64_t done_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

ReshardReport reshard(const Path& input, const Path& output, const ReshardOptions& options) {
  const std::vector<ShardRule> rules = load_shard_rules(options.rules);
  const std::vector<Path> files = find_shards(input, options.pattern);
  check_shard_destination(output, input, options.force);
  std::vector<Checkpoint> shards;
  shards.reserve(files.size());
  for (const Path& file : files) {
    const Checkpoint& shard = shards.emplace_back(read_checkpoint(file));
    release_pages(shard, shard.mappings);  // Each entry's header brought in the pages around it.
  }
  const auto release = [&shards](std::span<const std::string_view> pieces, std::uint64_t) {
    for (const Checkpoint& shard : shards) release_pages(shard, pieces);
  };

  const ReshardPlan plan = plan_reshard(shards, rules, {options.ranks, options.exclude_extra});
  ReshardReport report = report_of(plan, shards.size(), options.ranks);
  report.differences = compare_replicas(plan, release);
  if (options.dry_run) return report;

  std::uint64_t total = report.bytes;
  for (const Checkpoint& shard : shards) {
    total += options.skip_checksums ? 0 : shard.mappings[0].size();
  }
  TaskPool pool(total, options.progress);
  StagedShards staged(
      output, options.ranks,
      options.sync ? StagedShards::Sync::kAlways : StagedShards::Sync::kIfReplacing);
  std::vector<std::function<void()>> tasks;
  tasks.reserve(options.ranks + shards.size());
  for (std::size_t rank = 0; rank < options.ranks; ++rank) {
    tasks.emplace_back([&, rank] {
      Descriptor file = open_file(staged.draft(rank), O_WRONLY | O_CREAT | O_EXCL);
      FileSink out(file, output,
                   staged.is_durable() ? FileSink::Writeback::kEager : FileSink::Writeback::kLazy);
      out.observe([&](std::span<const std::string_view> pieces, std::uint64_t size) {
        release(pieces, size);
        pool.advance(size);
      });
      Graph graph;
      write_torch_zip(*shard_contents(plan, rank, shards[0], graph), out);
      file.close_after_writing(output);
    });
  }
  for (const Checkpoint& shard : shards) {
    if (options.skip_checksums) break;
    tasks.emplace_back(
        [&] { verify_checksums(shard, [&](std::uint64_t size) { pool.advance(size); }); });
  }
  pool.run(tasks);
  check_shard_destination(output, input, options.force);  // Writing may have taken minutes.
  staged.commit();
  return report;
}

}  // namespace rung::weights
