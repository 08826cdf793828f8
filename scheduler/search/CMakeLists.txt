rung_library(rung_search PUBLIC rung_base)
