rung_test(storage_test rung_catalog)
