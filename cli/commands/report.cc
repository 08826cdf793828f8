#include "base/console.h"
#include "base/errors.h"
#include "base/text.h"
#include "cli/best_exporter.h"
#include "cli/command.h"
#include "dashboard/page.h"
#include "dashboard/site.h"

namespace rung::cli {
namespace {

struct ReportArguments {
  std::string dir;
  std::string out;
  bool force = false;
  bool logs = false;
};

int write_report(const ReportArguments& arguments) {
  const BestExporter exporter;
  const Site site(arguments.dir, exporter);
  const Path out = arguments.out;
  if (out.empty() || std::filesystem::is_directory(out)) {
    throw InputError("--out must name a file, such as {}.", (out / "report.html").string());
  }
  if (const std::string extension = lower_case(out.extension().string());
      !extension.empty() && extension != ".html" && extension != ".htm") {
    throw InputError("a report is a web page, so name it {}. A browser can print that as a PDF.",
                     Path(out).replace_extension(".html").string());
  }
  if (out.has_parent_path() && !std::filesystem::is_directory(out.parent_path())) {
    throw InputError("there is no folder {}; make it first.", out.parent_path().string());
  }
  if (std::filesystem::exists(out) && !arguments.force && !is_page(MappedFile(out).bytes())) {
    throw InputError("{} exists and is not a report; choose another name, or add --force.",
                     out.string());
  }
  const std::string html =
      site.report(arguments.logs ? Site::Detail::kWithLogs : Site::Detail::kRedacted);
  write_file_atomically(out, html);
  tell_user(fmt::format("rung: wrote {} ({})", arguments.out, format_bytes(html.size())));
  return kSuccess;
}

void define_report(Command& command) {
  auto& arguments = command.make_options<ReportArguments>();
  command.required("DIR", "", arguments.dir, "A sweep folder, or a folder of them");
  command.required("--out", "FILE", arguments.out, "The .html file to write");
  command.flag("--logs", arguments.logs, "Include logs, error messages, host names and paths");
  command.flag("--force", arguments.force, "Replace a file even if it is not a report");
  command.action([&arguments] { return write_report(arguments); });
}

const CommandEntry kReportEntry{Section::kLookUp, "report",
                                "Write the dashboard as one file to send", &define_report};

}  // namespace
}  // namespace rung::cli
