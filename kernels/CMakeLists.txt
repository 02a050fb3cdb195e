add_subdirectory(onednn)
add_subdirectory(openblas)
add_subdirectory(faulty)
