#pragma once

#include <string>
#include <string_view>

#include "weights/check.h"
#include "weights/convert.h"
#include "weights/inspection.h"
#include "weights/reshard/reshard.h"

// What `rung weights` prints: whole lines, which cannot steer a terminal.
namespace rung::cli {

std::string inspection_text(const weights::Inspection& found);
std::string check_text(const weights::CheckRequest& request, const weights::CheckReport& report);
std::string conversion_text(std::string_view output, const weights::Conversion& done);
std::string reshard_text(std::string_view output, const weights::ReshardOptions& options,
                         const weights::ReshardReport& report);

}  // namespace rung::cli
