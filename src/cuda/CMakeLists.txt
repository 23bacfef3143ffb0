ferrite_folder(cuda kernel)
