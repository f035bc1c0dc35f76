#include "io/ranks.hpp"

namespace imk::io {

void Ranks::for_each(const std::string& /*title*/, std::size_t count, const std::function<void(std::size_t)>& work) {
  for (std::size_t row = 0; row < count; ++row) work(row);
}

std::size_t Ranks::before(std::size_t own) const {
  const std::vector<std::size_t> all = pool(std::vector{own});
  return std::accumulate(all.data(), all.data() + rank_, std::size_t{0});
}

}  // namespace imk::io
