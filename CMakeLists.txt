cmake_minimum_required(VERSION 3.25)
project(rung VERSION 0.1.0 DESCRIPTION "A hyperparameter sweep runner for PyTorch" LANGUAGES C CXX)

option(RUNG_WITH_TORCH "Build the trainer library and rung-trainer, which need LibTorch" ON)
option(RUNG_BUILD_TESTS "Define the targets 'tests' and 'benchmarks'" OFF)
option(RUNG_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
set(RUNG_SANITIZE OFF CACHE STRING "address for ASan and UBSan, or thread for ThreadSanitizer")

include(cmake/targets.cmake)
include(cmake/embed_python.cmake)
include(cmake/arrows.cmake)
include(cmake/dependencies.cmake)

foreach(folder base data weights proto storage transfer script scheduler worker trainer deploy
               dashboard cli tests bench packaging)
  add_subdirectory(${folder})
endforeach()
rung_enforce_arrows()
