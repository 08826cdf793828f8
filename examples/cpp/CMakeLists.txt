cmake_minimum_required(VERSION 3.25)
project(spirals LANGUAGES C CXX)

find_package(rung REQUIRED)

add_executable(spirals spirals.cc)
target_link_libraries(spirals PRIVATE rung::trainer)
