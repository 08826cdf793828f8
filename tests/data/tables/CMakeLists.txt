rung_test(tables_test rung_tables)
