#pragma once

#include "pipeline/ingest/corpus.hpp"
#include "pipeline/ingest/reading_list.hpp"

namespace imk {

constexpr double kLargestShardBytes = 32 << 20;  // unless one set is larger

// Bytes of one descriptor in a shard, with its position.
double descriptor_bytes(const FeatureType& type);
// The most bytes that a shard takes for an entry, and for each part of an entry (see io::Entry::parts).
struct ShardLoad {
  explicit ShardLoad(const Describer& describer);
  [[nodiscard]] double of(double entries, double parts) const { return entries * of_entry + parts * of_part; }

  double of_entry = 0, of_part = 0;
};

// A small corpus gets small shards, and a large one about 4,096 files, since clusters ration inodes. No shard exceeds
// kLargestShardBytes, which bounds a thread's memory and the work that a killed job loses.
std::size_t images_per_shard(std::size_t images, double image_bytes);
std::size_t shard_count(std::size_t images, double image_bytes);

// Cuts a list into the chunks that are labelled at a time.
std::vector<Range> chunks_for_labelling(const ReadingList& list, const Describer& describer);

// Collective. Extracts the `wanted` examples that `store` lacks into new shards. Each rank passes positions in its
// block of the examples, and the shards that it made in the survey of the bases.
void extract_missing(Job& job, const io::RunDirectory& run, const Corpus& corpus, const Indices& wanted,
                     std::vector<io::Shard> surveyed, ShardInventory& store);
// Collective. Extracts the other views of the dataset's images, except on the test side of a split.
void extract_views(Job& job, const io::RunDirectory& run, const Corpus& corpus, ShardInventory& store);

}  // namespace imk
