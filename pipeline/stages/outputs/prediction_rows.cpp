#include "pipeline/stages/outputs/prediction_rows.hpp"

#include <algorithm>

#include "io/csv.hpp"
#include "io/error.hpp"
#include "io/text.hpp"

namespace imk {

Tally& Tally::operator+=(const Tally& more) {
  images += more.images;
  skipped += more.skipped;
  without_points += more.without_points;
  far_from_range += more.far_from_range;
  for (std::size_t group = 0; group < labelled.size(); ++group) {
    labelled.at(group) += more.labelled.at(group);
    right.at(group) += more.right.at(group);
  }
  return *this;
}

PredictionRows::PredictionRows(const Classifier& classifier, std::size_t top)
    : classifier_(classifier), top_(std::min(top, classifier.classes().size())) {
  for (const std::string& name : classifier.classes()) known_labels_.push_back(io::as_utf8(io::composed(name)));
}

std::string PredictionRows::header() const {
  std::string header = "path,predicted,score,probability,status,reason";
  for (std::size_t place = 2; place <= top_; ++place) header += fmt::format(",predicted_{0},probability_{0}", place);
  return header + "\n";
}

Chunk PredictionRows::rows_of(std::span<const io::Entry> entries, io::EntryReader& reader) const {
  Indices order = first_indices(entries.size()), slots(entries.size());
  io::sort_for_reading(entries, order);
  io::Shard shard = classifier_.describer().empty_shard();
  Description description;
  Chunk chunk{{.images = entries.size()}};
  for (const std::size_t i : order) {
    try {
      io::naming_the_entry(entries[i], [&] { classifier_.describer().describe(reader.read(entries[i]), description); });
    } catch (const io::BadImage& bad) {
      description = {std::vector<DescriptorSet>(shard.features.size()), bad.what()};
    }
    chunk.tally.far_from_range += description.far_from_range ? 1 : 0;
    slots[i] = shard.contents.size();
    append_image(shard, 0, description);
  }
  const Matrix values = classifier_.decision_values(shard);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    chunk.rows.push_back(io::csv_text(entries[i].path));
    if (shard.reasons[slots[i]].empty()) {
      add_prediction(entries[i], static_cast<io::ImageStatus>(shard.statuses[slots[i]]), values.row(slots[i]), chunk);
    } else {
      ++chunk.tally.skipped;
      chunk.rows.back() +=
          fmt::format(",,,,skipped,{}{}\n", io::csv_text(shard.reasons[slots[i]]), std::string(2 * top_ - 2, ','));
    }
  }
  return chunk;
}

void PredictionRows::add_prediction(const io::Entry& entry, io::ImageStatus status, std::span<const float> values,
                                    Chunk& chunk) const {
  const auto& classes = classifier_.classes();
  const Indices best = classifier_.ranking(values, top_);
  const auto probabilities = classifier_.probabilities(values);
  chunk.rows.back() += fmt::format(",{},{:.6f},{:.6f},{},", io::csv_text(classes[best[0]]), values[best[0]],
                                   probabilities[best[0]], status == io::ImageStatus::kOk ? "ok" : "no-points");
  for (const std::size_t c : std::span(best).subspan(1)) {
    chunk.rows.back() += fmt::format(",{},{:.6f}", io::csv_text(classes[c]), probabilities[c]);
  }
  chunk.rows.back() += "\n";
  chunk.tally.without_points += status == io::ImageStatus::kNoPoints ? 1 : 0;
  if (std::find(known_labels_.begin(), known_labels_.end(), entry.label) == known_labels_.end()) return;
  for (std::size_t group = 0; group < (entry.split == io::Split::kTest ? 2U : 1U); ++group) {
    ++chunk.tally.labelled.at(group);
    chunk.tally.right.at(group) += entry.label == known_labels_[best[0]] ? 1 : 0;
  }
}

}  // namespace imk
