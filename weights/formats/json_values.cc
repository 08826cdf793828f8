#include "weights/formats/json_values.h"

#include <nlohmann/json.hpp>
#include <utility>

namespace rung::weights {
namespace {

class ValueBuilder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  ValueBuilder(std::string_view what, Graph& graph) : what_(what), graph_(&graph) {}

  Value* root() const { return root_; }

  bool null() override { return put(graph_->none()); }
  bool boolean(bool value) override { return put(graph_->boolean(value)); }
  bool number_integer(std::int64_t value) override { return put(graph_->integer(value)); }
  bool number_unsigned(std::uint64_t value) override {
    return std::in_range<std::int64_t>(value) ? number_integer(static_cast<std::int64_t>(value))
                                              : number_float(static_cast<double>(value), "");
  }
  bool number_float(double value, const std::string&) override {
    return put(graph_->add({.kind = Value::Kind::kFloat, .real = value}));
  }
  bool string(std::string& value) override { return put(graph_->text(value)); }
  bool binary(binary_t&) override { return false; }
  bool start_object(std::size_t) override { return open(graph_->dict()); }
  bool start_array(std::size_t) override { return open(graph_->add({.kind = Value::Kind::kList})); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& name) override {
    key_ = graph_->text(name);
    return true;
  }
  bool parse_error(std::size_t position, const std::string&,
                   const nlohmann::json::exception&) override {
    throw InputError("{} is not valid JSON at its byte {}; the file is truncated or damaged.",
                     what_, position);
  }

 private:
  bool put(Value* value) {
    if (open_.empty()) {
      root_ = value;
    } else if (open_.back()->is_dict()) {
      open_.back()->entries.emplace_back(key_, value);
    } else {
      open_.back()->items.push_back(value);
    }
    return true;
  }

  bool open(Value* container) {
    put(container);
    open_.push_back(container);
    check_nesting(static_cast<int>(open_.size()));
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::string_view what_;
  Graph* graph_;
  std::vector<Value*> open_;
  Value* key_ = nullptr;
  Value* root_ = nullptr;
};

}  // namespace

Value* read_json_values(std::string_view text, std::string_view what, Graph& graph) {
  ValueBuilder builder(what, graph);
  nlohmann::json::sax_parse(text, &builder);
  return builder.root();
}

}  // namespace rung::weights
