# The bundler and the linter of the dashboard's page. Changing it rebuilds only the page.
name: rung-page
channels:
  - conda-forge
dependencies:
  - esbuild=0.28
  - biome=2.4
