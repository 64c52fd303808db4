cmake_minimum_required(VERSION 3.20)
project(gbdt_examples C CXX)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)

find_package(gbdt CONFIG REQUIRED)

add_executable(train_and_score train_and_score.c)
target_link_libraries(train_and_score PRIVATE gbdt::static)

add_executable(score_in_threads score_in_threads.cpp)
target_link_libraries(score_in_threads PRIVATE gbdt::gbdt Threads::Threads)
