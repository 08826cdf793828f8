#include "weights/zip/writer.h"

#include <algorithm>

#include "weights/bytes.h"
#include "weights/zip/layout.h"

namespace rung::weights {
namespace {

using std::uint16_t;
using std::uint32_t;
using std::uint64_t;

constexpr uint64_t kEntryAlignment = 64;
constexpr uint16_t kVersionWithZip64 = 45;

uint32_t narrowed(uint64_t value) { return std::min<uint64_t>(value, zip::kSeeZip64); }

// The fields that the local header and the directory share, up to the length of the extra field.
void append_description(std::string& out, std::string_view name, uint32_t crc, uint32_t size) {
  append<uint16_t>(out, kVersionWithZip64);
  append<uint16_t>(out, 0x0808);  // The name is UTF-8; the CRC and sizes follow the data.
  append<uint16_t>(out, zip::kStored);
  append<uint32_t>(out, 0x00210000);  // Midnight on 1 January 1980.
  append<uint32_t>(out, crc);
  append<uint32_t>(out, size);
  append<uint32_t>(out, size);
  append<uint16_t>(out, name.size());
}

void append_extra_field(std::string& out, uint16_t id, std::string_view contents) {
  append<uint16_t>(out, id);
  append<uint16_t>(out, contents.size());
  out += contents;
}

}  // namespace

void ZipWriter::add(std::string_view name, std::string_view bytes) {
  add(name, bytes.size(), [bytes](Sink& out) { out.write(bytes); });
}

void ZipWriter::add(std::string_view name, uint64_t size,
                    const std::function<void(Sink&)>& produce) {
  const uint64_t offset = out_->position();
  write_local_header(name, size);
  const uint64_t start = out_->position();
  out_->begin_crc();
  produce(*out_);
  const uint32_t crc = out_->end_crc();
  if (out_->position() - start != size) {
    throw Error("{} came to {} bytes instead of {}.", name, out_->position() - start, size);
  }

  std::string descriptor(zip::kDataDescriptor);
  append<uint32_t>(descriptor, crc);
  if (size >= zip::kSeeZip64) {
    append<uint64_t>(descriptor, size);
    append<uint64_t>(descriptor, size);
  } else {
    append<uint32_t>(descriptor, size);
    append<uint32_t>(descriptor, size);
  }
  out_->write(descriptor);
  list(name, size, crc, offset);
}

void ZipWriter::write_local_header(std::string_view name, uint64_t size) {
  const bool large = size >= zip::kSeeZip64;
  std::string header(zip::kLocalHeader);
  append_description(header, name, 0, large ? zip::kSeeZip64 : 0);
  std::string extra;
  if (large) append_extra_field(extra, zip::kZip64Field, std::string(16, '\0'));
  const uint64_t unpadded = out_->position() + header.size() + 2 + name.size() + extra.size() + 4;
  constexpr uint16_t kPaddingField = 0x4246;  // "FB", as PyTorch writes it.
  append_extra_field(extra, kPaddingField, std::string(-unpadded % kEntryAlignment, 'Z'));
  append<uint16_t>(header, extra.size());
  out_->write(header.append(name).append(extra));
}

void ZipWriter::list(std::string_view name, uint64_t size, uint32_t crc, uint64_t offset) {
  std::string large;
  for (const uint64_t value : {size, size, offset}) {
    if (value >= zip::kSeeZip64) append<uint64_t>(large, value);
  }
  std::string extra;
  if (!large.empty()) append_extra_field(extra, zip::kZip64Field, large);

  directory_ += zip::kDirectoryEntry;
  append<uint16_t>(directory_, kVersionWithZip64);
  append_description(directory_, name, crc, narrowed(size));
  append<uint16_t>(directory_, extra.size());
  directory_.append(10, '\0');  // No comment, the first disk, no attributes.
  append<uint32_t>(directory_, narrowed(offset));
  directory_.append(name).append(extra);
  ++count_;
}

void ZipWriter::finish() {
  const uint64_t offset = out_->position();
  std::string end(zip::kEnd64);
  append<uint64_t>(end, 44);  // The size of the rest of this record.
  append<uint16_t>(end, kVersionWithZip64);
  append<uint16_t>(end, kVersionWithZip64);
  end.append(8, '\0');  // Disk numbers.
  for (const uint64_t value : {count_, count_, directory_.size(), offset}) {
    append<uint64_t>(end, value);
  }

  end.append(zip::kEnd64Locator).append(4, '\0');
  append<uint64_t>(end, offset + directory_.size());
  append<uint32_t>(end, 1);  // The number of disks.

  end.append(zip::kEnd).append(4, '\0');
  const uint16_t count = std::min<uint64_t>(count_, 0xFFFF);
  append<uint16_t>(end, count);
  append<uint16_t>(end, count);
  append<uint32_t>(end, narrowed(directory_.size()));
  append<uint32_t>(end, narrowed(offset));
  append<uint16_t>(end, 0);  // No comment.

  out_->lend(directory_);
  out_->write(end);
  out_->flush();
}

}  // namespace rung::weights
