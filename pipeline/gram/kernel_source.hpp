#pragma once

#include <memory>

#include "pipeline/gram/partitioned_encodings.hpp"
#include "pipeline/gram/replicated_encodings.hpp"
#include "pipeline/gram/tiled_gram.hpp"
#include "pipeline/model/svm_set.hpp"
#include "pipeline/runtime/distributed_matrix.hpp"
#include "pipeline/runtime/journal.hpp"

namespace imk {

// Kernel values of one fit and one center set, between any images of the dataset. Whatever it computes goes through the
// fit's journal. All methods are collective.
class KernelSource {
 public:
  KernelSource(const Workspace& workspace, Encoder encoder, io::Key key, Journal& journal);

  [[nodiscard]] const Workspace& workspace() const { return workspace_; }
  [[nodiscard]] Job& job() const { return workspace_.job; }
  [[nodiscard]] Journal& journal() const { return journal_; }
  [[nodiscard]] const Encoder& encoder() const { return encoder_; }
  // Names the kernel values of `images`.
  [[nodiscard]] io::Key key(Images images, const KernelTerms& terms) const;

  // The images' encodings of these feature types, held once a node. Valid until a call for any outside these.
  Encoded gather(Images images, const Indices& features);

  // Exactly these images' encodings, each on one rank. Valid until a call for others, or `drop_all`.
  PartitionedEncodings& spread(Images images, const Indices& features);
  // Shows every rank the images' encodings, some at a time: all at once if they are gathered, and else from where they
  // are spread, in whole runs of support vectors.
  void in_pieces(Images images, const Indices& features, const std::function<void(Range, const Encoded&)>& visit);
  // The same for support images, range by range, with the encodings of that range's terms.
  void in_pieces(Images support, const std::vector<SupportRange>& ranges,
                 const std::function<void(const SupportRange&, const Encoded&)>& visit);

  // The images' Gram matrices. They are kept, for anyone who asks the same, until another call or `drop_gram`.
  TiledGram& gram(Images images, const KernelTerms& terms);
  void drop_gram() { gram_.reset(); }
  void drop_all();

 private:
  [[nodiscard]] bool has_gathered(Images images, const Indices& features) const;

  const Workspace& workspace_;
  Encoder encoder_;
  io::Key key_;
  Journal& journal_;

  std::unique_ptr<ReplicatedEncodings> held_;
  Indices held_features_;
  std::unordered_map<std::size_t, std::size_t> held_positions_;  // by image
  std::unique_ptr<PartitionedEncodings> spread_;
  std::unique_ptr<TiledGram> gram_;
  io::Key gram_key_;
};

// The least size of a batch when this many images are streamed. It does not depend on the job, so checkpoints suit any.
std::size_t stream_batch_size(std::size_t images);
// The most images in such a batch, which ends where a shard does.
double largest_stream_batch(const Workload& work);

}  // namespace imk
