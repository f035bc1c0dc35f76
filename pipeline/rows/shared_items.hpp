#pragma once

#include <memory>

#include "mpi/shared_array.hpp"
#include "pipeline/model/encoder.hpp"
#include "pipeline/rows/workspace.hpp"

namespace imk {

// The items of some images, in memory that the ranks of a node share. Each node selects a part of the images.
class SharedItems {
 public:
  // Collective. Only the items of `features` are made.
  SharedItems(const Workspace& workspace, const Encoder& encoder, Images images, const Indices& features);

  // By position in `images`.
  [[nodiscard]] const Encoded& views() const { return views_; }

 private:
  std::unique_ptr<mpi::SharedArray<float>> memory_;
  Encoded views_;
};

}  // namespace imk
