rung_test(catalog_test rung_catalog SQLite3::SQLite3)
target_compile_definitions(catalog_test PRIVATE RUNG_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
