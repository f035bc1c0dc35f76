#include "pipeline/outputs/prediction_rows.hpp"

#include <algorithm>

#include "io/corpus/names.hpp"
#include "io/error.hpp"
#include "io/image/encode.hpp"
#include "io/text/csv.hpp"
#include "io/text/text.hpp"
#include "pipeline/evaluation/metrics.hpp"
#include "pipeline/model/entry_description.hpp"
#include "pipeline/model/label_text.hpp"

namespace imk {
namespace {

constexpr int kPictureSide = 384, kSlideSide = 768;
constexpr std::size_t kShownMembers = 9;
constexpr std::size_t kMostNearest = 1000;

std::string number(double value) { return fmt::format("{:.6f}", value); }

// Many folders and archives may hold the same file name, so a hash of the path and the content is appended.
std::string picture_name(const std::string& path, std::uint64_t content) {
  constexpr std::size_t kLongestStem = 64;
  std::string stem = io::Path(path).stem().string().substr(0, kLongestStem);
  const auto is_odd = [](unsigned char letter) { return letter > 'z' || std::isalnum(letter) == 0; };
  std::replace_if(stem.begin(), stem.end(), is_odd, '_');
  return fmt::format("{}-{}{}", stem, io::Key().with(path, content).hex(), io::kExplanationEnding);
}

io::Path table_beside(io::Path picture) { return picture.replace_extension(".csv"); }

int picture_side(const io::Entry& entry) { return entry.is_set() && !entry.is_bag() ? kSlideSide : kPictureSide; }

}  // namespace

void Tally::Cases::add(const Cases& more) {
  constexpr std::size_t kMostDetails = 20;
  images += more.images;
  details.insert(details.end(), more.details.begin(), more.details.end());
  details = sorted_set(std::move(details));
  details.resize(std::min(details.size(), kMostDetails));
  if (first_path.empty()) first_path = more.first_path;
}

Tally& Tally::operator+=(const Tally& more) {
  images += more.images;
  skipped += more.skipped;
  unknown += more.unknown;
  without_points += more.without_points;
  far_from_range += more.far_from_range;
  more_pages += more.more_pages;
  if (first_skipped.empty()) first_skipped = more.first_skipped;
  flagged += more.flagged;
  labelled.add(more.labelled);
  tests.add(more.tests);
  unseen.add(more.unseen);
  of_training_groups += more.of_training_groups;
  with_group += more.with_group;
  unscored.add(more.unscored);
  unlike.add(more.unlike);
  return *this;
}

PredictionRows::PredictionRows(const Classifier& classifier, const TrainingRecord& training, Extras extras,
                               const io::Path& model)
    : classifier_(classifier),
      training_(training),
      extras_(std::move(extras)),
      exclusive_(classifier.model().calibration.exclusive()) {
  const std::vector<std::string>& classes = classifier.classes();
  for (std::size_t c = 0; c < classes.size(); ++c)
    known_labels_[io::as_utf8(io::composed(classes[c]))] = static_cast<int>(c);
  extras_.top = std::min(extras_.top, classes.size());

  const auto require = [&](bool has, const char* option, const char* data) {
    if (has) return;
    throw io::InputError("{} needs {}, which {} is too old to hold; write it again with 'imk train RUN'", option, data,
                         model.string());
  };
  if (extras_.reject > 0 && exclusive_ && classes.size() == 2) {
    throw io::InputError(
        "--reject needs three classes or more, and {} has two, so what one SVM turns away the other claims. Train a "
        "third class of anything else, or drop --reject and look at the similarities of --nearest 1",
        model.string());
  }
  require(extras_.reject == 0 || classifier.model().familiarity.known(), "--reject", "the scores of held-out images");
  if (extras_.nearest == 0) return;
  if (extras_.nearest > kMostNearest)
    throw io::InputError("--nearest {}: expected at most {}", extras_.nearest, kMostNearest);
  const auto has_paths = [](const ModelPart& part) { return part.paths.size() == part.svms.support.size(); };
  require(std::ranges::all_of(classifier.model().parts, has_paths), "--nearest", "the names of the support images");
  similar_.emplace(classifier);
}

io::Key PredictionRows::key() const { return classifier_.key().with(header(), extras_.reject, training_.key()); }

bool PredictionRows::has_its_pictures(const Chunk& chunk) const {
  return std::ranges::all_of(chunk.pictures, [&](const std::string& name) {
    const io::Path picture = extras_.explain / name;
    return std::filesystem::exists(picture) && std::filesystem::exists(table_beside(picture));
  });
}

PredictionRows::Cells PredictionRows::columns() const {
  Cells names{"path", "predicted", "score", "probability", "status", "reason"};
  const auto add_numbered = [&](const char* first, const char* second, Range places) {
    for (std::size_t place = places.first; place < places.last; ++place) {
      names.insert(names.end(), {fmt::format("{}_{}", first, place), fmt::format("{}_{}", second, place)});
    }
  };
  add_numbered("predicted", "probability", {2, extras_.top + 1});
  names.emplace_back("familiarity");
  if (!exclusive_) names.emplace_back("predicted_1");
  add_numbered("nearest", "similarity", {1, extras_.nearest + 1});
  if (!extras_.explain.empty()) names.insert(names.end(), {"explanation", "points_share", "pooled_share", "bias"});
  if (classifier_.model().operating_point.is_set()) names.emplace_back("flagged");
  for (const std::string& name : classifier_.classes()) {
    if (extras_.probabilities) names.push_back(io::csv_text("p_" + name));
  }
  return names;
}

std::string PredictionRows::header() const { return io::join(columns(), ",") + "\n"; }

Chunk PredictionRows::rows_of(io::Entries entries, io::EntryReader& reader) const {
  const Describer& describer = classifier_.describer();
  Indices slots(entries.size());
  io::Shard shard = describer.empty_shard();
  Depictions depictions(entries.size());
  Description description;
  Chunk chunk{{.images = entries.size()}};
  for (const std::size_t i : io::reading_order(entries)) {
    io::Entry& entry = entries[i];
    try {
      if (!entry.problem.empty()) throw io::BadImage("{}", entry.problem);
      reader.prefetch(entry, reader);
      describe_entry(describer, reader, entry, description);
      if (!extras_.explain.empty() && description.problem.empty()) {
        io::attribute_memory_errors(entry, [&] {
          depictions[i].emplace(entry, reader, describer, picture_side(entry), /*for_evidence=*/true);
        });
      }
    } catch (const io::BadImage& bad) {
      description = {std::vector<DescriptorSet>(shard.features.size()), bad.what()};
    }
    chunk.tally.far_from_range += description.far_from_range ? 1 : 0;
    chunk.tally.more_pages += description.more_pages ? 1 : 0;
    const std::string difference =
        classifier_.model().input_kinds.difference(description.inputs, describer.imported_dimension() > 0);
    if (!difference.empty()) chunk.tally.unlike.add({.images = 1, .details = {difference}, .first_path = entry.path});
    slots[i] = shard.contents.size();
    append_image(shard, entry.content, description);
  }
  description = {};
  add_rows(entries, shard, slots, classifier_.decision_values(shard), depictions, chunk);
  return chunk;
}

Chunk PredictionRows::rows_of(const io::Entries& entries, const io::Shard& images, const Matrix& values,
                              io::EntryReader& reader) const {
  Depictions depictions(entries.size());
  for (const std::size_t i : extras_.explain.empty() ? Indices() : io::reading_order(entries)) {
    if (!entries[i].problem.empty()) continue;
    try {
      depictions[i].emplace(entries[i], reader, classifier_.describer(), picture_side(entries[i]),
                            /*for_evidence=*/true);
    } catch (const io::BadImage& bad) {
      throw io::ChangedInput(entries[i], bad.what());
    }
  }
  Chunk chunk{{.images = entries.size()}};
  add_rows(entries, images, first_indices(entries.size()), values, depictions, chunk);
  return chunk;
}

void PredictionRows::add_rows(const io::Entries& entries, const io::Shard& shard, const Indices& slots,
                              const Matrix& values, const Depictions& depictions, Chunk& chunk) const {
  const auto nearest =
      similar_ ? similar_->find(shard, extras_.nearest) : std::vector<std::vector<SimilarImage>>(entries.size());
  const std::size_t width = columns().size();
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::size_t slot = slots[i];
    Cells cells{io::csv_text(entries[i].path)};
    const auto append = [&](const Cells& more) { cells.insert(cells.end(), more.begin(), more.end()); };
    if (shard.reasons[slot].empty()) {
      append(prediction(entries[i], {shard, slot}, values.row(slot), chunk));
      for (const SimilarImage& image : nearest[slot]) append({io::csv_text(image.path), number(image.similarity)});
      append(Cells(2 * (extras_.nearest - nearest[slot].size())));
      if (const auto& depiction = depictions[i]) {
        append(explanation(entries[i], {shard, slot}, *depiction, classifier_.ranking(values.row(slot), 1)[0], chunk));
      }
      append(last_cells(values.row(slot), chunk.tally));
    } else {
      if (++chunk.tally.skipped == 1) chunk.tally.first_skipped = entries[i].path + ": " + shard.reasons[slot];
      append({"", "", "", "skipped", io::csv_text(shard.reasons[slot])});
    }
    cells.resize(width);
    chunk.rows.push_back(io::join(cells, ",") + "\n");
  }
}

PredictionRows::Cells PredictionRows::prediction(const io::Entry& entry, const StoredImage& image,
                                                 std::span<const float> values, Chunk& chunk) const {
  const auto status = static_cast<io::ImageStatus>(image.shard.statuses[image.slot]);
  const auto& classes = classifier_.classes();
  const Indices best = classifier_.ranking(values, extras_.top);
  const auto probabilities = classifier_.probabilities(values);
  const std::vector<int> labels = classifier_.labels(values);
  const Familiarity& held_out = classifier_.model().familiarity;
  const double familiarity = held_out.known() ? held_out.share_below(values) : 1;
  const bool unknown = familiarity < extras_.reject, blank = status == io::ImageStatus::kNoPoints;
  chunk.tally.unknown += unknown ? 1 : 0;
  chunk.tally.without_points += blank ? 1 : 0;
  if (const auto given = classes_of(entry, chunk.tally); given && !unknown)
    score_against_labels(entry, *given, values, chunk);

  const char* usual_status = blank ? "no-points" : "ok";
  Cells cells{unknown ? "" : io::csv_text(label_text(classes, labels)), number(values[best[0]]),
              number(probabilities[best[0]]), unknown ? "unknown" : usual_status, ""};
  for (const std::size_t c : std::span(best).subspan(1))
    cells.insert(cells.end(), {io::csv_text(classes[c]), number(probabilities[c])});
  cells.push_back(held_out.known() ? number(familiarity) : "");
  if (!exclusive_) cells.push_back(io::csv_text(classes[best[0]]));
  return cells;
}

PredictionRows::Cells PredictionRows::explanation(const io::Entry& entry, const StoredImage& image,
                                                  const Depiction& depiction, std::size_t label, Chunk& chunk) const {
  const Evidence evidence = classifier_.explain(image, {label})[0];
  const io::Path path = extras_.explain / picture_name(entry.path, image.shard.contents[image.slot]);
  for (const cv::Mat& drawing : depiction.heat_maps({&evidence, 1}, picture_side(entry), kShownMembers)) {
    const Bytes png = io::encode_png(with_caption(drawing, evidence, classifier_.classes(), label));
    io::write_text(path, {reinterpret_cast<const char*>(png.data()), png.size()});
  }
  io::write_text(table_beside(path), table_of(depiction.shares(evidence)));
  const std::string& name =
      chunk.pictures.emplace_back((depiction.has_picture() ? path : table_beside(path)).filename());
  return {io::csv_text(name), number(evidence.of_points()), number(evidence.pooled), number(evidence.bias)};
}

PredictionRows::Cells PredictionRows::last_cells(std::span<const float> values, Tally& tally) const {
  const Model& model = classifier_.model();
  Cells cells;
  if (model.operating_point.is_set()) {
    const bool flagged = classifier_.flags(values);
    tally.flagged += flagged ? 1 : 0;
    cells.emplace_back(flagged ? "1" : "0");
  }
  if (!extras_.probabilities) return cells;
  for (const double share : classifier_.probabilities(values))
    cells.push_back(fmt::format("{}", static_cast<float>(share)));
  return cells;
}

std::optional<std::vector<int>> PredictionRows::classes_of(const io::Entry& entry, Tally& tally) const {
  if (entry.label.empty()) return std::nullopt;
  std::vector<int> labels;
  for (const std::string& name : label_names(entry.label, exclusive_)) {
    if (!known_labels_.contains(name)) {
      tally.unscored.add({.images = 1, .details = {"'" + name + "'"}, .first_path = entry.path});
      return std::nullopt;
    }
    labels.push_back(known_labels_.at(name));
  }
  return sorted_set(std::move(labels));
}

void PredictionRows::score_against_labels(const io::Entry& entry, std::vector<int> labels,
                                          std::span<const float> values, Chunk& chunk) const {
  const Model& model = classifier_.model();
  const Exposure exposure = training_.exposure_of(entry, labels);
  LabelledPrediction image{.scored = {.unit = entry.group.empty() ? entry.content : io::Key().with(entry.group).value(),
                                      .labels = std::move(labels),
                                      .predicted = classifier_.labels(values)},
                           .is_test = entry.split == io::Split::kTest,
                           .is_unseen = exposure == Exposure::kNone};
  chunk.tally.of_training_groups += exposure == Exposure::kSharesGroup ? 1 : 0;
  chunk.tally.with_group += !entry.group.empty() || entry.is_bag() ? 1 : 0;
  const Tally::Hits hit{.images = 1, .right = image.scored.right() ? 1U : 0U};
  chunk.tally.labelled.add(hit);
  if (image.is_test) chunk.tally.tests.add(hit);
  if (image.is_unseen) chunk.tally.unseen.add(hit);
  if (model.classes.size() > kMostListedClasses) return;
  const std::vector<double> probabilities = classifier_.probabilities(values);
  image.scored.probabilities.assign(probabilities.begin(), probabilities.end());
  if (model.operating_point.is_set()) image.positive_score = model.operating_point.score_of(model.calibration, values);
  chunk.labelled.push_back(std::move(image));
}

}  // namespace imk
