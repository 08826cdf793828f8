rung_library(rung_tables PUBLIC rung_base PRIVATE FastFloat::fast_float)
