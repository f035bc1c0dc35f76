#pragma once

#include <mutex>

#include "mpi/communicator/communicator.hpp"

namespace imk::mpi {

// An all-to-all of typed messages. Any thread posts messages as it computes them, and the ranks then receive together.
template <class Message>
class Exchange {
 public:
  explicit Exchange(Communicator& communicator) : communicator_(communicator), outgoing_(communicator.size()) {}

  void post(std::size_t rank, const Message& message) {
    const std::lock_guard lock(mutex_);
    pack_onto(outgoing_[rank], message);
  }

  // Collective. Calls `visit` with each message that was posted to this rank, in the order of the senders' ranks.
  template <class Visit>
  void receive(const Visit& visit) {
    Message message;
    const std::vector<Bytes> incoming =
        communicator_.alltoall_bytes(std::exchange(outgoing_, std::vector<Bytes>(communicator_.size())));
    for (const Bytes& packed : incoming) {
      for (std::span<const std::byte> rest = packed; !rest.empty();) {
        unpack_next(rest, message);
        visit(message);
      }
    }
  }

 private:
  Communicator& communicator_;
  std::mutex mutex_;
  std::vector<Bytes> outgoing_;  // for each rank
};

}  // namespace imk::mpi
