# A project of its own. It uses an installed topsvd, or with -DTOPSVD_SOURCE=... a checkout.
cmake_minimum_required(VERSION 3.24)
project(topsvd_example LANGUAGES CXX)

if(TOPSVD_SOURCE)
  add_subdirectory(${TOPSVD_SOURCE} topsvd)
else()
  find_package(topsvd REQUIRED)
endif()

add_executable(example main.cpp)
target_link_libraries(example PRIVATE topsvd::topsvd)
