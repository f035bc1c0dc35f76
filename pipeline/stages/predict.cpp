#include "pipeline/stages/predict.hpp"

#include <algorithm>

#include "io/csv.hpp"
#include "io/run_directory.hpp"
#include "io/text.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/stages/data/entry_groups.hpp"
#include "pipeline/stages/data/listing.hpp"
#include "pipeline/stages/outputs/model.hpp"

namespace imk {
namespace {

constexpr std::size_t kLargestChunk = 96, kWantedChunks = 16;

struct Tally {
  std::size_t images = 0, skipped = 0;
  std::array<std::size_t, 2> labelled{}, right{};  // of all images, and of those marked as test images
};

struct Chunk {
  Tally tally;
  std::string rows;

  static auto fields(auto& self) { return std::tie(self.tally, self.rows); }
};

Options options_of(const Model& model, const io::Path& path) {
  Config config = default_config(false);
  config.apply(parse_config(model.options, path).settings, "");
  return parse_options(config.settings);
}

class Classifier {
 public:
  Classifier(const io::Path& path, std::size_t top)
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

  [[nodiscard]] const io::Key& key() const { return key_; }
  [[nodiscard]] std::size_t imported_dimension() const { return model_.imported_dimension; }

  [[nodiscard]] std::string header() const {
    std::string header = "path,predicted,score,probability,status,reason";
    for (std::size_t place = 2; place <= top_; ++place) header += fmt::format(",predicted_{0},probability_{0}", place);
    return header + "\n";
  }

  [[nodiscard]] Chunk classify(std::span<const io::Entry> entries, io::EntryReader& reader) const {
    Indices order = first_indices(entries.size()), slots(entries.size());
    std::sort(order.begin(), order.end(), [&](auto a, auto b) { return io::reads_before(entries[a], entries[b]); });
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

 private:
  [[nodiscard]] Matrix decisions(const io::Shard& shard, const Indices& slots) const {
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

  void add_prediction(const io::Entry& entry, io::ImageStatus status, std::span<const float> values,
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

  Model model_;
  Options options_;
  Describer describer_;
  std::size_t top_;
  io::Key key_;
  std::vector<Encoder> encoders_;
  std::vector<Encoded> supports_;
};

void check_request(const PredictRequest& request, const Classifier& classifier, const io::Entries& entries) {
  std::vector<std::string> inputs = request.inputs;
  inputs.push_back(request.model);
  for (const auto& input : inputs) {
    if (std::error_code absent; std::filesystem::equivalent(input, request.output, absent)) {
      throw io::InputError("-o {} would overwrite an input; choose another name", request.output.string());
    }
  }
  if (std::filesystem::is_directory(request.output)) {
    throw io::InputError("-o {} is a folder; name a file, such as labels.csv", request.output.string());
  }
  const auto kind = [](std::size_t d) { return d == 0 ? "images" : fmt::format("descriptors of {} dimensions", d); };
  if (const std::size_t given = imported_dimension_of(entries); given != classifier.imported_dimension()) {
    throw io::InputError("{} was trained on {}, and {} holds {}; give it inputs of its own kind",
                         request.model.string(), kind(classifier.imported_dimension()), request.inputs[0], kind(given));
  }
}

void print_summary(const Tally& tally, const PredictRequest& request, double seconds) {
  fmt::print("Labelled {} images in {} ({:.0f} a second), and skipped {}: {}\n", tally.images - tally.skipped,
             io::duration(seconds), static_cast<double>(tally.images) / seconds, tally.skipped,
             request.output.string());
  for (std::size_t group = 0; group < 2; ++group) {
    if (tally.labelled.at(group) == 0) continue;
    fmt::print("Accuracy {:.4f} on the {} {}images whose label the model knows\n",
               static_cast<double>(tally.right.at(group)) / static_cast<double>(tally.labelled.at(group)),
               tally.labelled.at(group), group == 0 ? "" : "test ");
  }
}

}  // namespace

void predict(mpi::World& world, const Options& options, const PredictRequest& request) {
  Job job(world, options);
  const Classifier classifier(request.model, request.top);
  io::Entries entries = list_inputs(job, request.inputs, options, false);
  const io::Path parts = request.output.string() + ".parts";
  std::optional<io::FolderLock> lock;
  if (world.is_root()) {
    check_request(request, classifier, entries);
    lock.emplace(parts);
  }
  Journal journal(job, parts / "chunks");
  journal.expendable = false;

  const std::size_t size = std::clamp<std::size_t>(divide_up(entries.size(), kWantedChunks), 1, kLargestChunk);
  const EntryGroups chunks(job, entries, groups_of(first_indices(entries.size()), size));
  entries = io::Entries();
  std::vector<io::EntryReader> readers(thread_count());
  const auto result_of = [&](std::size_t chunk) {
    const io::Entries own = chunks[chunk];
    io::Key key = classifier.key();
    for (const io::Entry& entry : own) key = key.with(entry.path, entry.label, entry.split, entry.stamp);
    return journal.remember(key, [&] { return classifier.classify(own, readers[thread_number()]); });
  };
  run_tasks(job, equal_tasks("predicting", chunks.size()), result_of);
  journal.synchronize();

  if (world.is_root()) {
    io::PendingFile file(request.output);
    file.append(classifier.header());
    Tally total;
    for (std::size_t chunk = 0; chunk < chunks.size(); ++chunk) {
      const auto [tally, rows] = result_of(chunk);
      file.append(rows);
      total.images += tally.images;
      total.skipped += tally.skipped;
      for (std::size_t group = 0; group < 2; ++group) {
        total.labelled.at(group) += tally.labelled.at(group);
        total.right.at(group) += tally.right.at(group);
      }
    }
    file.commit();
    print_summary(total, request, job.timers.elapsed());
  }
  journal.discard();
  if (lock) lock->remove();
}

}  // namespace imk
