# What drives Debian's Firefox in the dashboard's tests. Debian has no package of it.
name: rung-geckodriver
channels:
  - conda-forge
dependencies:
  - geckodriver=0.37
