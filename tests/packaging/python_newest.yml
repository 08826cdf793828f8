# The newest Python that the wheel is for, with nothing else.
name: rung-python-newest
channels:
  - conda-forge
dependencies:
  - python=3.15
