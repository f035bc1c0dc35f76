find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE imk_model imk_cluster imk_evaluation imk_synthetic opencv_imgproc GTest::gtest rapidcheck)
add_test(NAME unit COMMAND unit_tests --gtest_brief=1)

add_executable(distributed_tests distributed/main.cpp distributed/world_test.cpp distributed/rows_test.cpp)
target_link_libraries(distributed_tests PRIVATE imk_ingest imk_cluster GTest::gtest)
foreach(ranks 1 2 3 7)
  add_test(NAME distributed_${ranks} COMMAND ${MPIEXEC_EXECUTABLE} -n ${ranks} $<TARGET_FILE:distributed_tests> --gtest_brief=1)
  set_tests_properties(distributed_${ranks} PROPERTIES TIMEOUT 300)
endforeach()

foreach(size 2 -2)
  add_test(NAME distributed_nodes_${size} COMMAND ${MPIEXEC_EXECUTABLE} -n 5 $<TARGET_FILE:distributed_tests> --gtest_brief=1)
  set_tests_properties(distributed_nodes_${size} PROPERTIES TIMEOUT 300 ENVIRONMENT IMK_TEST_NODE_SIZE=${size})
endforeach()

add_executable(solver_tests distributed/main.cpp distributed/solver_test.cpp)
target_link_libraries(solver_tests PRIVATE imk_training GTest::gtest)
add_test(NAME solvers COMMAND solver_tests --gtest_brief=1)
add_test(NAME solvers_2 COMMAND ${MPIEXEC_EXECUTABLE} -n 2 $<TARGET_FILE:solver_tests> --gtest_brief=1)

foreach(target unit_tests distributed_tests solver_tests)
  imk_compile_by_folder(${target})
  target_compile_options(${target} PRIVATE -O1)
endforeach()

add_executable(kernel_benchmarks benchmarks/kernels.cpp)
target_link_libraries(kernel_benchmarks PRIVATE imk_training imk::highway benchmark::benchmark)
