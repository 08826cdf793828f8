#include "data/tables/parquet_pipe.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "base/errors.h"
#include "base/text.h"

namespace rung {
namespace {

constexpr const char* kParquetToCsv = R"python(
import sys

sys.path = [folder for folder in sys.path if folder]  # A csv.py of the user's is not the library's.
try:
    import pyarrow as arrow
    from pyarrow import csv, parquet
except ImportError:
    sys.exit(
        f"Parquet is read with pyarrow, which {sys.executable} lacks; install it with "
        "`python3 -m pip install pyarrow`, or save the table as CSV."
    )


def as_text(column):
    try:
        return column.cast(arrow.string())
    except arrow.ArrowException:  # Lists, structures and raw bytes.
        return arrow.nulls(len(column), arrow.string())


try:
    file = parquet.ParquetFile(sys.argv[1])
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    schema = arrow.schema([(name, arrow.string()) for name in names])
    with csv.CSVWriter(sys.stdout.buffer, schema) as writer:
        for batch in file.iter_batches(8192, columns=names):
            writer.write(arrow.record_batch(list(map(as_text, batch.columns)), schema=schema))
except (arrow.ArrowException, OSError) as error:
    sys.exit(f"pyarrow says: {error}")
)python";

Path path_of_descriptor(const Descriptor& file) {
  return fmt::format("/proc/self/fd/{}", file.get());
}

}  // namespace

std::unique_ptr<ParquetPipe> ParquetPipe::open_if_parquet(const Path& file) {
  if (std::error_code ignored; !is_regular_file(file, ignored)) return nullptr;
  constexpr std::string_view kMark = "PAR1";
  const MappedFile mapped(file);
  // The mark at its end tells it from a CSV whose first column has that name.
  if (!mapped.bytes().starts_with(kMark) ||
      (!mapped.bytes().ends_with(kMark) && file.extension() != ".parquet")) {
    return nullptr;
  }
  return std::make_unique<ParquetPipe>(file);
}

ParquetPipe::ParquetPipe(const Path& file)
    : file_(file), errors_(::memfd_create("errors", MFD_CLOEXEC)) {
  if (!find_program("python3", ".")) {
    throw InputError(
        "cannot read {}: Parquet is read with pyarrow, but there is no python3 on PATH; install "
        "both, or save the table as CSV.",
        file.string());
  }
  if (!errors_) throw_file_error("read", file, errno);
  auto [output, input] = make_pipe();
  output_ = std::move(output);
  python_ = std::make_unique<Process>(ProcessOptions{
      .command = {"python3", "-c", kParquetToCsv, absolute(file).string()},
      .descriptors = {{STDOUT_FILENO, input.get()}, {STDERR_FILENO, errors_.get()}}});
}

Path ParquetPipe::csv() const { return path_of_descriptor(output_); }

void ParquetPipe::require_success() const {
  const ExitStatus status = python_->wait();
  if (status.ok()) return;
  std::string errors = without_trailing(read_file(path_of_descriptor(errors_)), "\n");
  errors.erase(0, errors.rfind('\n') + 1);
  throw InputError("cannot read {}: {}", file_.string(),
                   errors.empty() ? "python3 " + status.describe() : printable(errors));
}

}  // namespace rung
