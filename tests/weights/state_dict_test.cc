#include "weights/state_dict.h"

#include <gmock/gmock.h>

#include "tests/scratch_folder.h"
#include "weights/convert.h"

namespace rung::weights {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(StateDict, ReadsBackWhatWasWrittenWithItsTies) {
  const ScratchFolder folder;
  const std::string large(3 << 20, 'x');
  write_state_dict(folder.path() / "w.pt", {{"b", Tensor(Dtype::kInt16, {2, 2}, "12345678")},
                                            {"a", Tensor(Dtype::kUint32, {3 << 18}, large)},
                                            {"tied", Tensor(Dtype::kUint32, {3 << 18}, large)},
                                            {"empty", Tensor(Dtype::kFloat32, {0, 4}, "")}});
  const StateDict read = read_state_dict(folder.path() / "w.pt");
  std::filesystem::remove(folder.path() / "w.pt");

  std::string scratch;
  ASSERT_EQ(read.size(), 4);
  EXPECT_EQ(read[0].name, "b");
  EXPECT_EQ(read[0].tensor.dtype(), Dtype::kInt16);
  EXPECT_EQ(read[0].tensor.contiguous_bytes(scratch), "12345678");
  EXPECT_TRUE(read[1].tensor.contiguous_bytes(scratch) == large);
  EXPECT_EQ(read[1].tensor.origin(), read[2].tensor.origin());
  EXPECT_EQ(find_tensor(read, "empty")->shape(), (Shape{0, 4}));
  EXPECT_EQ(find_tensor(read, "absent"), nullptr);
}

TEST(StateDict, HoldsMoreEntriesThanAPlainZipCanCount) {
  const ScratchFolder folder;
  const std::string bytes(66'000, 'x');
  StateDict tensors;
  for (const char& byte : bytes) {
    tensors.push_back({std::to_string(tensors.size()), Tensor(Dtype::kUint8, {}, {&byte, 1})});
  }
  write_state_dict(folder.path() / "w.pt", tensors);
  EXPECT_EQ(read_state_dict(folder.path() / "w.pt").size(), bytes.size());
}

TEST(StateDict, NamesAFileThatIsSomethingElse) {
  const ScratchFolder folder;
  const Path list = folder.write("list.pt", "\x80\x02].");
  EXPECT_THAT([&] { read_state_dict(list); },
              ThrowsMessage<InputError>(HasSubstr("list.pt is not a plain state dict")));
}

TEST(Convert, LeavesNothingWhenItIsStopped) {
  const ScratchFolder folder;
  write_state_dict(folder.path() / "in.pt", {{"w", Tensor(Dtype::kUint8, {1}, "x")}});
  const ConvertOptions options{.skip_checksums = true,
                               .progress = [](std::uint64_t) { throw Error("stop"); }};
  EXPECT_THAT([&] { convert(folder.path() / "in.pt", folder.path() / "out.pt", options); },
              ThrowsMessage<Error>(::testing::StrEq("stop")));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace rung::weights
