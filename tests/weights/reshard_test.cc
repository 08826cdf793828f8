#include "weights/reshard/reshard.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "tests/scratch_folder.h"
#include "weights/formats/torch_writer.h"

namespace rung::weights {
namespace {

void write_small_shard(const Path& path) {
  Graph graph;
  Value* module = graph.dict();
  module->entries = {{graph.text("norm.weight"), graph.tensor(Tensor(Dtype::kUint8, {2}, "ab"))}};
  Value* root = graph.dict();
  root->entries = {{graph.text("module"), module}};
  const Descriptor file = open_file(path, O_WRONLY | O_CREAT);
  FileSink out(file, path);
  write_torch_zip(*root, out);
}

// No local disk fails a close, but closing a descriptor twice does.
void close_files_under(const Path& folder) {
  for (const auto& link : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code ignored;
    if (std::filesystem::read_symlink(link, ignored).string().starts_with(folder.string())) {
      ::close(std::stoi(link.path().filename()));
    }
  }
}

TEST(Reshard, LeavesNothingIfAShardFailsToClose) {
  const ScratchFolder input;
  const ScratchFolder output;
  write_small_shard(input.path() / "mp_rank_00_model_states.pt");
  // A shard this small is written at once, so the only report comes after its last byte.
  const ReshardOptions options{.rules = "evo2", .skip_checksums = true, .progress = [&](double) {
                                 close_files_under(std::filesystem::canonical(output.path()));
                               }};
  EXPECT_THAT([&] { reshard(input.path(), output.path(), options); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("Bad file descriptor")));
  EXPECT_TRUE(std::filesystem::is_empty(output.path()));
}

}  // namespace
}  // namespace rung::weights
