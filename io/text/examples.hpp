#pragma once

#include <string>

#include "mpi/communicator/tables.hpp"

namespace imk::io {

// The cases of a problem that a message reports: how many there are, and the text of the first few.
class Examples {
 public:
  static constexpr std::size_t kKept = 5;

  explicit Examples(std::size_t count = 0) : count_(count) {}
  // Counts a case. Cases are ordered by `position`, and then by their texts.
  void add(std::size_t position, std::string text);
  // Adds the text of a case that is already included in the constructor's `count`.
  void show(std::size_t position, std::string text);
  // Collective. Gives every rank the cases of all ranks.
  void allgather(mpi::Communicator& world);

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] const std::string& first() const { return first_.at(0).value; }
  // "a, b, c and 7 more".
  [[nodiscard]] std::string text(std::size_t most = kKept) const;

 private:
  std::size_t count_;
  std::vector<mpi::Keyed<std::string>> first_;
};

}  // namespace imk::io
