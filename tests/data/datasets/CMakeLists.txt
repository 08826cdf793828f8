rung_test(data_test rung_data rung_yaml)
