#include "mpi/communicator/communicator.hpp"

namespace imk::mpi {

std::size_t Communicator::allreduce_sum(std::size_t local) {
  auto total = static_cast<std::int64_t>(local);
  allreduce_sums({&total, 1});
  return static_cast<std::size_t>(total);
}

double Communicator::allreduce_max(double local) {
  allreduce_maxima({&local, 1});
  return local;
}

std::size_t Communicator::exscan_sum(std::size_t local) {
  const std::vector<std::size_t> all = allgather(std::vector{local});
  return std::accumulate(all.data(), all.data() + rank_, std::size_t{0});
}

void Communicator::serial_loop(const std::string& /*title*/, std::size_t count, const Work& work) {
  for (std::size_t row = 0; row < count; ++row) work(row);
}

Communicator& self() {
  static Communicator alone;
  return alone;
}

}  // namespace imk::mpi
