#pragma once

#include <memory>

#include "mpi/shared_array.hpp"
#include "pipeline/stages/data/workspace.hpp"
#include "pipeline/stages/fitting/machines.hpp"
#include "pipeline/stages/runtime/journal.hpp"

namespace imk {

// Kernel values of one fit and one center set, between any images of the dataset. Solvers see nothing else. Whatever
// it computes goes through the fit's journal. All methods are collective.
class BlockSource {
 public:
  BlockSource(const Workspace& workspace, Encoder encoder, io::Key key, Journal& journal);

  [[nodiscard]] Job& job() const { return workspace_.job; }
  [[nodiscard]] Journal& journal() const { return journal_; }
  [[nodiscard]] const Encoder& encoder() const { return encoder_; }
  // Names the kernel values of `images`.
  [[nodiscard]] io::Key key(const Indices& images, const KernelTerms& terms) const;

  // The images' items, held once a node. Valid until a call for images outside these.
  Encoded gather(const Indices& images);

  // Streams `images` from their shards in batches, each to one thread of one rank. There `compute` makes a row for each
  // image, and `take` receives the rows with their positions in `images`. `key` names what `compute` does.
  void stream(const Indices& images, const io::Key& key, const std::function<Matrix(const Encoded&)>& compute,
              const std::function<void(const Indices&, const Matrix&)>& take,
              const std::function<void()>& between_waves = nullptr);

  // Images x the machines' classes, on every rank. The images meet the support vectors only.
  Matrix decide(const Indices& images, const Indices& train, const KernelTerms& terms, const Machines& machines);

 private:
  const Workspace& workspace_;
  Encoder encoder_;
  io::Key key_;
  Journal& journal_;

  std::unique_ptr<mpi::SharedArray<float>> memory_;
  Encoded held_;
  std::unordered_map<std::size_t, std::size_t> held_positions_;
};

}  // namespace imk
