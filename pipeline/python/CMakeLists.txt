# imk._core. pyproject.toml installs it and the program into the package's folder.
imk_require(Python COMPONENTS Interpreter Development.Module)
imk_require(pybind11 CONFIG)

imk_layer(pipeline/python PUBLIC imk_model imk_cluster)
# Without link-time optimization, which the layers are not built for.
pybind11_add_module(_core NO_EXTRAS module.cpp)
target_link_libraries(_core PRIVATE imk_python)
target_compile_definitions(_core PRIVATE IMK_MPIEXEC="${MPIEXEC_EXECUTABLE}")
target_compile_options(_core PRIVATE $<$<CONFIG:Release>:-O1>)
# The interpreter may hold other builds of the same templates and libraries, so only the entry point is exported.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib/imk)
install(TARGETS _core DESTINATION .)
