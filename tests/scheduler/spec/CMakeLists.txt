rung_test(spec_test rung_spec rung_yaml)
