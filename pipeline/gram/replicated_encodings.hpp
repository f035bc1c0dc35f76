#pragma once

#include <memory>

#include "mpi/world/shared_array.hpp"
#include "pipeline/model/encoder.hpp"
#include "pipeline/shards/workspace.hpp"

namespace imk {

// The encodings of some images, replicated in each node's shared memory. Each node computes a part of them.
class ReplicatedEncodings {
 public:
  // Collective. Only the encodings of `features` are made.
  ReplicatedEncodings(const Workspace& workspace, const Encoder& encoder, Images images, const Indices& features);

  // By position in `images`.
  [[nodiscard]] const Encoded& views() const { return views_; }

 private:
  std::unique_ptr<mpi::SharedArray<float>> memory_;
  Encoded views_;
};

}  // namespace imk
