#pragma once

#include <array>

#include "io/corpus/entry_reader.hpp"
#include "pipeline/model/classifier.hpp"

namespace imk {

struct Tally {
  std::size_t images = 0, skipped = 0, without_points = 0, far_from_range = 0;
  std::array<std::size_t, 2> labelled{}, right{};  // of all images, and of those marked as test images

  Tally& operator+=(const Tally& more);
};

struct Chunk {
  Tally tally;
  std::vector<std::string> rows;

  static auto fields(auto& self) { return std::tie(self.tally, self.rows); }
};

// The CSV of 'imk predict'.
class PredictionRows {
 public:
  // `top` is the number of classes to list for each image.
  PredictionRows(const Classifier& classifier, std::size_t top);

  [[nodiscard]] io::Key key() const { return classifier_.key().with(top_, "a row at a time"); }
  [[nodiscard]] std::string header() const;
  // For any thread.
  [[nodiscard]] Chunk rows_of(std::span<const io::Entry> entries, io::EntryReader& reader) const;

 private:
  void add_prediction(const io::Entry& entry, io::ImageStatus status, std::span<const float> values,
                      Chunk& chunk) const;

  const Classifier& classifier_;
  std::size_t top_;
  std::vector<std::string> known_labels_;  // the classes, composed as entries' labels are
};

}  // namespace imk
