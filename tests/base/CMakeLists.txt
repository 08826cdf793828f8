rung_test(base_test rung_yaml)
