// Linked into `rung` alone. rung-grpc only lists the commands that draw, and a second copy would
// take up a tenth of the wheel.

#include "dashboard/embed.h"

RUNG_EMBED(rung_page_plotly, RUNG_PAGE_PLOTLY);
