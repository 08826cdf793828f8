#include "base/console.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/notice.h"

namespace rung {

void tell_user(std::string_view line) { announce(std::string(line)); }

void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

}  // namespace rung
