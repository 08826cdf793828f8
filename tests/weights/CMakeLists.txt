rung_test(weights_test rung_weights)
