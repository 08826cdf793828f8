#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/field.h"
#include "base/files.h"

namespace rung {

// The name for a document that a program wrote and nobody saw. Its errors name keys, and not lines.
inline constexpr const char* kUnnamedDocument = "the settings";

// A YAML file as JSON, remembering the line that each value came from.
//
// Scalars are typed by YAML 1.2's core schema: 1e-3 is a float, 64 an integer, and `no` and
// anything quoted are text. Duplicate keys are refused, and so are files over 1 MiB, nested over
// 32 deep, or holding over 100,000 values or 4 MiB of text once aliases are expanded.
class YamlDocument {
 public:
  // Both throw InputError with the file and line.
  static YamlDocument load(const Path& path);
  static YamlDocument parse(std::string text, std::string file_name);
  // For values whose lines are not known.
  static YamlDocument adopt(Json json, std::string file_name);

  const Json& json() const { return json_; }
  Field root() const { return Field(json_); }
  // The file's text, as UTF-8 and without any override.
  const std::string& text() const { return text_; }

  // By JSON pointer, the numbers and booleans that are not written as JSON has them: 1e-3, True.
  const std::map<std::string, std::string>& spellings() const { return spellings_; }

  // Applies an override of the form `a.b=VALUE`, where VALUE is YAML and `b` may index a list.
  // It also finds a key that is itself spelt `a.b`.
  void set(std::string_view assignment);

  // Puts a value at a JSON pointer, without any override to blame for it.
  void put(const std::string& pointer, const Json& value);

  // The same error, its message led by "file:line: " or by the override at fault.
  InputError locate(const FieldError& error) const;

 private:
  YamlDocument() = default;

  Json json_;
  std::string text_;
  std::string file_name_;
  std::map<std::string, std::string> places_;  // By JSON pointer.
  std::map<std::string, std::string> spellings_;
};

// YAML that YamlDocument reads back as `value`.
std::string to_yaml(const Json& value);

}  // namespace rung
