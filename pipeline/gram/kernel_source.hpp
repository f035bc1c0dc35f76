#pragma once

#include <memory>

#include "pipeline/gram/partitioned_encodings.hpp"
#include "pipeline/gram/replicated_encodings.hpp"
#include "pipeline/gram/tiled_gram.hpp"
#include "pipeline/model/svm_set.hpp"
#include "pipeline/runtime/distributed_matrix.hpp"
#include "pipeline/runtime/journal.hpp"

namespace imk {

// Encodings and kernel values of one fit and one center set, for any images of the dataset. Kernel values are
// checkpointed in the fit's journal. The methods that are not const are collective.
class KernelSource {
 public:
  KernelSource(const Workspace& workspace, Encoder encoder, io::Key key, Journal& journal);

  [[nodiscard]] const Workspace& workspace() const { return workspace_; }
  [[nodiscard]] Job& job() const { return workspace_.job; }
  [[nodiscard]] Journal& journal() const { return journal_; }
  [[nodiscard]] const Encoder& encoder() const { return encoder_; }
  // The hash under which the kernel values of `images` are stored.
  [[nodiscard]] io::Key key(Images images, const KernelTerms& terms) const;

  // The images' encodings of these feature types, replicated on each node. Valid until a call needs other encodings.
  Encoded gather(Images images, const Indices& features);

  // The encodings of exactly these images, partitioned over the ranks. Valid until a call for others, or `drop_all`.
  PartitionedEncodings& partition(Images images, const Indices& features);
  // Calls `visit` on every rank with the images' encodings: all at once if they are replicated, and otherwise in pieces
  // that are multiples of kSupportRun.
  void in_pieces(Images images, const Indices& features, const std::function<void(Range, const Encoded&)>& visit);
  // The same for support vectors, range by range, with only the feature types of each range's terms.
  void in_pieces(Images support, const std::vector<SupportRange>& ranges,
                 const std::function<void(const SupportRange&, const Encoded&)>& visit);

  // The images' Gram matrices. They are cached until a call with other arguments, `partition` or `drop_gram`.
  TiledGram& gram(Images images, const KernelTerms& terms);
  void drop_gram() { gram_.reset(); }
  void drop_all();

 private:
  [[nodiscard]] bool is_replicated(Images images, const Indices& features) const;

  const Workspace& workspace_;
  Encoder encoder_;
  io::Key key_;
  Journal& journal_;

  std::unique_ptr<ReplicatedEncodings> replicated_;
  Indices replicated_features_;
  std::unordered_map<std::size_t, std::size_t> replicated_positions_;  // by image
  std::unique_ptr<PartitionedEncodings> partitioned_;
  std::unique_ptr<TiledGram> gram_;
  io::Key gram_key_;
};

// The least size of a batch when this many images are streamed. It does not depend on the job, so any job can use the
// checkpoints of another.
std::size_t stream_batch_size(std::size_t images);
// The most images in such a batch, which ends where a shard does.
double largest_stream_batch(const Workload& work);

}  // namespace imk
