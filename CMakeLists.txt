# Runs the tests from a CMake build, alone or under add_subdirectory. Nothing is compiled.
# The Python needs this package with its `test` extra: choose it with -DPython3_EXECUTABLE=...
cmake_minimum_required(VERSION 3.20)
project(stablehlo_ext LANGUAGES NONE)

find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)
enable_testing()

add_custom_target(check-stablehlo-ext)

function(stablehlo_ext_add_check name folder)
  # The caches would otherwise be written to the source tree.
  set(command
      "${CMAKE_COMMAND}" -E env "HYPOTHESIS_STORAGE_DIRECTORY=${PROJECT_BINARY_DIR}/hypothesis"
      "${Python3_EXECUTABLE}" -B -m pytest -p no:cacheprovider "${folder}" ${ARGN})
  add_custom_target(${name}
    COMMAND ${command} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL VERBATIM)
  add_test(NAME ${name} COMMAND ${command} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  add_dependencies(check-stablehlo-ext ${name})
endfunction()

stablehlo_ext_add_check(check-stablehlo-ext-lit lit_tests -m "slow or not slow")
stablehlo_ext_add_check(check-stablehlo-ext-unit unittests)
