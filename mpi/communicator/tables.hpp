#pragma once

#include <map>
#include <optional>
#include <set>
#include <string_view>

#include "mpi/communicator/communicator.hpp"

// Sorting, joining and counting the rows of a table that is distributed over the ranks. All functions are collective,
// and no result depends on which rank held which row.
namespace imk::mpi {

// Sorts the rows by their keys, and leaves about equally many on each rank. The rows of one key keep their order, and
// end on one rank.
template <class Row, class KeyOf>
std::vector<Row> sample_sort(Communicator& world, std::vector<Row> local, const KeyOf& key_of) {
  constexpr std::size_t kLeastSamples = 4096, kSamplesPerRank = 32;
  using SortKey = std::remove_cvref_t<std::invoke_result_t<KeyOf, const Row&>>;
  const std::size_t wanted_samples = std::max(kLeastSamples, kSamplesPerRank * world.size());
  const std::size_t step = 1 + world.allreduce_sum(local.size()) / wanted_samples;
  std::vector<SortKey> samples, splitters;
  for (std::size_t row = 0; row < local.size(); row += step) samples.push_back(std::invoke(key_of, local[row]));
  samples = world.gather(std::move(samples));
  std::sort(samples.begin(), samples.end());
  for (std::size_t rank = 1; rank < world.size() && !samples.empty(); ++rank) {
    splitters.push_back(samples[samples.size() * rank / world.size()]);
  }
  world.broadcast(splitters);
  local = world.alltoall(std::move(local), [&](const Row& row) {
    return static_cast<std::size_t>(std::ranges::upper_bound(splitters, std::invoke(key_of, row)) - splitters.begin());
  });
  if (!std::ranges::is_sorted(local, {}, key_of)) std::ranges::stable_sort(local, {}, key_of);
  return local;
}

// The rows of this rank that lie on the cuts of a sorted table into `parts` equal parts. A row may lie on several cuts.
template <class Row>
std::vector<Row> local_quantiles(Communicator& world, const std::vector<Row>& local, std::size_t parts) {
  const std::size_t first = world.exscan_sum(local.size()), total = world.allreduce_sum(local.size());
  std::vector<Row> chosen;
  for (std::size_t part = 1; part < parts; ++part) {
    const std::size_t row = part * total / parts;
    if (row >= first && row < first + local.size()) chosen.push_back(local[row - first]);
  }
  return chosen;
}

// Gives every rank the rows that divide the table into `parts` equal parts once it is sorted.
template <class Row>
std::vector<Row> quantiles(Communicator& world, std::vector<Row> local, std::size_t parts) {
  return world.allgather(local_quantiles(world, sample_sort(world, std::move(local), std::identity()), parts));
}

// Gives every rank the `count` smallest rows, ascending.
template <class Row>
std::vector<Row> smallest(Communicator& world, std::vector<Row> local, std::size_t count) {
  const auto keep_smallest = [&](std::vector<Row> rows) {
    const std::size_t kept = std::min(count, rows.size());
    std::partial_sort(rows.data(), rows.data() + kept, rows.data() + rows.size());
    rows.resize(kept);
    return rows;
  };
  local = keep_smallest(world.gather(keep_smallest(std::move(local))));
  world.broadcast(local);
  return local;
}

// A row of a table that is searched by a hash or a number.
template <class Value>
struct Keyed {
  std::uint64_t key = 0;
  Value value{};

  auto operator<=>(const Keyed&) const = default;  // NOLINT(modernize-use-nullptr)
  static auto fields(auto& self) { return std::tie(self.key, self.value); }
};

// Sends all rows with the same key to one rank, and returns this rank's rows sorted.
template <class Value>
std::vector<Keyed<Value>> group_by_key(Communicator& world, std::vector<Keyed<Value>> local) {
  local = world.alltoall(std::move(local), [&](const Keyed<Value>& row) { return row.key % world.size(); });
  std::sort(local.begin(), local.end());
  return local;
}

// The smallest value of each key, on the rank that holds the key.
template <class Value>
std::vector<Value> first_of_each_key(Communicator& world, std::vector<Keyed<Value>> local) {
  local = group_by_key(world, std::move(local));
  std::vector<Value> values;
  for (std::size_t i = 0; i < local.size(); ++i) {
    if (i == 0 || local[i].key != local[i - 1].key) values.push_back(local[i].value);
  }
  return values;
}

// Takes the smallest value of each key, and gives every rank the `count` smallest of these values, ascending.
template <class Value>
std::vector<Value> smallest_of_distinct_keys(Communicator& world, std::vector<Keyed<Value>> local, std::size_t count) {
  return smallest(world, first_of_each_key(world, std::move(local)), count);
}

// For each of this rank's `keys`, the smallest value that any rank's `table` has under that key, if there is one.
template <class Value>
std::vector<std::optional<Value>> look_up(Communicator& world, std::vector<Keyed<Value>> table,
                                          const std::vector<std::uint64_t>& keys) {
  std::vector<std::optional<Value>> values(keys.size());
  if (!world.allreduce_or(!table.empty()) || !world.allreduce_or(!keys.empty())) return values;
  table = group_by_key(world, std::move(table));
  using Query = Keyed<std::pair<bool, Value>>;  // whether the key was found, and its value
  std::vector<Query> queries;
  queries.reserve(keys.size());
  for (const std::uint64_t key : keys) queries.push_back({key});
  const auto holder = [&](const Query& query) { return query.key % world.size(); };
  world.alltoall_and_back(queries, holder, [&](std::vector<Query>& arrived) {
    for (auto& [key, answer] : arrived) {
      const auto found = std::ranges::lower_bound(table, key, {}, &Keyed<Value>::key);
      if (found != table.end() && found->key == key) answer = {true, found->value};
    }
  });
  for (std::size_t k = 0; k < keys.size(); ++k) {
    if (auto& [found, value] = queries[k].value; found) values[k] = std::move(value);
  }
  return values;
}

// Gives every rank the sum of each name's counts over all ranks.
template <class Name>
std::map<Name, std::size_t> sum_counts(Communicator& world, const std::map<Name, std::size_t>& local) {
  using Counts = std::vector<std::pair<Name, std::size_t>>;
  const auto holder = [&](const auto& row) {
    return std::hash<std::string_view>()(as_chars(pack(row.first))) % world.size();
  };
  std::map<Name, std::size_t> sums;
  for (const auto& [name, count] : world.alltoall(Counts(local.begin(), local.end()), holder)) sums[name] += count;
  for (const auto& [name, count] : world.allgather(Counts(sums.begin(), sums.end()))) sums[name] = count;
  return sums;
}

// Gives every rank the names that any rank has.
template <class Name>
std::set<Name> set_union(Communicator& world, std::set<Name> names) {
  std::map<Name, std::size_t> counts;
  for (const Name& name : names) counts.emplace_hint(counts.end(), name, 1);
  for (const auto& [name, count] : sum_counts(world, counts)) names.insert(name);
  return names;
}

}  // namespace imk::mpi
