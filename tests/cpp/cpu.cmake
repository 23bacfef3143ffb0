# The kernel IR's interpreter, and the kernels that every back end is compared with it on.
file(GLOB reference_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/reference/*.cpp)
add_library(ferrite_reference STATIC ${reference_sources})
target_include_directories(ferrite_reference PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(ferrite_reference PUBLIC ferrite_kernel)

ferrite_tests(cpu cpu runtime reference)
