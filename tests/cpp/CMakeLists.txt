# One test program per folder, linked against the named parts of Ferrite.
function(ferrite_tests name)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  target_include_directories(${name}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  list(TRANSFORM ARGN PREPEND ferrite_)
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gtest_main rapidcheck)
  add_test(NAME ${name} COMMAND ${name}_tests)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

include(${CMAKE_CURRENT_SOURCE_DIR}/cpu.cmake)
include(${CMAKE_CURRENT_SOURCE_DIR}/cuda.cmake)

# The runtime finds this one among the loaded libraries when it looks for NVIDIA's driver.
add_library(fake_driver SHARED fake_driver/driver.cpp)
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default
                                             LIBRARY_OUTPUT_DIRECTORY fake_driver)
ferrite_tests(replay runtime)
target_link_libraries(replay_tests PRIVATE fake_driver)

ferrite_tests(core compiler)
# Optimising these tests takes longer than running them.
target_compile_options(core_tests PRIVATE -O0)
set_tests_properties(core PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=1000")
