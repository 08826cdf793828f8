rung_test(launch_test rung_launch rung_yaml)
