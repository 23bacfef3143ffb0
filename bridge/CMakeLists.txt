execute_process(COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/cmake/find_torch.py
                OUTPUT_VARIABLE torch COMMAND_ERROR_IS_FATAL ANY)
list(GET torch 0 torch_root)
list(GET torch 1 torch_version)
string(REGEX MATCH "^[0-9]+\\.[0-9]+" torch_minor ${torch_version})
# Installing another torch in the same place must configure again.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${torch_root}/version.py)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
Python_add_library(_bridge MODULE WITH_SOABI ${sources})
target_include_directories(_bridge PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(_bridge SYSTEM PRIVATE ${torch_root}/include ${torch_root}/include/torch/csrc/api/include)
target_link_directories(_bridge PRIVATE ${torch_root}/lib)
# Some builds of torch_cpu export a SLEEF of their own, which must not take the place of ours.
target_link_libraries(_bridge PRIVATE -Wl,--push-state,--no-as-needed ${SLEEF_LIBRARY} -Wl,--pop-state)
# No CUDA library of torch's is linked, so that the same module loads under a CPU-only torch.
target_link_libraries(_bridge PRIVATE ferrite_compiler c10 torch_cpu torch_python)
# Our LLVM must not meet Triton's.
target_link_options(_bridge PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections)
# SLEEF lies beside the module. torch's libraries need no path, since torch is imported first.
set_target_properties(_bridge PROPERTIES INSTALL_RPATH "$ORIGIN")

file(CONFIGURE OUTPUT built_for_torch.txt CONTENT "${torch_minor}\n")
install(TARGETS _bridge LIBRARY DESTINATION ferrite)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/built_for_torch.txt DESTINATION ferrite)
file(REAL_PATH ${SLEEF_LIBRARY} sleef_file)
get_filename_component(sleef_name ${sleef_file} NAME)
string(REGEX MATCH "^libsleef\\.so\\.[0-9]+" sleef_soname ${sleef_name})
install(FILES ${sleef_file} DESTINATION ferrite RENAME ${sleef_soname})
