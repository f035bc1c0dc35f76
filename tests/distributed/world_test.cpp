// Run under mpirun, at several rank counts. No test may return early on some ranks only, so none uses ASSERT.
#include "mpi/world.hpp"

#include <algorithm>
#include <numeric>
#include <thread>

#include "mpi/node_counter.hpp"
#include "mpi/node_mail.hpp"
#include "mpi/partition.hpp"
#include "mpi/shared_array.hpp"
#include "pipeline/cluster/fuzzy_c_means.hpp"
#include "pipeline/cluster/seeding.hpp"
#include "pipeline/runtime/once_a_node.hpp"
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
  const std::size_t rank = world->rank(), size = world->size();
  for (const std::size_t limit : {3, INT_MAX}) {
    world->limit_messages(limit);
    std::vector<std::int64_t> sums(10, static_cast<std::int64_t>(rank));
    world->sum(sums);
    EXPECT_EQ(sums, std::vector<std::int64_t>(10, size * (size - 1) / 2));

    std::vector<int> shared = world->is_root() ? counted(5, 11) : std::vector<int>();
    world->broadcast(shared);
    EXPECT_EQ(shared, counted(5, 11));

    // Rank r gives r values, so the first gives none.
    EXPECT_EQ(world->all_gather(counted(rank * (rank - 1) / 2, rank)), counted(0, size * (size - 1) / 2));

    std::vector<std::vector<int>> outgoing(size);
    for (std::size_t to = 0; to < size; ++to) outgoing[to] = counted(100 * to + rank * to, to);
    EXPECT_EQ(world->exchange(outgoing), counted(100 * rank, size * rank));

    EXPECT_EQ(world->send(counted(2 * rank, 2), {size - 1}), counted(0, rank == size - 1 ? 2 * size : 0));

    const Shared<int> all = joined(*world, counted(7 * rank, 7));
    EXPECT_EQ(std::vector(all.begin(), all.end()), counted(0, 7 * size));
  }
}

TEST(World, AFailureOnAnyRankReachesTheOthersWhateverTheyAreDoing) {
  for (std::size_t failing = 0; failing < world->size(); ++failing) {
    int status = 0;
    try {
      const mpi::SharedArray<int> held(*world, 10);
      if (world->rank() == failing) throw std::runtime_error("failed");
      while (world->rank() % 2 == 0) world->poll(0);
      world->any(true);
      ADD_FAILURE() << "a collective completed without rank " << failing;
    } catch (const mpi::PeerFailure&) {
      EXPECT_NE(world->rank(), failing);
    } catch (const std::runtime_error&) {
      status = 2;
    }
    const auto verdict = world->settle(status);
    EXPECT_EQ(verdict.status, 2);
    EXPECT_EQ(verdict.mine, world->rank() == failing);
  }
}

TEST(World, FuzzyCMeansGivesTheBitsOfOneRank) {
  Random random(1);
  const Matrix points = random_matrix(2100, 6, random);
  const mpi::Range mine = mpi::even_share(points.rows, world->rank(), world->size(), kChunkRows);
  FuzzyCMeansState alone{seed_centers(points, 21, 0)}, together = alone;
  fuzzy_c_means(points, alone, {}, one_rank);
  fuzzy_c_means(matrix_of(6, {points.at(mine.first), points.at(mine.last)}), together, {},
                [](std::span<std::int64_t> values) { world->sum(values); });
  EXPECT_EQ(together.centers.values, alone.centers.values);
}

TEST(World, ANodesCounterGivesEachNumberOnce) {
  mpi::NodeCounter counter(*world);
  for (int round = 0; round < 3; ++round) {
    counter.reset();
    Indices mine;
    for (std::size_t turn = counter.take(); turn < 100000; turn = counter.take()) mine.push_back(turn);
    Indices all = world->send(mine, world->ranks_of(world->node()));
    std::sort(all.begin(), all.end());
    EXPECT_EQ(all, first_indices(100000));
  }
}

std::size_t count_in(const mpi::NodeMail::Parts& parts, std::size_t value) {
  std::size_t count = 0;
  for (const auto part : parts) count += std::ranges::count(part, static_cast<std::byte>(value));
  return count;
}

TEST(NodeMail, DeliversEverythingWithAndWithoutRoom) {
  using Bytes = mpi::NodeMail::Bytes;
  const std::size_t rank = world->rank(), size = world->size();
  const Indices receivers = sorted_set(Indices{0, size / 2, size - 1});
  const auto receives = [&](std::size_t other) { return std::ranges::binary_search(receivers, other); };
  for (const double room : {0.0, 1e4, 1e8}) {
    mpi::NodeMail mail(*world, room);
    for (const std::size_t length : {1, 50, 50, 20000, 0, 2}) {
      const auto message = [&](std::size_t from, std::size_t to) {
        return Bytes(receives(to) ? (from + 2 * to) % 3 * length : 0, static_cast<std::byte>(from));
      };
      std::vector<Bytes> outgoing;
      for (std::size_t to = 0; to < size; ++to) outgoing.push_back(message(rank, to));
      const auto arrived = mail.send_to_few({outgoing.begin(), outgoing.end()}, receivers);
      for (std::size_t from = 0; from < size; ++from) EXPECT_EQ(count_in(arrived, from), message(from, rank).size());

      const Bytes own(rank * length, static_cast<std::byte>(rank));
      const auto all = mail.all_gather(own);
      for (std::size_t from = 0; from < size; ++from) EXPECT_EQ(count_in(all, from), from * length);

      const std::vector<Bytes> apart = mail.exchange(outgoing);
      for (std::size_t from = 0; from < size; ++from) EXPECT_EQ(apart[from], message(from, rank));
    }
  }
}

TEST(NodeMail, MergesWhatOtherNodesSend) {
  mpi::NodeMail mail(*world, /*room=*/1e6);
  const mpi::NodeMail::Bytes one(1);
  mpi::NodeMail::Parts outgoing(world->size());
  outgoing[0] = one;
  const auto arrived = mail.send_to_few(outgoing, {0}, [&](const auto& /*parts*/) { return mpi::NodeMail::Bytes(1); });
  EXPECT_EQ(count_in(arrived, 0), world->is_root() ? world->node_size() + world->nodes() - 1 : 0);
}

TEST(Tasks, ASlowNodesLastOnesGoToTheOthers) {
  Options options;
  options.threads = 1;
  Job job(*world, options);
  constexpr std::size_t kTasksPerRank = 400;
  const bool slow = world->nodes() > 1 && world->node() == world->nodes() - 1;
  std::vector<std::int64_t> runs(kTasksPerRank * world->size());
  std::size_t own = 0;
  run_tasks(job, equal_tasks("waiting", runs.size()), [&](std::size_t task) {
    if (slow) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    ++runs[task];
    ++own;
  });
  world->sum(runs);
  EXPECT_EQ(runs, std::vector<std::int64_t>(runs.size(), 1));
  EXPECT_TRUE(!slow || own < kTasksPerRank / 2) << own;
}

TEST(Partition, DealsTasksInProportionToCapacity) {
  std::vector<double> costs(100), loads(3);
  std::iota(costs.begin(), costs.end(), 1.0);
  const Indices parts = mpi::deal(costs, std::vector{1.0, 3.0, 6.0});
  for (std::size_t task = 0; task < costs.size(); ++task) loads[parts[task]] += costs[task];
  EXPECT_NEAR(loads[0], 505, 10);
  EXPECT_NEAR(loads[1], 1515, 10);
  EXPECT_NEAR(loads[2], 3030, 10);
}

}  // namespace
}  // namespace imk
