#include "pipeline/stages/outputs/classifier.hpp"

#include <algorithm>

#include "io/csv.hpp"
#include "io/error.hpp"
#include "io/text.hpp"
#include "pipeline/options/config.hpp"

namespace imk {
namespace {

Options options_of(const Model& model, const io::Path& path) {
  Config config = default_config(false);
  config.apply(parse_config(model.options, path).settings, "");
  return parse_options(config.settings);
}

}  // namespace

Tally& Tally::operator+=(const Tally& more) {
  images += more.images;
  skipped += more.skipped;
  for (std::size_t group = 0; group < labelled.size(); ++group) {
    labelled.at(group) += more.labelled.at(group);
    right.at(group) += more.right.at(group);
  }
  return *this;
}

Classifier::Classifier(const io::Path& path, std::size_t top)
    : model_(read_model(path)),
      options_(options_of(model_, path)),
      describer_(options_, model_.imported_dimension),
      top_(std::min(top, model_.classes.size())),
      key_(io::Key().with(model_.options, io::join(model_.classes, "\n"), model_.calibration.slopes, top_)) {
  for (const ModelPart& part : model_.parts) {
    key_ = key_.with(part.machines.coefficients.values);
    encoders_.emplace_back(options_, describer_.types(), part.vocabularies);
    Encoded& support = supports_.emplace_back();
    for (const SupportItems& stored : part.support) {
      Items& items = support.features.emplace_back();
      for (std::size_t i = 0; i + 1 < stored.offsets.size(); ++i) {
        items.emplace_back(&stored.values[stored.offsets[i]], stored.offsets[i + 1] - stored.offsets[i]);
      }
    }
  }
}

std::string Classifier::header() const {
  std::string header = "path,predicted,score,probability,status,reason";
  for (std::size_t place = 2; place <= top_; ++place) header += fmt::format(",predicted_{0},probability_{0}", place);
  return header + "\n";
}

Chunk Classifier::classify(std::span<const io::Entry> entries, io::EntryReader& reader) const {
  Indices order = first_indices(entries.size()), slots(entries.size());
  io::sort_for_reading(entries, order);
  io::Shard shard = describer_.empty_shard();
  Description description;
  for (const std::size_t i : order) {
    try {
      describer_.describe(reader.read(entries[i]), description);
    } catch (const io::BadImage& bad) {
      description = {std::vector<DescriptorSet>(shard.features.size()), bad.what()};
    }
    slots[i] = shard.contents.size();
    append_image(shard, 0, description);
  }
  Indices usable = slots;
  std::erase_if(usable, [&](std::size_t slot) { return !shard.reasons[slot].empty(); });
  const Matrix values = decisions(shard, usable);
  Chunk chunk{{entries.size(), entries.size() - usable.size()}};
  for (std::size_t i = 0, row = 0; i < entries.size(); ++i) {
    chunk.rows += io::csv_text(entries[i].path);
    if (shard.reasons[slots[i]].empty()) {
      add_prediction(entries[i], static_cast<io::ImageStatus>(shard.statuses[slots[i]]), values.row(row++), chunk);
    } else {
      chunk.rows +=
          fmt::format(",,,,skipped,{}{}\n", io::csv_text(shard.reasons[slots[i]]), std::string(2 * top_ - 2, ','));
    }
  }
  return chunk;
}

Matrix Classifier::decisions(const io::Shard& shard, const Indices& slots) const {
  Matrix all(slots.size(), model_.classes.size());
  for (std::size_t p = 0; p < model_.parts.size(); ++p) {
    EncodedBatch batch(encoders_[p]);
    for (const std::size_t slot : slots) batch.add({shard, slot});
    const ModelPart& part = model_.parts[p];
    place_columns(decision_values(encoders_[p], part.terms, part.machines, supports_[p], batch.views),
                  part.machines.classes, all);
  }
  return all;
}

void Classifier::add_prediction(const io::Entry& entry, io::ImageStatus status, std::span<const float> values,
                                Chunk& chunk) const {
  const auto& classes = model_.classes;
  const Indices best = model_.calibration.ranking(values, top_);
  const auto probabilities = model_.calibration.probabilities(values);
  chunk.rows += fmt::format(",{},{:.6f},{:.6f},{},", io::csv_text(classes[best[0]]), values[best[0]],
                            probabilities[best[0]], status == io::ImageStatus::kOk ? "ok" : "no-points");
  for (const std::size_t c : std::span(best).subspan(1)) {
    chunk.rows += fmt::format(",{},{:.6f}", io::csv_text(classes[c]), probabilities[c]);
  }
  chunk.rows += "\n";
  if (!std::binary_search(classes.begin(), classes.end(), entry.label)) return;
  for (std::size_t group = 0; group < (entry.split == io::Split::kTest ? 2U : 1U); ++group) {
    ++chunk.tally.labelled.at(group);
    chunk.tally.right.at(group) += entry.label == classes[best[0]] ? 1 : 0;
  }
}

}  // namespace imk
