rung_test(launch_test rung_sweep)
