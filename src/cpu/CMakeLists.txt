ferrite_folder(cpu kernel)

llvm_map_components_to_libnames(llvm_libraries X86CodeGen AArch64CodeGen)
target_include_directories(ferrite_cpu SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(ferrite_cpu PRIVATE ${llvm_libraries})

# Debian's LLVMSupport names Z3, for a solver that no code generator uses.
get_target_property(support_libraries LLVMSupport INTERFACE_LINK_LIBRARIES)
list(FILTER support_libraries EXCLUDE REGEX "z3")
set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${support_libraries}")

# Triton brings an LLVM of its own into the same process, so ours exports nothing.
target_link_options(ferrite_cpu INTERFACE LINKER:--exclude-libs,ALL LINKER:--gc-sections)
