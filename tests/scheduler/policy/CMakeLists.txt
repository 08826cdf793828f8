rung_test(policy_test rung_policy rung_yaml)
