ferrite_folder(cpu kernel)
