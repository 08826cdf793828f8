#include "trainer/predict/output.h"

#include <unistd.h>

#include <cerrno>
#include <optional>

#include "base/errors.h"
#include "data/datasets/array_file.h"
#include "data/tables/csv_writer.h"
#include "trainer/predict/combine.h"

namespace rung {
namespace {

// The outputs for one row, of a vector that is [...][outputs].
std::span<const float> outputs_at(const std::vector<float>& values, std::int64_t index,
                                  std::int64_t outputs) {
  return std::span(values).subspan(index * outputs, outputs);
}

std::string output_name(const Preprocessing& preprocessing, std::int64_t index,
                        std::int64_t outputs) {
  const Task task = preprocessing.task;
  if (predicts_class(task, outputs)) {
    return "p_" + preprocessing.class_name(task == Task::kBinary ? 1 : index);
  }
  const std::string target = index < std::ssize(preprocessing.target_columns)
                                 ? preprocessing.target_columns[index]
                                 : fmt::format("y{}", index);
  return task == Task::kBinary ? "p_" + target : target;
}

class CsvOutput : public PredictionOutput {
 public:
  CsvOutput(const Options& options, const Ensemble& ensemble, const Preprocessing& preprocessing)
      : ensemble_(&ensemble),
        file_(options.file),
        with_spread_(preprocessing.task == Task::kRegression && ensemble.trials().size() > 1),
        id_columns_(options.id_columns.size()),
        members_(options.with_members ? std::ssize(ensemble.trials()) : 0) {
    const std::int64_t outputs = ensemble.output_size();
    const auto add_names = [&](const std::string& prefix, std::string_view suffix) {
      for (std::int64_t i = 0; i < outputs; ++i) {
        csv_.text(fmt::format("{}{}{}", prefix, output_name(preprocessing, i, outputs), suffix));
      }
    };
    for (const std::string& name : options.id_columns) csv_.text(name);
    if (predicts_class(preprocessing.task, outputs)) csv_.text("prediction");
    add_names("", "");
    if (with_spread_) add_names("", "_std");
    for (std::int64_t i = 0; i < members_; ++i) {
      add_names(fmt::format("trial_{}_", ensemble.trials()[i]), "");
    }
    csv_.end_row();
    file_.write(csv_.take());
  }

  void write(const Prediction& prediction, std::span<const std::string> ids) override {
    const auto add_outputs = [&](const std::vector<float>& values, std::int64_t index) {
      for (const float value : outputs_at(values, index, ensemble_->output_size()))
        csv_.number(value);
    };
    for (std::int64_t row = 0; row < prediction.rows; ++row) {
      for (const std::string& id : ids.subspan(row * id_columns_, id_columns_)) csv_.text(id);
      if (!prediction.classes.empty()) csv_.text(ensemble_->class_name(prediction.classes[row]));
      add_outputs(prediction.mean, row);
      if (with_spread_) add_outputs(prediction.spread, row);
      for (std::int64_t i = 0; i < members_; ++i) {
        add_outputs(prediction.members, i * prediction.rows + row);
      }
      csv_.end_row();
    }
    file_.write(csv_.take());
  }

  void commit() override { file_.commit(); }

 private:
  const Ensemble* ensemble_;
  AtomicFile file_;
  CsvWriter csv_;
  bool with_spread_;
  std::size_t id_columns_;
  std::int64_t members_;  // How many of them have columns.
};

// A float32 .npy file whose number of rows is known only at the end.
class NpyWriter {
 public:
  NpyWriter(const Path& path, std::vector<std::int64_t> row_shape)
      : path_(path), file_(path), row_shape_(std::move(row_shape)) {
    file_.write(npy_header(0, row_shape_));
  }

  void append(std::span<const float> values) {
    file_.write({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
    rows_ += std::ssize(values) / values_in(row_shape_);
  }

  void commit() {
    if (::lseek(file_.descriptor().get(), 0, SEEK_SET) != 0)
      throw_file_error("write", path_, errno);
    file_.write(npy_header(rows_, row_shape_));
    file_.commit();
  }

 private:
  Path path_;
  AtomicFile file_;
  std::vector<std::int64_t> row_shape_;
  std::int64_t rows_ = 0;
};

class NpyOutput : public PredictionOutput {
 public:
  NpyOutput(const Options& options, const Ensemble& ensemble)
      : outputs_(ensemble.output_size()),
        size_(std::ssize(ensemble.trials())),
        means_(options.file, {outputs_}) {
    if (!options.with_members) return;
    members_.emplace(Path(options.file).replace_extension(".members.npy"),
                     std::vector{size_, outputs_});
  }

  void write(const Prediction& prediction, std::span<const std::string> /*ids*/) override {
    means_.append(prediction.mean);
    if (!members_) return;
    std::vector<float> by_row;
    for (std::int64_t row = 0; row < prediction.rows; ++row) {
      for (std::int64_t i = 0; i < size_; ++i) {
        const auto outputs = outputs_at(prediction.members, i * prediction.rows + row, outputs_);
        by_row.insert(by_row.end(), outputs.begin(), outputs.end());
      }
    }
    members_->append(by_row);
  }

  void commit() override {
    if (members_) members_->commit();
    means_.commit();
  }

 private:
  std::int64_t outputs_;
  std::int64_t size_;
  NpyWriter means_;
  std::optional<NpyWriter> members_;
};

}  // namespace

std::unique_ptr<PredictionOutput> PredictionOutput::open(const Options& options,
                                                         const Ensemble& ensemble,
                                                         const Preprocessing& preprocessing) {
  if (options.file.extension() == ".npy") return std::make_unique<NpyOutput>(options, ensemble);
  return std::make_unique<CsvOutput>(options, ensemble, preprocessing);
}

}  // namespace rung
