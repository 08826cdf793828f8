rung_test(kernels_test rung_kernels rung_base)
