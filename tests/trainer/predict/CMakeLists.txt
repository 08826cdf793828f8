if(RUNG_WITH_TORCH)
  rung_test(ensemble_test rung_ensemble rung_ensemble_manifest rung_weights)
endif()
