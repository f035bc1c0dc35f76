#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "io/bytes.hpp"

namespace imk::io {

// The processes that share a table, of which each owns some rows. The methods are collective. This class itself is a
// process that works alone, and a job puts its ranks and threads behind the virtual methods.
class Ranks {
 public:
  Ranks() = default;
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  virtual ~Ranks() = default;

  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool is_first() const { return rank_ == 0; }

  // Rows that are spread evenly lie in rank order. These two are not collective.
  [[nodiscard]] std::size_t first_row(std::size_t rows) const { return rows * rank_ / size_; }
  [[nodiscard]] std::size_t end_row(std::size_t rows) const { return rows * (rank_ + 1) / size_; }
  [[nodiscard]] std::size_t owner(std::size_t row, std::size_t rows) const { return ((row + 1) * size_ - 1) / rows; }

  // Calls `work` for each of this rank's own `count` rows, on any of its threads.
  virtual void for_each(const std::string& title, std::size_t count, const std::function<void(std::size_t)>& work);
  // Takes a message for each rank, and gives one from each.
  [[nodiscard]] virtual std::vector<Bytes> exchange(std::vector<Bytes> outgoing) const { return outgoing; }

  [[nodiscard]] std::size_t sum(std::size_t own) const { return add_up(own); }
  [[nodiscard]] bool any(bool own) const { return sum(own ? 1 : 0) > 0; }
  // The sum over the ranks before this one.
  [[nodiscard]] std::size_t before(std::size_t own) const;
  void wait_for_all() const { std::ignore = sum(0); }

  // Gives every rank the first rank's values.
  template <class... Values>
  void share(Values&... values) const {
    if (size_ == 1) return;
    Bytes packed;
    if (is_first()) (append(packed, values), ...);
    broadcast(packed);
    std::span<const std::byte> rest = packed;
    if (!is_first()) (take(rest, values), ...);
  }

  // What `compute` gives on the first rank.
  template <class Compute>
  [[nodiscard]] auto ask_first(const Compute& compute) const {
    auto answer = is_first() ? compute() : decltype(compute())();
    share(answer);
    return answer;
  }

  // Gives every rank the rows of all ranks, in rank order.
  template <class Row>
  [[nodiscard]] std::vector<Row> pool(std::vector<Row> own) const {
    return size_ == 1 ? std::move(own) : unpack_all<Row>(all_gather(pack_all(own)));
  }

  // The same for the first rank alone.
  template <class Row>
  [[nodiscard]] std::vector<Row> collect(std::vector<Row> own) const {
    return deliver(std::move(own), to_first<Row>);
  }

  // Sends each row to `rank_of(row)`. Returns those that came here, in rank order.
  template <class Row, class RankOf>
  [[nodiscard]] std::vector<Row> deliver(std::vector<Row> own, const RankOf& rank_of) const {
    std::vector<std::size_t> counts;
    return size_ == 1 ? std::move(own) : send(std::move(own), ranks_of(own, rank_of), counts);
  }

  // The same, but `work` sees the rows that came here, and then they go back to their places, as it left them.
  template <class Row, class RankOf, class Work>
  void lend(std::vector<Row>& own, const RankOf& rank_of, const Work& work) const {
    if (size_ == 1) return work(own);
    const std::vector<std::size_t> borrowers = ranks_of(own, rank_of);
    std::vector<std::size_t> counts, lenders;
    std::vector<Row> borrowed = send(std::move(own), borrowers, counts);
    work(borrowed);
    for (std::size_t rank = 0; rank < size_; ++rank) lenders.insert(lenders.end(), counts[rank], rank);
    std::vector<Row> returned = send(std::move(borrowed), lenders, counts);
    std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), std::size_t{0});
    own.clear();
    own.reserve(returned.size());
    for (const std::size_t borrower : borrowers) own.push_back(std::move(returned[counts[borrower]++]));
  }

  template <class Row>
  static std::size_t to_first(const Row& /*row*/) {
    return 0;
  }

 protected:
  Ranks(std::size_t rank, std::size_t size) : rank_(rank), size_(size) {}

 private:
  [[nodiscard]] virtual std::size_t add_up(std::size_t own) const { return own; }
  virtual void broadcast(Bytes& /*bytes*/) const {}
  [[nodiscard]] virtual Bytes all_gather(const Bytes& own) const { return own; }

  template <class Row, class RankOf>
  static std::vector<std::size_t> ranks_of(const std::vector<Row>& rows, const RankOf& rank_of) {
    std::vector<std::size_t> ranks;
    ranks.reserve(rows.size());
    for (const Row& row : rows) ranks.push_back(rank_of(row));
    return ranks;
  }

  // `counts` becomes the number of rows from each rank. Those that stay here are never packed, and keep their memory.
  template <class Row>
  std::vector<Row> send(std::vector<Row>&& rows, const std::vector<std::size_t>& to,
                        std::vector<std::size_t>& counts) const {
    std::vector<Bytes> messages(size_);
    std::size_t kept = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (to[row] != rank_) {
        append(messages[to[row]], rows[row]);
      } else if (kept++ < row) {
        rows[kept - 1] = std::move(rows[row]);
      }
    }
    rows.resize(kept);
    if (kept < rows.capacity() / 2) rows.shrink_to_fit();
    messages = exchange(std::move(messages));

    counts.assign(size_, kept);
    std::size_t earlier = 0;  // rows from the ranks before this one
    for (std::size_t rank = 0; rank < size_; ++rank) {
      if (rank == rank_) continue;
      const std::size_t first = rows.size();
      unpack_onto(rows, std::exchange(messages[rank], {}));
      counts[rank] = rows.size() - first;
      if (rank < rank_) earlier += counts[rank];
    }
    std::rotate(rows.data(), rows.data() + kept, rows.data() + kept + earlier);
    return std::move(rows);
  }

  std::size_t rank_ = 0, size_ = 1;
};

}  // namespace imk::io
