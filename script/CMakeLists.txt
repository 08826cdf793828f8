# What the scheduler and rung-script both know of a `script` section. Only the part that reads output
# needs RE2, which the look-ups are spared loading.
rung_library(rung_script SOURCES command_words.cc script_spec.cc PUBLIC rung_base)
rung_library(rung_script_output SOURCES output_lines.cc output_metrics.cc
  PUBLIC rung_script rung_checkpoints PRIVATE re2::re2)
