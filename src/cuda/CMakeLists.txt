# Writes the files' names and texts to `output`, as the items of a C++ initializer list.
function(ferrite_embed output)
  set(items "")
  foreach(path ${ARGN})
    get_filename_component(name ${path} NAME)
    file(READ ${path} text)
    string(APPEND items "{.name = \"${name}\", .text = R\"embedded(${text})embedded\",},\n")
  endforeach()
  file(WRITE ${output}.new "${items}")
  file(COPY_FILE ${output}.new ${output} ONLY_IF_DIFFERENT)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
endfunction()

file(GLOB device_headers CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/device/*.cuh)
ferrite_embed(${CMAKE_CURRENT_BINARY_DIR}/device_headers.inc ${device_headers})

ferrite_folder(cuda kernel)
target_include_directories(ferrite_cuda PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
