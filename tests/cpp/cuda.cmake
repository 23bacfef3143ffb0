# The shim is embedded, so that the test program can be carried to a machine with a GPU by itself.
set(shim ${CMAKE_CURRENT_SOURCE_DIR}/cuda/shim)
ferrite_embed(${CMAKE_CURRENT_BINARY_DIR}/cuda_shim.inc ${shim}/hooks.h ${shim}/ptx.cuh)
ferrite_tests(cuda cuda runtime reference)
target_include_directories(cuda_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_options(cuda_tests PRIVATE LINKER:--as-needed)
