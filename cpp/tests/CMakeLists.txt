find_package(GTest REQUIRED)
include(GoogleTest)

add_executable(topsvd_tests
  api_test.cpp
  orthogonality_loss_test.cpp
  factorizations_test.cpp
  kernels/entries_test.cpp
  kernels/gram_test.cpp
  kernels/products_test.cpp
  kernels/sparse_test.cpp
  many_workers_test.cpp
  miss_chance_test.cpp
  plan_test.cpp
  rounding_model_test.cpp
  spectrum_estimate_test.cpp
  support_test.cpp
  sweeps_test.cpp)
topsvd_configure(topsvd_tests)
target_link_libraries(topsvd_tests PRIVATE topsvd::topsvd GTest::gtest_main)
gtest_discover_tests(topsvd_tests DISCOVERY_MODE PRE_TEST)

add_executable(topsvd_example ../example/main.cpp)
topsvd_configure(topsvd_example)
target_link_libraries(topsvd_example PRIVATE topsvd::topsvd)
add_test(NAME example COMMAND topsvd_example)
