#pragma once

#include "dashboard/exporter.h"

namespace rung::cli {

// Gives the dashboard what `rung best --code` and `--out` give.
class BestExporter final : public Exporter {
 public:
  bool offers_onnx(const Catalog& catalog) const override;
  void require_usable(const SweepFolder& folder, const RankedTrial& result) const override;
  std::string program(const Catalog& catalog, const SweepFolder& folder, const RankedTrial& result,
                      const Path& weights) const override;
  Descriptor file(const Catalog& catalog, const SweepFolder& folder, const RankedTrial& result,
                  Form form, const std::string& stem) const override;
};

}  // namespace rung::cli
