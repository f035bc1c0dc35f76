#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>
#include <utility>

#include "mpi/communicator/partition.hpp"
#include "mpi/communicator/serialization.hpp"

namespace imk::mpi {

// Typed collectives, under MPI's names. A plain Communicator is one process that has not started MPI, and a World
// carries the same calls between the ranks of a job. Every method that is not const is collective.
class Communicator {
 public:
  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool is_root() const { return rank_ == 0; }

  // A table of `rows` rows is distributed in even blocks, in rank order. These give this rank's block, and the rank
  // whose block holds a row.
  [[nodiscard]] Block block(std::size_t rows) const { return even_block(rows, rank_, size_); }
  [[nodiscard]] std::size_t owner(std::size_t row, std::size_t rows) const { return ((row + 1) * size_ - 1) / rows; }

  virtual void barrier() {}
  // These two reduce element by element, in place.
  virtual void allreduce_sums(std::span<std::int64_t> /*values*/) {}
  virtual void allreduce_maxima(std::span<double> /*values*/) {}
  std::size_t allreduce_sum(std::size_t local);
  double allreduce_max(double local);
  bool allreduce_or(bool local) { return allreduce_sum(local ? 1 : 0) > 0; }
  // The sum over the ranks before this one.
  std::size_t exscan_sum(std::size_t local);

  // Gives every rank the root's values.
  template <class... Values>
  void broadcast(Values&... values) {
    if (size_ == 1) return;
    Bytes packed;
    if (is_root()) (pack_onto(packed, values), ...);
    broadcast(packed);
    std::span<const std::byte> rest = packed;
    if (!is_root()) (unpack_next(rest, values), ...);
  }
  template <PlainData T>
  void broadcast(std::vector<T>& values) {
    std::uint64_t count = values.size();
    broadcast_bytes(std::as_writable_bytes(std::span(&count, 1)));
    values.resize(count);
    broadcast_bytes(std::as_writable_bytes(std::span(values)));
  }
  // Calls `compute` on the root alone, and gives every rank the result.
  template <class Compute>
  auto broadcast_result(const Compute& compute) {
    auto result = is_root() ? compute() : decltype(compute())();
    broadcast(result);
    return result;
  }

  // Gives every rank the rows of all ranks, in rank order.
  template <class Row>
  std::vector<Row> allgather(std::vector<Row> local) {
    if (size_ == 1) return local;
    if constexpr (PlainData<Row>) {
      std::vector<Row> all;
      allgather_bytes(std::as_bytes(std::span(local)), resizer(all));
      return all;
    } else {
      return unpack_all<Row>(allgather(pack_all(local)));
    }
  }
  // Gives the root the rows of all ranks, in rank order.
  template <class Row>
  std::vector<Row> gather(std::vector<Row> local) {
    return alltoall(std::move(local), to_root<Row>);
  }
  // Sends each row to the rank `destination(row)`. Returns the rows that arrived, in the order of their senders.
  template <class Row, class Destination>
  std::vector<Row> alltoall(std::vector<Row> local, const Destination& destination) {
    if (size_ == 1) return local;
    const std::vector<std::size_t> destinations = destinations_of(local, destination);
    std::vector<std::size_t> counts;
    return send_rows(std::move(local), destinations, counts);
  }
  // Like alltoall, but `edit` may change the rows that arrived, and each row then returns to its place in `local`.
  template <class Row, class Destination, class Edit>
  void alltoall_and_back(std::vector<Row>& local, const Destination& destination, const Edit& edit) {
    if (size_ == 1) return edit(local);
    const std::vector<std::size_t> destinations = destinations_of(local, destination);
    std::vector<std::size_t> counts, senders;
    std::vector<Row> arrived = send_rows(std::move(local), destinations, counts);
    edit(arrived);
    for (std::size_t rank = 0; rank < size_; ++rank) senders.insert(senders.end(), counts[rank], rank);
    std::vector<Row> returned = send_rows(std::move(arrived), senders, counts);
    std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), std::size_t{0});
    local.clear();
    local.reserve(returned.size());
    for (const std::size_t rank : destinations) local.push_back(std::move(returned[counts[rank]++]));
  }
  // Takes one message for each rank, and returns one from each rank.
  virtual std::vector<Bytes> alltoall_bytes(std::vector<Bytes> outgoing) { return outgoing; }

  template <class Row>
  static std::size_t to_root(const Row& /*row*/) {
    return 0;
  }

  // Collective. Calls `work` for each of this rank's `count` rows. A Job replaces the serial default with a loop that
  // uses the rank's threads, and shows its progress under `title`.
  using Work = std::function<void(std::size_t row)>;
  std::function<void(const std::string& title, std::size_t count, const Work& work)> for_each = serial_loop;
  static void serial_loop(const std::string& title, std::size_t count, const Work& work);

 protected:
  // Resizes a result to the given number of bytes, and returns those bytes for writing.
  using Resizer = std::function<std::span<std::byte>(std::size_t)>;

  template <class T>
  static Resizer resizer(std::vector<T>& values) {
    return [&values](std::size_t bytes) {
      values.resize(bytes / sizeof(T));
      return std::as_writable_bytes(std::span(values));
    };
  }

  std::size_t rank_ = 0, size_ = 1;

 private:
  virtual void broadcast_bytes(std::span<std::byte> /*bytes*/) {}
  virtual void allgather_bytes(std::span<const std::byte> /*local*/, const Resizer& /*resize*/) {}

  template <class Row, class Destination>
  static std::vector<std::size_t> destinations_of(const std::vector<Row>& rows, const Destination& destination) {
    std::vector<std::size_t> ranks(rows.size());
    std::ranges::transform(rows, ranks.begin(), destination);
    return ranks;
  }

  // `counts` becomes the number of rows from each rank. Rows that stay on this rank are never packed.
  template <class Row>
  std::vector<Row> send_rows(std::vector<Row>&& rows, const std::vector<std::size_t>& destinations,
                             std::vector<std::size_t>& counts) {
    std::vector<Bytes> messages(size_);
    std::size_t kept = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (destinations[row] != rank_) {
        pack_onto(messages[destinations[row]], rows[row]);
      } else {
        if (kept < row) rows[kept] = std::move(rows[row]);
        ++kept;
      }
    }
    rows.resize(kept);
    if (kept < rows.capacity() / 2) rows.shrink_to_fit();
    messages = alltoall_bytes(std::move(messages));
    counts.assign(size_, kept);
    std::size_t from_lower_ranks = 0;
    for (std::size_t rank = 0; rank < size_; ++rank) {
      if (rank == rank_) continue;
      const std::size_t first = rows.size();
      unpack_onto(rows, std::exchange(messages[rank], {}));
      counts[rank] = rows.size() - first;
      if (rank < rank_) from_lower_ranks += counts[rank];
    }
    std::rotate(rows.data(), rows.data() + kept, rows.data() + kept + from_lower_ranks);
    return std::move(rows);
  }
};

// The communicator of this process alone, like MPI_COMM_SELF.
Communicator& self();

}  // namespace imk::mpi
