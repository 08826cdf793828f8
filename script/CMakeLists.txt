# What the scheduler and rung-script both know of a `script` section. Only the part that reads output
# needs RE2, which the look-ups are spared loading.
rung_library(rung_script SOURCES command_words.cc metric_names.cc script_spec.cc PUBLIC rung_checkpoints)
rung_library(rung_script_output
  SOURCES output_lines.cc output_metrics.cc pattern_advice.cc printed_values.cc
  PUBLIC rung_script PRIVATE re2::re2)

rung_library(rung_site SOURCES python_site.cc PUBLIC rung_checkpoints)
rung_embed_python(rung_site site_sources site)

add_subdirectory(runner)
