rung_test(service_test rung_service rung_yaml)
