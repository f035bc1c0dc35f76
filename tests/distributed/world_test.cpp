// Run under mpirun, at several rank counts. No test may return early on some ranks only, so none uses ASSERT.
#include "mpi/world/world.hpp"

#include <algorithm>
#include <numeric>
#include <thread>

#include "mpi/communicator/exchange.hpp"
#include "mpi/communicator/partition.hpp"
#include "mpi/world/node_counter.hpp"
#include "mpi/world/node_relay.hpp"
#include "mpi/world/shared_array.hpp"
#include "pipeline/cluster/fuzzy_c_means.hpp"
#include "pipeline/cluster/seeding.hpp"
#include "pipeline/runtime/node_arrays.hpp"
#include "pipeline/runtime/tasks.hpp"
#include "tests/distributed/ranks.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

std::vector<int> counted(std::size_t first, std::size_t count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), static_cast<int>(first));
  return values;
}

TEST(World, CollectivesGiveTheSameWhenMessagesAreSplit) {
  const std::size_t rank = test_world->rank(), size = test_world->size();
  for (const std::size_t limit : {3, INT_MAX}) {
    test_world->limit_messages(limit);
    std::vector<std::int64_t> sums(10, static_cast<std::int64_t>(rank));
    test_world->allreduce_sums(sums);
    EXPECT_EQ(sums, std::vector<std::int64_t>(10, size * (size - 1) / 2));

    std::vector<int> shared = test_world->is_root() ? counted(5, 11) : std::vector<int>();
    test_world->broadcast(shared);
    EXPECT_EQ(shared, counted(5, 11));

    // Rank r gives r values, so the first gives none.
    EXPECT_EQ(test_world->allgather(counted(rank * (rank - 1) / 2, rank)), counted(0, size * (size - 1) / 2));

    mpi::Exchange<std::vector<int>> exchange(*test_world);
    for (std::size_t to = 0; to < size; ++to) exchange.post(to, counted(100 * to + rank * to, to));
    std::vector<int> arrived;
    exchange.receive([&](const std::vector<int>& message) { std::ranges::copy(message, std::back_inserter(arrived)); });
    EXPECT_EQ(arrived, counted(100 * rank, size * rank));

    EXPECT_EQ(test_world->multicast(counted(2 * rank, 2), {size - 1}), counted(0, rank == size - 1 ? 2 * size : 0));

    const Shared<int> all = allgather_per_node(*test_world, counted(7 * rank, 7));
    EXPECT_EQ(std::vector(all.begin(), all.end()), counted(0, 7 * size));
  }
}

TEST(World, AFailureOnAnyRankReachesTheOthersWhateverTheyAreDoing) {
  for (std::size_t failing = 0; failing < test_world->size(); ++failing) {
    int status = 0;
    try {
      const mpi::SharedArray<int> held(*test_world, 10);
      if (test_world->rank() == failing) throw std::runtime_error("failed");
      while (test_world->rank() % 2 == 0) test_world->poll(0);
      test_world->allreduce_or(true);
      ADD_FAILURE() << "a collective completed without rank " << failing;
    } catch (const mpi::PeerFailure&) {
      EXPECT_NE(test_world->rank(), failing);
    } catch (const std::runtime_error&) {
      status = 2;
    }
    const auto verdict = test_world->agree_on_status(status);
    EXPECT_EQ(verdict.status, 2);
    EXPECT_EQ(verdict.is_local, test_world->rank() == failing);
  }
}

TEST(World, FuzzyCMeansGivesTheBitsOfOneRank) {
  Random random(1);
  const Matrix points = random_matrix(2100, 6, random);
  const mpi::Block mine = mpi::even_block(points.rows, test_world->rank(), test_world->size(), kChunkRows);
  FuzzyCMeansState alone{seed_centers(points, 21, 0)}, together = alone;
  fuzzy_c_means(points, alone, {}, one_rank);
  fuzzy_c_means(matrix_of(6, {points.at(mine.first), points.at(mine.last)}), together, {},
                [](std::span<std::int64_t> values) { test_world->allreduce_sums(values); });
  EXPECT_EQ(together.centers.values, alone.centers.values);
}

TEST(World, ANodesCounterGivesEachNumberOnce) {
  mpi::NodeCounter counter(*test_world);
  for (int round = 0; round < 3; ++round) {
    counter.reset();
    Indices mine;
    for (std::size_t turn = counter.take(); turn < 100000; turn = counter.take()) mine.push_back(turn);
    Indices all = test_world->multicast(mine, test_world->ranks_of(test_world->node()));
    std::sort(all.begin(), all.end());
    EXPECT_EQ(all, first_indices(100000));
  }
}

std::size_t count_in(const mpi::NodeRelay::Parts& parts, std::size_t value) {
  std::size_t count = 0;
  for (const auto part : parts) count += std::ranges::count(part, static_cast<std::byte>(value));
  return count;
}

TEST(NodeRelay, DeliversEverythingWithAndWithoutRoom) {
  const std::size_t rank = test_world->rank(), size = test_world->size();
  const Indices receivers = sorted_set(Indices{0, size / 2, size - 1});
  const auto receives = [&](std::size_t other) { return std::ranges::binary_search(receivers, other); };
  for (const double room : {0.0, 1e4, 1e8}) {
    mpi::NodeRelay relay(*test_world, room);
    for (const std::size_t length : {1, 50, 50, 20000, 0, 2}) {
      const auto message = [&](std::size_t from, std::size_t to) {
        return Bytes(receives(to) ? (from + 2 * to) % 3 * length : 0, static_cast<std::byte>(from));
      };
      std::vector<Bytes> outgoing;
      for (std::size_t to = 0; to < size; ++to) outgoing.push_back(message(rank, to));
      const auto arrived = relay.send_to_few({outgoing.begin(), outgoing.end()}, receivers);
      for (std::size_t from = 0; from < size; ++from) EXPECT_EQ(count_in(arrived, from), message(from, rank).size());

      const Bytes own(rank * length, static_cast<std::byte>(rank));
      const auto all = relay.allgather(own);
      for (std::size_t from = 0; from < size; ++from) EXPECT_EQ(count_in(all, from), from * length);

      const std::vector<Bytes> apart = relay.alltoall(outgoing);
      for (std::size_t from = 0; from < size; ++from) EXPECT_EQ(apart[from], message(from, rank));
    }
  }
}

TEST(NodeRelay, MergesWhatOtherNodesSend) {
  mpi::NodeRelay relay(*test_world, /*room=*/1e6);
  const Bytes one(1);
  mpi::NodeRelay::Parts outgoing(test_world->size());
  outgoing[0] = one;
  const auto arrived = relay.send_to_few(outgoing, {0}, [&](const auto& /*parts*/) { return Bytes(1); });
  EXPECT_EQ(count_in(arrived, 0), test_world->is_root() ? test_world->node_size() + test_world->nodes() - 1 : 0);
}

TEST(Tasks, ASlowNodesLastOnesGoToTheOthers) {
  Options options;
  options.threads = 1;
  Job job(*test_world, options);
  constexpr std::size_t kTasksPerRank = 400;
  const bool slow = test_world->nodes() > 1 && test_world->node() == test_world->nodes() - 1;
  std::vector<std::int64_t> runs(kTasksPerRank * test_world->size());
  std::size_t own = 0;
  run_tasks(job, equal_tasks("waiting", runs.size()), [&](std::size_t task) {
    if (slow) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    ++runs[task];
    ++own;
  });
  test_world->allreduce_sums(runs);
  EXPECT_EQ(runs, std::vector<std::int64_t>(runs.size(), 1));
  EXPECT_TRUE(!slow || own < kTasksPerRank / 2) << own;
}

TEST(Partition, DealsTasksInProportionToCapacity) {
  std::vector<double> costs(100), loads(3);
  std::iota(costs.begin(), costs.end(), 1.0);
  const Indices parts = mpi::assign_tasks(costs, std::vector{1.0, 3.0, 6.0});
  for (std::size_t task = 0; task < costs.size(); ++task) loads[parts[task]] += costs[task];
  EXPECT_NEAR(loads[0], 505, 10);
  EXPECT_NEAR(loads[1], 1515, 10);
  EXPECT_NEAR(loads[2], 3030, 10);
}

}  // namespace
}  // namespace imk
