#include <gmock/gmock.h>

#include "base/yaml/document.h"

namespace rung {
namespace {

using testing::HasSubstr;

Json yaml(const std::string& text) { return YamlDocument::parse(text, "f.yaml").json(); }

std::string yaml_error(const std::string& text) {
  try {
    yaml(text);
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

TEST(YamlDocument, TypesScalarsByTheCoreSchema) {
  EXPECT_EQ(to_text(yaml("[1e-3, 1E-3, .001, 64, 1.0, +2, 0x10, '1e-3', no, true, ~, inf, 1.2.3]")),
            R"([0.001,0.001,0.001,64,1.0,2,16,"1e-3","no",true,null,"inf","1.2.3"])");
}

TEST(YamlDocument, DoesNotPassOffANonFiniteNumberAsText) {
  EXPECT_THAT(yaml_error("a: 1\nb: -.inf"), HasSubstr("f.yaml:2: numbers must be finite"));
  EXPECT_THAT(yaml_error("a: [.NaN]"), HasSubstr("replace .NaN"));
  EXPECT_EQ(yaml(to_yaml(yaml("a: '.inf'")))["a"], ".inf");
}

TEST(YamlDocument, ReadsFilesAsEditorsSaveThem) {
  const Json clean = yaml("a: 1\nb: [é]\n");
  EXPECT_EQ(yaml("\xEF\xBB\xBF"
                 "a: 1\r\nb: [é]\r\n"),
            clean);
  EXPECT_EQ(yaml("a: 1\rb: [é]"), clean);
  EXPECT_THAT(
      [] { YamlDocument::parse("a: 1\r\nb: [\xE9]", "f.yaml"); },
      testing::ThrowsMessage<InputError>(testing::HasSubstr("f.yaml:2: this line is not UTF-8")));
  EXPECT_EQ(yaml("---\na:\u00A01\nb: [é]\n---\n"), clean);
  EXPECT_EQ(yaml(std::string("\xFF\xFE"
                             "a\0:\0 \0"
                             "1\0",
                             10)),
            yaml("a: 1"));
}

TEST(YamlDocument, MergedKeysYieldToOwnOnes) {
  EXPECT_EQ(yaml("a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}")["b"], yaml("{q: 3, p: 1}"));
}

TEST(YamlDocument, NamesTheLineOfWhatItRefuses) {
  EXPECT_THAT(yaml_error("a: 1\nb: 2\na: 3"),
              HasSubstr("f.yaml:3: duplicate key 'a', first given on line 1"));
  EXPECT_THAT(yaml_error("a:\n\tb: 2"), HasSubstr("f.yaml:2: the line is indented with a tab"));
  EXPECT_THAT(yaml_error("a: 1\n---\nb: 2"),
              HasSubstr("f.yaml:3: not valid YAML (a second document"));
  EXPECT_THAT(yaml_error("a: !!python/name:os.system x"), HasSubstr("f.yaml:1: the tag"));
}

TEST(YamlDocument, RefusesWhatIsPastItsLimits) {
  EXPECT_THAT(yaml_error(std::string(40, '[') + std::string(40, ']')),
              HasSubstr("nested more than 32"));
  EXPECT_THAT(yaml_error(std::string(100'000, '[')), HasSubstr("nested more than 32"));
  EXPECT_THAT(yaml_error("a: &a [*a]"), HasSubstr("nested more than 32"));
  std::string bomb = "k0: &k0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i) {
    bomb +=
        fmt::format("k{0}: &k{0} [*k{1}, *k{1}, *k{1}, *k{1}, *k{1}, *k{1}, *k{1}]\n", i, i - 1);
  }
  EXPECT_THAT(yaml_error(bomb), HasSubstr("aliases expanded"));
}

TEST(YamlDocument, BlamesAnOverrideForItsOwnValue) {
  YamlDocument document = YamlDocument::parse("a:\n  b: 1\n  c: [1, 2]\n", "f.yaml");
  document.set("a.c.1={d: 1e-2}");
  document.set("e.f=text");
  EXPECT_EQ(document.json(), yaml("{a: {b: 1, c: [1, {d: 0.01}]}, e: {f: text}}"));
  EXPECT_STREQ(document.locate({"/a/b", "bad"}).what(), "f.yaml:2: bad");
  EXPECT_STREQ(document.locate({"/a/c/1/d", "bad"}).what(), "--set a.c.1={d: 1e-2}: bad");
  EXPECT_THROW(document.set("a.c.2=0"), InputError);
  EXPECT_THROW(document.set("a"), InputError);
}

TEST(YamlDocument, ReadsBackWhatItWrites) {
  const Json value = yaml(R"({a: {"b c": ["1e-3", 1e-3, 2.0, {x: ~}], "null": {}}, d: "no\n# x"})");
  EXPECT_EQ(to_text(yaml(to_yaml(value))), to_text(value));
}

}  // namespace
}  // namespace rung
