find_package(GTest REQUIRED)
include(GoogleTest)

function(topsvd_add_tests target)
  add_executable(${target} ${ARGN})
  topsvd_configure(${target})
  target_link_libraries(${target} PRIVATE topsvd::topsvd GTest::gtest_main)
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST)
endfunction()

# These need no LAPACK, so they also run where there is only a cross-compiler and an emulator.
topsvd_add_tests(topsvd_kernel_tests kernels_test.cpp)
topsvd_add_tests(topsvd_tests api_test.cpp factorizations_test.cpp many_workers_test.cpp
                 plan_test.cpp rounding_model_test.cpp support_test.cpp)

add_executable(topsvd_example ../example/main.cpp)
topsvd_configure(topsvd_example)
target_link_libraries(topsvd_example PRIVATE topsvd::topsvd)
add_test(NAME example COMMAND topsvd_example)
