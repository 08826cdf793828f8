rung_test(control_test rung_control rung_yaml)
