rung_test(worker_test rung_worker rung_service rung_yaml)
