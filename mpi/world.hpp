#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace imk::mpi {

// Thrown on the healthy ranks once another rank has called World::settle with a failure.
struct PeerFailure : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "another rank failed"; }
};

struct Handles;

// All ranks of the job. Every collective opens with a roll call that a failed rank answers too, so a failure anywhere
// becomes a PeerFailure everywhere else, never a hang. Only the main thread may call these methods.
class World {
 public:
  // Starts MPI, runs `body`, ends MPI, and returns what `body` returned.
  static int run(const std::function<int(World&)>& body);

  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool is_root() const { return rank_ == 0; }
  [[nodiscard]] std::size_t nodes() const { return node_ranks_.size(); }
  // This rank's node. The first rank is the first of node 0.
  [[nodiscard]] std::size_t node() const { return node_; }
  [[nodiscard]] const std::vector<std::size_t>& ranks_of(std::size_t node) const { return node_ranks_[node]; }
  [[nodiscard]] std::size_t node_of(std::size_t rank) const { return node_of_[rank]; }
  [[nodiscard]] std::size_t node_rank() const { return node_rank_; }
  [[nodiscard]] std::size_t node_size() const { return ranks_of(node_).size(); }
  // The cores of this rank's affinity mask, divided among the ranks of the node that share them.
  [[nodiscard]] int cores() const { return cores_; }
  // Whether another rank may run on one of them too.
  [[nodiscard]] bool shares_cores() const { return shares_cores_; }
  // Time spent in collectives so far, waiting for other ranks included.
  [[nodiscard]] double communication_seconds() const { return communication_seconds_; }
  // Longer messages are split. MPI counts are `int`, which sets the default.
  void limit_messages(std::size_t elements) { message_limit_ = elements; }

  // After any of these, the ranks of a node see what the others have written to shared memory before it.
  void barrier();
  void sum(std::span<std::int64_t> values);
  void max(std::span<double> values);
  // True on every rank if `flag` is true on one.
  bool any(bool flag);

  template <class T>
  void broadcast(std::vector<T>& values) {
    std::uint64_t count = values.size();
    broadcast_bytes(std::as_writable_bytes(std::span(&count, 1)));
    values.resize(count);
    broadcast_bytes(std::as_writable_bytes(std::span(values)));
  }

  // Every rank's values, in rank order.
  template <class T>
  std::vector<T> all_gather(const std::vector<T>& mine) {
    std::vector<T> all;
    all_gather_bytes(std::as_bytes(std::span(mine)), resizer(all));
    return all;
  }

  // Sends outgoing[r] to rank r; returns what the ranks sent here, in rank order.
  template <class T>
  std::vector<T> exchange(const std::vector<std::vector<T>>& outgoing) {
    Messages messages;
    messages.reserve(outgoing.size());
    for (const auto& message : outgoing) messages.push_back(std::as_bytes(std::span(message)));
    std::vector<T> incoming;
    exchange_bytes(messages, resizer(incoming));
    return incoming;
  }

  // The same, with each rank's message apart.
  std::vector<std::vector<std::byte>> exchange_apart(const std::vector<std::span<const std::byte>>& messages);

  // Sends `mine` to each of `receivers`; returns what the ranks sent here, in rank order.
  template <class T>
  std::vector<T> send(const std::vector<T>& mine, const std::vector<std::size_t>& receivers) {
    Messages messages(size_);
    for (const std::size_t to : receivers) messages[to] = std::as_bytes(std::span(mine));
    std::vector<T> incoming;
    exchange_bytes(messages, resizer(incoming));
    return incoming;
  }

  // For long local work: answers the roll call without waiting, so that a failure elsewhere ends the work early.
  // Returns the sum of `progress` over the ranks whenever a roll call has completed.
  std::optional<std::int64_t> poll(std::int64_t progress);
  // For any thread: whether that roll call found ranks that had finished theirs.
  [[nodiscard]] bool others_wait() const { return others_wait_; }
  // Ends such work: waits for the other ranks, and reports their summed progress meanwhile.
  void wait_for_all(std::int64_t progress, const std::function<void(std::int64_t)>& report);

  struct Verdict {
    int status = 0;
    bool mine = false;  // this rank's status is the one that counts, so it prints the message
  };
  // The last collective of a job. `status` is this rank's own failure, or 0; the lowest nonzero status wins.
  Verdict settle(int status);

 private:
  friend class SharedBytes;
  friend class NodeMail;
  using Messages = std::vector<std::span<const std::byte>>;  // one for each rank
  using Resizer = std::function<std::span<std::byte>(std::size_t)>;

  World();
  template <class T>
  static Resizer resizer(std::vector<T>& values) {
    return [&values](std::size_t bytes) {
      values.resize(bytes / sizeof(T));
      return std::as_writable_bytes(std::span(values));
    };
  }
  void collective(const std::function<void()>& body);
  // These two follow a roll call with no work between that could fail. In the second, the first rank of each node runs
  // `body`, and the others then see what it has written to shared memory.
  void without_roll_call(const std::function<void()>& body);
  void among_first_ranks(const std::function<void()>& body);
  // Adds up `terms` on the way.
  void call_roll(std::int64_t progress, const std::function<void(std::int64_t)>& report, std::span<std::int64_t> terms);
  void post_roll_call(bool failed, bool busy, std::int64_t progress, std::span<const std::int64_t> terms = {});
  void accept_roll_call();
  void broadcast_bytes(std::span<std::byte> bytes);
  void all_gather_bytes(std::span<const std::byte> mine, const Resizer& resize);
  void exchange_bytes(const Messages& outgoing, const Resizer& resize);
  void transfer(const Messages& outgoing, const std::vector<std::span<std::byte>>& incoming);

  std::unique_ptr<Handles> handles_;
  std::size_t rank_ = 0, size_ = 1, node_ = 0, node_rank_ = 0;
  std::vector<std::size_t> node_of_;
  std::vector<std::vector<std::size_t>> node_ranks_;
  int cores_ = 1;
  bool shares_cores_ = false;
  std::size_t message_limit_ = std::numeric_limits<int>::max();
  double communication_seconds_ = 0;
  double last_roll_call_ = 0;
  bool failure_known_ = false;
  std::atomic<bool> others_wait_ = false;
};

// Seconds on MPI's clock, which is the simulated one under a simulator.
double now();
// Whether this is a build for SimGrid's SMPI. Its nonblocking reduction sends a message between every pair of ranks, so
// there a roll call blocks, and is not answered in the middle of local work.
bool is_simulated();
// The MPI library's name and version.
std::string library_version();

}  // namespace imk::mpi
