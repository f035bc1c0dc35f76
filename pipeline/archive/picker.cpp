#include "pipeline/archive/picker.hpp"

#include <cmath>

#include "io/system/input_memory.hpp"
#include "pipeline/cluster/cover.hpp"

namespace imk {
namespace {

// The sizes of the random samples that stand for the archive, for its labelled images, and for its scale.
constexpr std::size_t kPoolImages = 8192, kLabelledImages = 4096, kImagesForScale = 1024;
constexpr std::size_t kCandidatesPerPick = 5, kMostSpareCandidates = 2000;
constexpr std::size_t kPoolImagesPerTask = 96;
constexpr float kMarginDecay = 4;  // an image weighs exp(-kMarginDecay * its margin)

// Of identical copies, the one whose standing comes first stands for all.
enum class Standing : std::uint8_t { kLabelled, kClosed, kOpen };

Standing standing_of(const io::Entry& example) {
  if (example.split == io::Split::kTest) return Standing::kClosed;
  return example.label.empty() ? Standing::kOpen : Standing::kLabelled;
}

// How far an image is from getting other labels: the lead of its first class over its second, or with several labels,
// twice the least distance of a probability from its threshold.
float margin_of(const Classifier& classifier, std::span<const float> values) {
  const Calibration& calibration = classifier.model().calibration;
  if (calibration.exclusive()) {
    const Indices best = classifier.ranking(values, 2);
    return std::abs(values[best[0]] - values[best[1]]);
  }
  const std::vector<double> probabilities = classifier.probabilities(values);
  double least = 1;
  for (std::size_t c = 0; c < values.size(); ++c)
    least = std::min(least, std::abs(probabilities[c] - calibration.thresholds[c]));
  return static_cast<float>(2 * least);
}

// MaxHerding's Gaussian of width 1 between unit vectors, exp(-|x - y|² / 2).
float similarity_of(float cosine) { return std::exp(cosine - 1); }

float largest_in_column(const Matrix& cosines, std::size_t column, Range rows) {
  float largest = -1;
  for (std::size_t r = rows.first; r < rows.last; ++r) largest = std::max(largest, cosines.at(r)[column]);
  return largest;
}

}  // namespace

Picker::Picker(const Archive& archive, const Contents& declined, std::size_t count, std::uint64_t seed)
    : archive_(archive), count_(count), seed_(seed) {
  using Copy = std::pair<Standing, std::size_t>;  // with the example's number
  std::vector<mpi::Keyed<Copy>> copies;
  for (const std::uint64_t content : declined) copies.push_back({content, {Standing::kClosed, SIZE_MAX}});
  for (const io::Entry& example : archive.examples) {
    if (example.problem.empty()) copies.push_back({example.content, {standing_of(example), example.number}});
  }
  const auto firsts = mpi::look_up(archive.job.world, std::move(copies), io::contents_of(archive.examples));
  for (std::size_t i = 0; i < firsts.size(); ++i) {
    const auto [standing, number] = firsts[i].value_or(Copy(Standing::kClosed, SIZE_MAX));
    if (number != archive.examples[i].number) continue;
    distinct_.push_back(i);
    if (standing != Standing::kClosed) (standing == Standing::kOpen ? open_ : labelled_).push_back(i);
  }
}

std::vector<Picker::Choice> Picker::least(std::size_t count, const Indices& among, const Score& score,
                                          std::span<const float> margins) const {
  std::vector<Choice> choices;
  for (const std::size_t i : among) {
    const io::Entry& example = archive_.examples[i];
    choices.push_back({.score = score ? score(i) : 0,
                       .lot = io::Key().with(seed_, example.content).value(),
                       .number = example.number,
                       .margin = margins.empty() ? 0 : margins[i]});
  }
  return mpi::smallest(archive_.job.world, std::move(choices), count);
}

Indices Picker::numbers_of(const std::vector<Choice>& choices) {
  Indices numbers(choices.size());
  std::ranges::transform(choices, numbers.begin(), &Choice::number);
  return numbers;
}

// The lots are not those of the pool, whose best images have been taken out by earlier picks.
Indices Picker::at_random() const {
  Indices unlabelled;
  for (std::size_t i = 0; i < archive_.examples.size(); ++i) {
    if (archive_.examples[i].label.empty() && archive_.examples[i].problem.empty()) unlabelled.push_back(i);
  }
  return numbers_of(least(count_, unlabelled, [&](std::size_t i) {
    const io::Entry& example = archive_.examples[i];
    const bool is_further_copy = !std::ranges::binary_search(distinct_, i);
    return static_cast<double>(
        io::Key().with("audit", seed_, example.content, is_further_copy ? example.path : "").value());
  }));
}

Indices Picker::doubtful(Labeller& labeller) const {
  return cover(
      labeller.map<float>([&](std::span<const float> values) { return margin_of(labeller.classifier(), values); }));
}

Indices Picker::likeliest(Labeller& labeller, std::size_t of_class) const {
  const auto probabilities = labeller.map<double>(
      [&](std::span<const float> values) { return labeller.classifier().probabilities(values)[of_class]; });
  return numbers_of(least(count_, open_, [&](std::size_t i) { return -probabilities[i]; }));
}

Directions Picker::directions() const { return {archive_, numbers_of(least(kImagesForScale, distinct_))}; }

Indices Picker::like(const io::Shard& images) const {
  const Directions space = directions();
  const Matrix wanted = space.of(images);
  const std::vector<float> nearest = archive_.map<float>("comparing", [&](const io::Entries& chunk) {
    const Matrix products = cosines(wanted.values, space.of(archive_.load(chunk)));
    std::vector<float> largest(chunk.size());
    for (std::size_t i = 0; i < chunk.size(); ++i) largest[i] = largest_in_column(products, i, {0, products.rows});
    return largest;
  });
  return numbers_of(least(count_, open_, [&](std::size_t i) { return -nearest[i]; }));
}

// The candidates are the open examples with the least margins. They are to cover themselves and a random sample of the
// open examples, as far as the labelled examples do not.
Indices Picker::cover(const std::vector<float>& margins) const {
  Job& job = archive_.job;
  const bool has_margins = job.world.allreduce_or(std::ranges::any_of(margins, std::identity()));
  const std::size_t spare = has_margins ? (kCandidatesPerPick - 1) * count_ : kMostSpareCandidates;
  const std::vector<Choice> candidates = least(
      count_ + std::min(spare, kMostSpareCandidates), open_, [&](std::size_t i) { return margins[i]; }, margins);
  if (candidates.empty()) return {};
  std::map<std::size_t, float> pool;  // the margins, by the examples' numbers
  for (const auto& choices : {candidates, least(kPoolImages, open_, nullptr, margins)}) {
    for (const Choice& choice : choices) pool[choice.number] = choice.margin;
  }
  constexpr double kBytesPerPair = 2 * sizeof(float);  // as it arrives, and in the whole matrix
  io::require_memory(kBytesPerPair * static_cast<double>(candidates.size() * pool.size()),
                     fmt::format("picking {} images at once", count_), "pick fewer");

  const Directions space = directions();
  Indices references = numbers_of(candidates), pool_numbers;
  std::ranges::copy(numbers_of(least(kLabelledImages, labelled_)), std::back_inserter(references));
  const Shared<float> of_references = space.of(references);
  CoverProblem problem;
  for (const auto& [number, margin] : pool) {
    pool_numbers.push_back(number);
    problem.weights.push_back(std::exp(-kMarginDecay * margin));
  }
  const std::vector<Indices> groups = groups_of(pool_numbers, kPoolImagesPerTask);
  // A group's columns of the similarities, with one more row for the nearest labelled image.
  const auto parts = map_tasks<Matrix>(job, equal_tasks("comparing", groups.size()), [&](std::size_t group) {
    Matrix rows(groups[group].size(), space.dimension());
    archive_.store.read(groups[group], first_indices(rows.rows),
                        [&](std::size_t i, const StoredImage& image) { space.write(image, rows.at(i)); });
    const Matrix products = cosines(of_references, rows);
    Matrix part(candidates.size() + 1, rows.rows);
    std::copy_n(products.values.begin(), candidates.size() * part.columns, part.values.begin());
    for (std::size_t i = 0; i < part.columns; ++i)
      part.at(candidates.size())[i] = largest_in_column(products, i, {candidates.size(), products.rows});
    std::ranges::transform(part.values, part.values.begin(), similarity_of);
    return part;
  });
  return job.world.broadcast_result([&] {
    problem.similarities = Matrix(candidates.size(), pool.size());
    for (const Matrix& part : parts) {
      for (std::size_t c = 0; c < candidates.size(); ++c)
        std::ranges::copy(part.row(c), problem.similarities.at(c) + problem.covered.size());
      std::ranges::copy(part.row(candidates.size()), std::back_inserter(problem.covered));
    }
    return pick(references, greedy_cover(std::move(problem), count_));
  });
}

}  // namespace imk
