#pragma once

#include <array>

#include "io/corpus/entry_reader.hpp"
#include "pipeline/model/similar_images.hpp"
#include "pipeline/outputs/evidence_picture.hpp"

namespace imk {

struct Tally {
  std::size_t images = 0, skipped = 0, unknown = 0, without_points = 0, far_from_range = 0, more_pages = 0;
  std::array<std::size_t, 2> labelled{}, right{};  // of all images, and of those marked as test images
  std::string first_skipped;                       // its path and reason

  Tally& operator+=(const Tally& more);
  static auto fields(auto& self) {
    return std::tie(self.images, self.skipped, self.unknown, self.without_points, self.far_from_range, self.more_pages,
                    self.labelled, self.right, self.first_skipped);
  }
};

struct Chunk {
  Tally tally;
  std::vector<std::string> rows, pictures;  // the latter by their names

  static auto fields(auto& self) { return std::tie(self.tally, self.rows, self.pictures); }
};

// What 'imk predict' says of each image beyond its label.
struct Extras {
  std::size_t top = 1;      // classes to list
  std::size_t nearest = 0;  // support images to list
  double reject = 0;        // the familiarity below which it gets no label
  io::Path explain;         // the folder for pictures and tables of the evidence; empty for none
};

// The CSV of 'imk predict'.
class PredictionRows {
 public:
  // Throws InputError, which names `model`, if that lacks what the extras need.
  PredictionRows(const Classifier& classifier, Extras extras, const io::Path& model);

  [[nodiscard]] io::Key key() const;
  [[nodiscard]] std::string header() const;
  // For any thread. It also writes the pictures.
  [[nodiscard]] Chunk rows_of(std::span<const io::Entry> entries, io::EntryReader& reader) const;
  [[nodiscard]] bool has_its_pictures(const Chunk& chunk) const;

 private:
  using Cells = std::vector<std::string>;
  struct Picture {
    std::string name;  // of its file
    Thumbnail thumbnail;
  };

  [[nodiscard]] Cells columns() const;
  [[nodiscard]] Cells prediction(const io::Entry& entry, io::ImageStatus status, std::span<const float> values,
                                 Tally& tally) const;
  [[nodiscard]] Cells explanation(const io::Entry& entry, const StoredImage& image, const Picture& picture,
                                  std::size_t label) const;
  void count_accuracy(const io::Entry& entry, Labels predicted, Tally& tally) const;

  const Classifier& classifier_;
  Extras extras_;
  bool exclusive_;
  std::optional<SimilarImages> similar_;
  std::map<std::string, int> known_labels_;  // the classes, composed as entries' labels are
};

}  // namespace imk
