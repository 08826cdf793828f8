rung_test(model_test rung_model_plan)
