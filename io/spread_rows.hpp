// Sorting, joining and counting rows that are spread over ranks. All functions are collective, and no result depends on
// how the rows were spread.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "io/hash.hpp"
#include "io/ranks.hpp"

namespace imk::io {

// The rows in the order of their keys, about equally many on each rank. Those of one key stay in order, on one rank.
template <class Row, class KeyOf>
std::vector<Row> sorted(const Ranks& ranks, std::vector<Row> own, const KeyOf& key_of) {
  constexpr std::size_t kLeastSamples = 4096, kSamplesPerRank = 32;
  using SortKey = std::remove_cvref_t<std::invoke_result_t<KeyOf, const Row&>>;
  const std::size_t step = 1 + ranks.sum(own.size()) / std::max(kLeastSamples, kSamplesPerRank * ranks.size());
  std::vector<SortKey> samples, borders;
  for (std::size_t row = 0; row < own.size(); row += step) samples.push_back(std::invoke(key_of, own[row]));
  samples = ranks.collect(std::move(samples));
  std::sort(samples.begin(), samples.end());
  for (std::size_t rank = 1; rank < ranks.size() && !samples.empty(); ++rank) {
    borders.push_back(samples[samples.size() * rank / ranks.size()]);
  }
  ranks.share(borders);
  own = ranks.deliver(std::move(own), [&](const Row& row) {
    return static_cast<std::size_t>(std::ranges::upper_bound(borders, std::invoke(key_of, row)) - borders.begin());
  });
  if (!std::ranges::is_sorted(own, {}, key_of)) std::ranges::stable_sort(own, {}, key_of);
  return own;
}

// This rank's own among the rows at the ends of `parts` equal parts, but for the last. A row may come several times.
template <class Row>
std::vector<Row> own_quantiles(const Ranks& ranks, const std::vector<Row>& own, std::size_t parts) {
  const std::size_t first = ranks.before(own.size()), total = ranks.sum(own.size());
  std::vector<Row> chosen;
  for (std::size_t part = 1; part < parts; ++part) {
    const std::size_t row = part * total / parts;
    if (row >= first && row < first + own.size()) chosen.push_back(own[row - first]);
  }
  return chosen;
}

// For every rank: the least `count` rows, ascending.
template <class Row>
std::vector<Row> least(const Ranks& ranks, std::vector<Row> own, std::size_t count) {
  const auto keep_least = [&](std::vector<Row> rows) {
    const std::size_t kept = std::min(count, rows.size());
    std::partial_sort(rows.data(), rows.data() + kept, rows.data() + rows.size());
    rows.resize(kept);
    return rows;
  };
  own = keep_least(ranks.collect(keep_least(std::move(own))));
  ranks.share(own);
  return own;
}

// Rows of a table that is searched by hashes.
template <class Value>
struct Keyed {
  std::uint64_t key = 0;
  Value value{};

  auto operator<=>(const Keyed&) const = default;  // NOLINT(modernize-use-nullptr)
  static auto fields(auto& self) { return std::tie(self.key, self.value); }
};

// For every rank: the least `count` values, ascending, of which each is the least of its key.
template <class Value>
std::vector<Value> least_of_different_keys(const Ranks& ranks, std::vector<Keyed<Value>> own, std::size_t count) {
  own = ranks.deliver(std::move(own), [&](const auto& row) { return row.key % ranks.size(); });
  std::sort(own.begin(), own.end());
  std::vector<Value> values;
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (i == 0 || own[i].key != own[i - 1].key) values.push_back(own[i].value);
  }
  return least(ranks, std::move(values), count);
}

// For each of this rank's `keys`, the least value that any rank's `table` has for it, if one has.
template <class Value>
std::vector<std::optional<Value>> look_up(const Ranks& ranks, std::vector<Keyed<Value>> table,
                                          const std::vector<std::uint64_t>& keys) {
  std::vector<std::optional<Value>> values(keys.size());
  if (!ranks.any(!table.empty()) || !ranks.any(!keys.empty())) return values;
  const auto keeper = [&](const auto& row) { return row.key % ranks.size(); };
  table = ranks.deliver(std::move(table), keeper);
  std::sort(table.begin(), table.end());

  std::vector<Keyed<std::pair<bool, Value>>> questions;
  questions.reserve(keys.size());
  for (const std::uint64_t key : keys) questions.push_back({key});
  ranks.lend(questions, keeper, [&](auto& asked) {
    for (auto& [key, answer] : asked) {
      const auto found = std::ranges::lower_bound(table, key, {}, &Keyed<Value>::key);
      if (found != table.end() && found->key == key) answer = {true, found->value};
    }
  });
  for (std::size_t k = 0; k < keys.size(); ++k) {
    if (auto& [found, value] = questions[k].value; found) values[k] = std::move(value);
  }
  return values;
}

// For every rank: the sums of all ranks' counts.
template <class Name>
std::map<Name, std::size_t> added_up(const Ranks& ranks, const std::map<Name, std::size_t>& own) {
  using Counts = std::vector<std::pair<Name, std::size_t>>;
  const auto keeper = [&](const auto& row) { return hash_bytes(pack(row.first)) % ranks.size(); };
  std::map<Name, std::size_t> sums;
  for (const auto& [name, count] : ranks.deliver(Counts(own.begin(), own.end()), keeper)) sums[name] += count;
  for (const auto& [name, count] : ranks.pool(Counts(sums.begin(), sums.end()))) sums[name] = count;
  return sums;
}

// For every rank: the names that any has.
template <class Name>
std::set<Name> united(const Ranks& ranks, std::set<Name> own) {
  std::map<Name, std::size_t> counts;
  for (const Name& name : own) counts.emplace_hint(counts.end(), name, 1);
  for (const auto& counted : added_up(ranks, counts)) own.insert(counted.first);
  return own;
}

// The cases of something that a message tells of: their number, and the first few.
class Examples {
 public:
  static constexpr std::size_t kKept = 5;

  // With a count, those that are kept are given by `show`.
  explicit Examples(std::size_t count = 0) : count_(count) {}
  void show(std::size_t place, std::string text);
  // `place` orders them, and then their texts do.
  void add(std::size_t place, std::string text);
  // Joins those of all ranks, on every rank.
  void pool(const Ranks& ranks);

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] const std::string& first() const { return first_.at(0).value; }
  // "a, b, c and 7 more".
  [[nodiscard]] std::string text(std::size_t most = kKept) const;

 private:
  std::size_t count_;
  std::vector<Keyed<std::string>> first_;
};

}  // namespace imk::io
