#pragma once

#include <memory>

#include "mpi/shared_array.hpp"
#include "pipeline/model/encoder.hpp"
#include "pipeline/stages/data/workspace.hpp"

namespace imk {

// The items of some images, in memory that the ranks of a node share. Each node selects a part of the images.
class SharedItems {
 public:
  enum class Holders { kOwnNode, kEveryNode };

  // Collective. Only the items of `features` are made.
  SharedItems(const Workspace& workspace, const Encoder& encoder, const Indices& images, const Indices& features,
              Holders holders);

  // The positions in `images` that a node selected.
  [[nodiscard]] const Indices& part_of(std::size_t node) const { return parts_[node]; }
  // By position in `images`. Items that this node does not hold are empty.
  [[nodiscard]] const Encoded& views() const { return views_; }

 private:
  std::vector<Indices> parts_;
  std::unique_ptr<mpi::SharedArray<float>> memory_;
  Encoded views_;
};

}  // namespace imk
