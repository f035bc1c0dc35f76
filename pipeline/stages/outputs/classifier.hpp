#pragma once

#include <array>

#include "io/corpus/entry_reader.hpp"
#include "pipeline/stages/outputs/model.hpp"

namespace imk {

struct Tally {
  std::size_t images = 0, skipped = 0;
  std::array<std::size_t, 2> labelled{}, right{};  // of all images, and of those marked as test images

  Tally& operator+=(const Tally& more);
};

struct Chunk {
  Tally tally;
  std::string rows;

  static auto fields(auto& self) { return std::tie(self.tally, self.rows); }
};

// A model at work: from entries to rows of 'imk predict'.
class Classifier {
 public:
  // `top` is the number of classes to list for each image.
  Classifier(const io::Path& path, std::size_t top);

  [[nodiscard]] const io::Key& key() const { return key_; }
  [[nodiscard]] std::size_t imported_dimension() const { return model_.imported_dimension; }
  [[nodiscard]] std::string header() const;
  // For any thread.
  [[nodiscard]] Chunk classify(std::span<const io::Entry> entries, io::EntryReader& reader) const;

 private:
  [[nodiscard]] Matrix decisions(const io::Shard& shard, const Indices& slots) const;
  void add_prediction(const io::Entry& entry, io::ImageStatus status, std::span<const float> values,
                      Chunk& chunk) const;

  Model model_;
  Options options_;
  Describer describer_;
  std::size_t top_;
  io::Key key_;
  std::vector<Encoder> encoders_;
  std::vector<Encoded> supports_;
};

}  // namespace imk
