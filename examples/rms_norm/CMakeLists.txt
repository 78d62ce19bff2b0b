cmake_minimum_required(VERSION 3.20)
project(rms_norm LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import jax.ffi; print(jax.ffi.include_dir())"
  OUTPUT_VARIABLE XLA_INCLUDE_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

# This is `stablehlo-ext-gen`, which need not be on the PATH.
set(declarations "${PROJECT_SOURCE_DIR}/src/rms_norm/kernels.py")
add_custom_command(
  OUTPUT kernels.h
  COMMAND "${Python_EXECUTABLE}" -m stablehlo_ext.cli.gen "${declarations}" -o kernels.h
  DEPENDS "${declarations}" VERBATIM)

add_library(handlers MODULE src/handlers.cc "${PROJECT_BINARY_DIR}/kernels.h")
target_compile_features(handlers PRIVATE cxx_std_17)
target_include_directories(handlers PRIVATE "${PROJECT_BINARY_DIR}")
target_include_directories(handlers SYSTEM PRIVATE "${XLA_INCLUDE_DIR}")
set_target_properties(handlers PROPERTIES PREFIX "lib" SUFFIX ".so" CXX_VISIBILITY_PRESET hidden)
install(TARGETS handlers LIBRARY DESTINATION rms_norm)
