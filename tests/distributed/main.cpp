#include <gtest/gtest.h>

#include "tests/distributed/ranks.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  return imk::mpi::World::run([](imk::mpi::World& ranks) {
    imk::test_world = &ranks;
    return RUN_ALL_TESTS();
  });
}
