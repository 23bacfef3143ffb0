# Runs before project(), whose own error for a missing compiler has no remedy.
find_program(ANY_CXX_COMPILER NAMES c++ g++ clang++)
if(NOT ANY_CXX_COMPILER AND NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  message(FATAL_ERROR "Ferrite is built by a C++20 compiler, which is missing. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install g++\n")
endif()
