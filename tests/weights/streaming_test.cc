// Each fast path against a plain way to the same bytes.

#include <fcntl.h>
#include <gtest/gtest.h>

#include "base/random.h"
#include "tests/scratch_folder.h"
#include "weights/concatenate.h"
#include "weights/zip/crc32.h"

namespace rung::weights {
namespace {

std::string random_bytes(Random& random, std::size_t count) {
  std::string bytes;
  while (bytes.size() < count) append<std::uint64_t>(bytes, random.next());
  bytes.resize(count);
  return bytes;
}

// One element at a time, for a tensor of bytes.
std::string elements_of(const Tensor& view) {
  std::string elements;
  for (std::uint64_t i = 0; i < view.element_count(); ++i) {
    std::uint64_t offset = 0;
    for (std::uint64_t rest = i, axis = view.shape().size(); axis-- > 0;
         rest /= view.shape()[axis]) {
      offset += rest % view.shape()[axis] * view.strides()[axis];
    }
    elements += view.memory().view.at(offset);
  }
  return elements;
}

TEST(Crc32, IsThatOfZipFilesHoweverItsInputIsCut) {
  EXPECT_EQ(crc32("123456789"), 0xCBF43926);
  EXPECT_EQ(crc32("6789", crc32(std::string_view(), crc32("12345"))), 0xCBF43926);
}

TEST(FileSink, WritesAndSumsAnyMixOfPieces) {
  const ScratchFolder folder;
  const Path path = folder.path() / "file";
  const Descriptor file = open_file(path, O_WRONLY | O_CREAT);
  FileSink sink(file, path);
  Random random(2);
  const std::string pool = random_bytes(random, 2 << 20);
  std::string expected;
  for (const int largest : {10, 600, 1100, 40'000, 2 << 20}) {
    const std::size_t start = expected.size();
    sink.begin_crc();
    for (int i = 0; i < std::min(5000, (8 << 20) / largest); ++i) {
      const std::string_view piece =
          std::string_view(pool).substr(random.below(64), random.below(largest));
      if (random.below(4) == 0) {
        sink.write(std::string(piece));
      } else {
        sink.lend(piece);
      }
      expected += piece;
    }
    EXPECT_EQ(sink.end_crc(), crc32(std::string_view(expected).substr(start)));
    EXPECT_EQ(sink.position(), expected.size());
  }
  sink.flush();
  EXPECT_TRUE(read_file(path) == expected);
}

TEST(Tensor, StreamsAnyViewAndRejoinsItsSlices) {
  Random random(3);
  const Bytes memory = Bytes::owning(random_bytes(random, 1000));
  for (int round = 0; round < 500; ++round) {
    Shape shape(1 + random.below(4));
    for (std::int64_t& length : shape) length = static_cast<std::int64_t>(random.below(5));
    Shape strides = row_major_strides(shape);
    for (std::int64_t& stride : strides) {
      if (random.below(3) == 0) stride = static_cast<std::int64_t>(random.below(20));
    }
    const Tensor view = Tensor::view(Dtype::kUint8, shape, strides, memory);
    std::string scratch;
    ASSERT_EQ(view.contiguous_bytes(scratch), elements_of(view));

    const std::size_t axis = random.below(shape.size());
    const auto cut = static_cast<std::int64_t>(random.below(shape[axis] + 1));
    const Tensor joined =
        concatenate({view.narrow(axis, 0, cut), view.narrow(axis, cut, shape[axis] - cut)}, axis);
    ASSERT_EQ(joined.contiguous_bytes(scratch), elements_of(view));
  }
}

TEST(Tensor, RefusesViewsThatLeaveTheirMemory) {
  const Bytes memory{"12345678"};
  EXPECT_THROW(Tensor::view(Dtype::kFloat32, {3}, {1}, memory), InputError);
  EXPECT_THROW(Tensor::view(Dtype::kUint8, {2}, {-1}, memory), InputError);
  EXPECT_THROW(Tensor::view(Dtype::kUint8, {5}, {std::int64_t{1} << 62}, memory), InputError);
  EXPECT_THROW(Tensor::view(Dtype::kUint8, {2, 2}, {1}, memory), InputError);
}

}  // namespace
}  // namespace rung::weights
