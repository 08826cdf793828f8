#pragma once

#include <span>

namespace rung {

// Whether the last of a trial's losses, the first after a pause, is so much worse than the one
// before that the trial has probably lost some state. It goes by how far the trial had come, and by
// how much it had ever slipped back.
bool is_resume_jump(std::span<const double> losses);

}  // namespace rung
