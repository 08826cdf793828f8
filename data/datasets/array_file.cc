#include "data/datasets/array_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/errors.h"
#include "base/text.h"

namespace rung {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

// What each format calls an element type.
struct TypeCodes {
  ElementType type;
  std::string_view npy;
  char idx = 0;  // If IDX has it.
};

constexpr auto kTypeCodes = std::to_array<TypeCodes>({
    {ElementType::kUint8, "u1", 0x08},
    {ElementType::kUint8, "b1"},
    {ElementType::kInt8, "i1", 0x09},
    {ElementType::kUint16, "u2"},
    {ElementType::kInt16, "i2", 0x0B},
    {ElementType::kUint32, "u4"},
    {ElementType::kInt32, "i4", 0x0C},
    {ElementType::kUint64, "u8"},
    {ElementType::kInt64, "i8"},
    {ElementType::kFloat16, "f2"},
    {ElementType::kFloat32, "f4", 0x0D},
    {ElementType::kFloat64, "f8", 0x0E},
});

std::optional<ElementType> npy_type(std::string_view code) {
  const auto* found = std::ranges::find(kTypeCodes, code, &TypeCodes::npy);
  return found == kTypeCodes.end() ? std::nullopt : std::optional(found->type);
}

// The element type that the first four bytes of an IDX file name.
std::optional<ElementType> idx_type(std::string_view magic) {
  if (magic.size() < 4 || magic[0] != 0 || magic[1] != 0 || magic[2] == 0) return std::nullopt;
  const auto* found = std::ranges::find(kTypeCodes, magic[2], &TypeCodes::idx);
  return found == kTypeCodes.end() ? std::nullopt : std::optional(found->type);
}

std::int64_t big_endian_number(std::string_view bytes) {
  std::int64_t number = 0;
  for (const unsigned char byte : bytes) number = number << 8 | byte;
  return number;
}

// What follows `'key':` in a .npy header, which is a Python dict, once its spaces are gone.
std::string_view npy_entry(std::string_view header, std::string_view key) {
  const std::string lead = fmt::format("'{}':", key);
  const std::size_t at = header.find(lead);
  return at == std::string_view::npos ? "" : header.substr(at + lead.size());
}

std::optional<std::vector<std::int64_t>> npy_shape(std::string_view entry) {
  if (!entry.starts_with('(')) return std::nullopt;
  entry.remove_prefix(1);
  std::vector<std::int64_t> shape;
  while (!entry.starts_with(')')) {
    const char* begin = entry.data();
    const char* end = begin + entry.size();
    const auto [stop, error] = std::from_chars(begin, end, shape.emplace_back());
    if (error != std::errc()) return std::nullopt;
    entry = {stop, end};
    if (entry.starts_with('L')) entry.remove_prefix(1);  // Python 2's long integers.
    if (entry.starts_with(',')) entry.remove_prefix(1);
  }
  return shape;
}

}  // namespace

bool ArrayFile::recognizes(const Path& path) {
  std::string start;
  std::error_code ignored;
  if (is_regular_file(path, ignored)) InputStream(path).append_to(start, 4);
  return start == kNpyMagic.substr(0, 4) || idx_type(start);
}

ArrayFile::ArrayFile(const Path& path) : stream_(path) {
  stream_.append_to(header_, 4);
  if (header_ == kNpyMagic.substr(0, 4)) {
    read_npy_header();
  } else if (idx_type(header_)) {
    read_idx_header();
  } else if (header_.starts_with("PK")) {
    throw InputError("{} is an archive, such as .npz or .pt; save each array with numpy.save.",
                     path.string());
  } else {
    throw InputError("{} is neither a .npy nor an IDX file; is it the right one?", path.string());
  }

  constexpr std::size_t kMostDimensions = 16;
  constexpr double kMostValues = 0x1p56;  // Keeps every byte offset within 64 bits.
  double values = 1;
  for (const std::int64_t size : layout_.shape) values *= std::max<std::int64_t>(size, 0);
  if (layout_.shape.size() > kMostDimensions || values > kMostValues) {
    throw InputError("{} claims an impossible shape; save it again.", path.string());
  }
  if (layout_.shape.empty() || values == 0) {
    throw InputError("{} has shape {}; it needs a row of values for each sample.", path.string(),
                     format_sizes(layout_.shape));
  }
}

void ArrayFile::read_header_bytes(std::size_t count) {
  if (stream_.append_to(header_, count) == count) return;
  throw InputError("{} ends inside its header; copy or save it again.", stream_.path().string());
}

void ArrayFile::read_npy_header() {
  constexpr std::int64_t kLongestHeader = 1 << 20;
  const auto damaged = [&] {
    return InputError("{} has a damaged .npy header; save it again.", stream_.path().string());
  };
  read_header_bytes(4);
  const std::size_t length_bytes = header_[kNpyMagic.size()] == 1 ? 2 : 4;
  read_header_bytes(length_bytes);
  const std::int64_t length =
      big_endian_number(std::string(header_.rbegin(), header_.rbegin() + length_bytes));
  if (!header_.starts_with(kNpyMagic) || length > kLongestHeader) throw damaged();
  read_header_bytes(length);

  std::string dict = header_.substr(header_.size() - length);
  std::erase(dict, ' ');
  std::ranges::replace(dict, '"', '\'');
  std::string_view descr = npy_entry(dict, "descr");
  const auto shape = npy_shape(npy_entry(dict, "shape"));
  if (!shape || descr.size() < 3) throw damaged();
  descr = descr[0] == '\'' ? descr.substr(1, descr.find('\'', 1) - 1) : "structured";
  const auto type = descr.empty() ? std::nullopt : npy_type(descr.substr(1));
  if (!type) {
    throw InputError("{} has dtype '{}'; save plain numbers, such as array.astype('float32').",
                     stream_.path().string(), printable(shortened(descr, 20)));
  }
  layout_ = {.type = *type,
             .shape = *shape,
             .big_endian = descr[0] == '>',
             .column_major = npy_entry(dict, "fortran_order").starts_with("True")};
}

void ArrayFile::read_idx_header() {
  is_idx_ = true;
  layout_ = {.type = *idx_type(header_), .big_endian = true};
  for (int dimensions = static_cast<unsigned char>(header_[3]); dimensions > 0; --dimensions) {
    read_header_bytes(4);
    layout_.shape.push_back(big_endian_number(header_.substr(header_.size() - 4)));
  }
}

std::uint64_t ArrayFile::bytes_of(std::int64_t rows) const {
  return rows * values_in(std::span(layout_.shape).subspan(1)) * element_bytes(layout_.type);
}

void ArrayFile::fail_truncated() const {
  throw InputError("{} is cut short: its shape {} needs {}; copy or save it again.",
                   stream_.path().string(), format_sizes(layout_.shape),
                   format_bytes(bytes_of(layout_.shape[0])));
}

Array ArrayFile::read_rows(std::int64_t count) {
  constexpr std::uint64_t kMostReserved = 256 << 20;  // The header may lie.
  const auto bytes = std::make_shared<std::string>();
  bytes->reserve(std::min(bytes_of(count), kMostReserved));
  if (stream_.append_to(*bytes, bytes_of(count)) < bytes_of(count)) fail_truncated();
  Array::Layout layout = layout_;
  layout.shape[0] = count;
  return {std::move(layout), bytes->data(), bytes};
}

Array ArrayFile::load() {
  if (is_regular_file(stream_.path())) {
    const auto file = std::make_shared<const MappedFile>(stream_.path());
    if (file->bytes().starts_with(header_)) {
      if (file->bytes().size() - header_.size() < bytes_of(layout_.shape[0])) fail_truncated();
      return {layout_, file->bytes().data() + header_.size(), file};
    }
  }
  return read_rows(layout_.shape[0]);
}

std::optional<Array> ArrayFile::next_rows(std::int64_t count) {
  count = std::min(count, layout_.shape[0] - rows_read_);
  if (count == 0) return std::nullopt;
  const std::int64_t first = std::exchange(rows_read_, rows_read_ + count);
  if (!layout_.column_major) return read_rows(count);
  if (!whole_) whole_ = load();
  return whole_->slice(first, count);
}

std::string npy_header(std::int64_t rows, std::span<const std::int64_t> row_shape) {
  constexpr std::size_t kPrefixBytes = 10;
  std::string dict =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({:19}, {}), }}", rows,
                  fmt::join(row_shape, ", "));
  dict.append(63 - (kPrefixBytes + dict.size()) % 64, ' ').append("\n");
  return std::string(kNpyMagic) + '\1' + '\0' + static_cast<char>(dict.size() & 0xFF) +
         static_cast<char>(dict.size() >> 8) + dict;
}

}  // namespace rung
