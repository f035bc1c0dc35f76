#pragma once

#include "io/corpus/entry_reader.hpp"
#include "pipeline/model/similar_images.hpp"
#include "pipeline/outputs/depiction.hpp"
#include "pipeline/outputs/scores.hpp"
#include "pipeline/outputs/training_record.hpp"

namespace imk {

// The counts behind the summary and the warnings of 'imk predict'.
struct Tally {
  struct Hits {
    std::size_t images = 0, right = 0;

    void add(const Hits& more) { *this = {images + more.images, right + more.right}; }
  };

  // The images that share one problem, with the first few distinct details of that problem, in byte order.
  struct Cases {
    void add(const Cases& more);
    static auto fields(auto& self) { return std::tie(self.images, self.details, self.first_path); }

    std::size_t images = 0;
    std::vector<std::string> details;
    std::string first_path;
  };

  std::size_t images = 0, skipped = 0, unknown = 0, without_points = 0, far_from_range = 0, more_pages = 0, flagged = 0;
  Hits labelled;       // the images whose labels the model knows
  Hits tests, unseen;  // labelled images that are marked as test images, and those with Exposure::kNone
  std::size_t of_training_groups = 0, with_group = 0;  // labelled images in a training group, and in any group
  Cases unscored;                                      // images with a label that the model lacks
  Cases unlike;                                        // images that differ in kind from all training inputs
  std::string first_skipped;                           // the path and the reason

  Tally& operator+=(const Tally& more);
  static auto fields(auto& self) {
    return std::tie(self.images, self.skipped, self.unknown, self.without_points, self.far_from_range, self.more_pages,
                    self.flagged, self.labelled, self.tests, self.unseen, self.of_training_groups, self.with_group,
                    self.unscored, self.unlike, self.first_skipped);
  }
};

struct LabelledPrediction {
  ScoredImage scored;
  double positive_score = 0;
  bool is_test = false, is_unseen = false;

  static auto fields(auto& self) { return std::tie(self.scored, self.positive_score, self.is_test, self.is_unseen); }
};

// The output for one chunk of entries, as the journal stores it.
struct Chunk {
  Tally tally;
  std::vector<std::string> rows, pictures;   // lines of the CSV, and file names of the explanations
  std::vector<LabelledPrediction> labelled;  // empty if the model has more than kMostListedClasses classes

  static auto fields(auto& self) { return std::tie(self.tally, self.rows, self.pictures, self.labelled); }
};

// What 'imk predict' reports for each image beyond its label.
struct Extras {
  std::size_t top = 1;         // classes to list
  std::size_t nearest = 0;     // support images to list
  bool probabilities = false;  // of every class
  double reject = 0;           // the familiarity below which an image gets no label
  io::Path explain;            // the folder for pictures and tables of the evidence; empty for none
};

// Classifies entries, and formats the rows of the CSV of 'imk predict'.
class PredictionRows {
 public:
  // Throws InputError if the model lacks what the extras need. `model` is the path for that message.
  PredictionRows(const Classifier& classifier, const TrainingRecord& training, Extras extras, const io::Path& model);

  [[nodiscard]] io::Key key() const;
  [[nodiscard]] std::string header() const;
  // Both are thread-safe, and also write the pictures of --explain. The first reads the entries' files. The second
  // takes their stored descriptors and decision values, in the entries' order, and reads files only for those pictures.
  [[nodiscard]] Chunk rows_of(io::Entries entries, io::EntryReader& reader) const;
  [[nodiscard]] Chunk rows_of(const io::Entries& entries, const io::Shard& images, const Matrix& values,
                              io::EntryReader& reader) const;
  [[nodiscard]] bool has_its_pictures(const Chunk& chunk) const;

 private:
  using Cells = std::vector<std::string>;
  using Depictions = std::vector<std::optional<Depiction>>;

  [[nodiscard]] Cells columns() const;
  // Entry i has the slot slots[i] of `shard`, and that row of `values`.
  void add_rows(const io::Entries& entries, const io::Shard& shard, const Indices& slots, const Matrix& values,
                const Depictions& depictions, Chunk& chunk) const;
  [[nodiscard]] Cells prediction(const io::Entry& entry, const StoredImage& image, std::span<const float> values,
                                 Chunk& chunk) const;
  // The cells for the flag and for every class's probability, if the table has those columns.
  [[nodiscard]] Cells last_cells(std::span<const float> values, Tally& tally) const;
  [[nodiscard]] Cells explanation(const io::Entry& entry, const StoredImage& image, const Depiction& depiction,
                                  std::size_t label, Chunk& chunk) const;
  // The numbers of an entry's classes. Nothing if it has no label, or one that the model lacks.
  [[nodiscard]] std::optional<std::vector<int>> classes_of(const io::Entry& entry, Tally& tally) const;
  void score_against_labels(const io::Entry& entry, std::vector<int> labels, std::span<const float> values,
                            Chunk& chunk) const;

  const Classifier& classifier_;
  const TrainingRecord& training_;
  Extras extras_;
  bool exclusive_;
  std::optional<SimilarImages> similar_;
  std::map<std::string, int> known_labels_;  // by name, in Unicode's composed form like entries' labels
};

}  // namespace imk
