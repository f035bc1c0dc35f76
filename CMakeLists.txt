cmake_minimum_required(VERSION 3.22)
project(imk VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Distributed image classification with the Intermediate Matching kernel")

option(IMK_TESTS "Build the tests and benchmarks" OFF)
option(IMK_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)
option(IMK_SIMGRID "Build for SimGrid's smpirun instead of a real MPI" OFF)
option(IMK_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# Arithmetic is fused only where the source says so, which keeps a result independent of how a loop was unrolled.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # GCC 12 reports overlaps inside std::string that cannot happen
endif()
if(IMK_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
if(IMK_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

if(IMK_SIMGRID)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  find_path(SMPI_INCLUDE_DIR smpi/mpi.h REQUIRED)
  add_library(MPI::MPI_CXX INTERFACE IMPORTED)
  target_include_directories(MPI::MPI_CXX INTERFACE ${SMPI_INCLUDE_DIR}/smpi)
  target_compile_definitions(MPI::MPI_CXX INTERFACE SMPI_NO_OVERRIDE_MALLOC)
  target_link_libraries(MPI::MPI_CXX INTERFACE simgrid)
else()
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI REQUIRED COMPONENTS CXX)
endif()
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
find_package(OpenCV REQUIRED COMPONENTS core imgproc imgcodecs features2d)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Iconv REQUIRED)
find_package(JPEG REQUIRED)
find_package(TIFF REQUIRED)
find_package(LibArchive REQUIRED)

# imk::NAME, for a dependency that ships no usable CMake package.
function(imk_find name header)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES libsvm REQUIRED)
  add_library(imk::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(imk::${name} INTERFACE ${${name}_INCLUDE_DIR})
  foreach(library ${ARGN})
    find_library(${library}_LIBRARY ${library} REQUIRED)
    target_link_libraries(imk::${name} INTERFACE ${${library}_LIBRARY})
  endforeach()
endfunction()
imk_find(exif libexif/exif-data.h exif)
imk_find(highway hwy/highway.h hwy)
imk_find(svm svm.h svm)
imk_find(tiffxx tiffio.hxx tiffxx)
imk_find(toml toml++/toml.h)
imk_find(webp webp/demux.h webpdemux webp)
imk_find(xxhash xxhash.h xxhash)

# One target for a folder's sources. tests/end_to_end/test_layers.py holds the rule on who may include whom.
function(imk_layer folder)
  cmake_parse_arguments(LAYER "" "" "PUBLIC;PRIVATE" ${ARGN})
  get_filename_component(name ${folder} NAME)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(imk_${name} STATIC ${sources})
  target_include_directories(imk_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(imk_${name} PUBLIC ${LAYER_PUBLIC} PRIVATE ${LAYER_PRIVATE})
endfunction()

imk_layer(mpi PRIVATE MPI::MPI_CXX)
imk_layer(io PUBLIC fmt::fmt opencv_core nlohmann_json::nlohmann_json
          PRIVATE HDF5::HDF5 opencv_imgproc opencv_imgcodecs JPEG::JPEG TIFF::TIFF LibArchive::LibArchive
                  Iconv::Iconv imk::exif imk::tiffxx imk::webp imk::xxhash resolv)

# Register tiles are arrays of vectors, which instruction sets without a fixed vector size cannot hold.
target_compile_definitions(imk::highway INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
target_compile_definitions(Eigen3::Eigen INTERFACE EIGEN_DONT_PARALLELIZE)

imk_layer(pipeline/arrays PRIVATE imk::highway Eigen3::Eigen OpenMP::OpenMP_CXX)
imk_layer(pipeline/features PUBLIC imk_arrays opencv_core
          PRIVATE imk::highway opencv_imgproc opencv_features2d OpenMP::OpenMP_CXX)
imk_layer(pipeline/cluster PUBLIC imk_arrays PRIVATE imk::highway)
imk_layer(pipeline/kernels PUBLIC imk_arrays PRIVATE imk::highway)
imk_layer(pipeline/svm PUBLIC imk_arrays PRIVATE imk::svm Eigen3::Eigen)
imk_layer(pipeline/evaluation PUBLIC imk_arrays)
imk_layer(pipeline/options PUBLIC imk_io imk_kernels PRIVATE imk_features imk::toml)
imk_layer(pipeline/synthetic PUBLIC opencv_core PRIVATE opencv_imgproc)
imk_layer(pipeline/report PUBLIC imk_io PRIVATE imk_evaluation)
imk_layer(pipeline/stages
          PUBLIC imk_io imk_mpi imk_options imk_features imk_cluster imk_kernels imk_svm imk_evaluation
          PRIVATE imk_report imk_synthetic)
imk_layer(pipeline/cli PUBLIC imk_stages PRIVATE imk_report CLI11::CLI11)
set_source_files_properties(pipeline/stages/versions.cpp PROPERTIES COMPILE_DEFINITIONS IMK_VERSION="${PROJECT_VERSION}")
# These layers hold no hot loop, and compile twice as fast without full optimization.
foreach(layer options report cli)
  target_compile_options(imk_${layer} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

target_compile_options(imk_stages PRIVATE $<$<CONFIG:Release>:-O2>)

# The report's style sheet becomes a string in the binary.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pipeline/report/page.css)
file(READ pipeline/report/page.css style)
file(CONFIGURE OUTPUT generated/style.inc CONTENT "R\"css(@style@)css\"" @ONLY)
target_include_directories(imk_report PRIVATE ${PROJECT_BINARY_DIR}/generated)

add_executable(imk pipeline/cli/main.cpp)
target_link_libraries(imk PRIVATE imk_cli)
if(IMK_SIMGRID)
  target_compile_definitions(imk_mpi PRIVATE IMK_SIMGRID)
  set_target_properties(imk PROPERTIES POSITION_INDEPENDENT_CODE OFF COMPILE_OPTIONS -fPIC)
  target_link_options(imk PRIVATE -shared) # the simulator loads a copy for each rank
endif()

install(TARGETS imk)
install(DIRECTORY jobs DESTINATION share/imk USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs DESTINATION share/doc/imk)
install(FILES README.md LICENSE DESTINATION share/doc/imk)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The imk authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
include(CPack)

if(IMK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
