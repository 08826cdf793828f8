# The oldest Python that the wheel is for, with nothing else.
name: rung-python-oldest
channels:
  - conda-forge
dependencies:
  - python=3.9
