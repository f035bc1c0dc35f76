#include "io/text/examples.hpp"

#include "io/text/text.hpp"

namespace imk::io {

void Examples::add(std::size_t position, std::string text) {
  ++count_;
  show(position, std::move(text));
}

void Examples::show(std::size_t position, std::string text) {
  mpi::Keyed<std::string> example{position, std::move(text)};
  first_.insert(std::ranges::upper_bound(first_, example), std::move(example));
  if (first_.size() > kKept) first_.pop_back();
}

void Examples::allgather(mpi::Communicator& world) {
  count_ = world.allreduce_sum(count_);
  if (count_ > 0) first_ = mpi::smallest(world, std::move(first_), kKept);
}

std::string Examples::text(std::size_t most) const {
  std::vector<std::string> texts;
  for (const auto& example : std::span(first_).first(std::min(most, first_.size()))) texts.push_back(example.value);
  return some_of(texts, most, count_ - texts.size());
}

}  // namespace imk::io
