#include "pipeline/outputs/scores.hpp"

#include <atomic>

#include "mpi/communicator/exchange.hpp"
#include "mpi/communicator/tables.hpp"
#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/arrays/matrix.hpp"
#include "pipeline/arrays/parallel.hpp"

namespace imk {
namespace {

constexpr std::size_t kCurveSteps = 100, kBins = 10;
constexpr std::size_t kCellsPerBatch = 1 << 23;  // that a rank receives at once, unless a single class has more

// A block of the images x classes table, in column-major order. The flags are 1 where an image has or got the class.
struct Columns {
  std::vector<float> probabilities;
  std::vector<std::uint8_t> labelled, predicted;

  static auto fields(auto& self) { return std::tie(self.probabilities, self.labelled, self.predicted); }
};

Columns columns_of(const ScoredImages& images, mpi::Block classes) {
  const std::size_t cells = images.size() * classes.size();
  Columns columns{std::vector<float>(cells), std::vector<std::uint8_t>(cells), std::vector<std::uint8_t>(cells)};
  for (std::size_t i = 0; i < images.size(); ++i) {
    const auto cell_of = [&](std::size_t c) { return (c - classes.first) * images.size() + i; };
    const auto mark = [&](const std::vector<int>& labels, std::vector<std::uint8_t>& flags) {
      for (const std::size_t c : labels) {
        if (classes.contains(c)) flags[cell_of(c)] = 1;
      }
    };
    for (const std::size_t c : classes) columns.probabilities[cell_of(c)] = images[i]->probabilities[c];
    mark(images[i]->labels, columns.labelled);
    mark(images[i]->predicted, columns.predicted);
  }
  return columns;
}

// Joins column `number` from the parts of all ranks. Each part has `count` columns.
Columns whole_column(const std::vector<Columns>& parts, std::size_t number, std::size_t count) {
  Columns whole;
  const auto append = [&](auto& to, const auto& from) {
    const auto column = std::span(from).subspan(number * from.size() / count, from.size() / count);
    to.insert(to.end(), column.begin(), column.end());
  };
  for (const Columns& part : parts) {
    append(whole.probabilities, part.probabilities);
    append(whole.labelled, part.labelled);
    append(whole.predicted, part.predicted);
  }
  return whole;
}

// Each unit's influence on a sum of the classes' metrics: how far the unit moves that sum, to first order. The values
// are in fixed point, so that they do not depend on the order in which threads and ranks add the classes.
class Influences {
 public:
  explicit Influences(std::size_t units) : influences_(units) {}

  static std::int64_t fixed(double influence) { return std::llround(influence * kScale); }
  static double real(std::int64_t influence) { return static_cast<double>(influence) / kScale; }

  void add(std::size_t unit, std::int64_t influence) {
    std::atomic_ref(influences_[unit]).fetch_add(influence, std::memory_order_relaxed);
  }

  // Collective. A reduce-scatter: the sums over all ranks, for this rank's block of the units. Blocks are cut at
  // multiples of kChunkRows, so that sums over chunks do not depend on the number of ranks.
  [[nodiscard]] std::vector<double> totals(mpi::Communicator& world, std::size_t units) const {
    mpi::Exchange<std::vector<std::int64_t>> exchange(world);
    for (std::size_t rank = 0; rank < world.size() && !influences_.empty(); ++rank) {
      const auto block = mpi::even_block(units, rank, world.size(), kChunkRows).of(influences_);
      if (!block.empty()) exchange.post(rank, {block.begin(), block.end()});
    }
    std::vector<std::int64_t> local(mpi::even_block(units, world.rank(), world.size(), kChunkRows).size());
    exchange.receive([&](const auto& more) { std::ranges::transform(more, local, local.begin(), std::plus<>()); });
    std::vector<double> sums(local.size());
    std::ranges::transform(local, sums.begin(), real);
    return sums;
  }

 private:
  static constexpr double kScale = 0x1p44;

  std::vector<std::int64_t> influences_;
};

// Collective. Gives the root the variation of a mean over `classes` classes. `influences` are from Influences::totals.
Variation variation_of_mean(mpi::Communicator& world, const std::vector<double>& influences, double classes,
                            const Scores& scores) {
  std::vector<double> of_chunks(divide_up(influences.size(), kChunkRows));
  for (std::size_t i = 0; i < influences.size(); ++i) of_chunks[i / kChunkRows] += influences[i] * influences[i];
  of_chunks = world.gather(std::move(of_chunks));
  return {.squared_influences = std::accumulate(of_chunks.begin(), of_chunks.end(), 0.0) / (classes * classes),
          .groups = static_cast<double>(scores.units),
          .images = static_cast<double>(scores.images)};
}

// What a ClassScorer needs to know of every image, beside the columns.
struct ImageGrouping {
  std::uint64_t unit = 0;
  int fold = 0;
  bool is_learnable = true;

  static auto fields(auto& self) { return std::tie(self.unit, self.fold, self.is_learnable); }
};

// Scores the classes that are assigned to this rank, on the images of all ranks.
class ClassScorer {
 public:
  // `images` is empty on a rank without classes.
  ClassScorer(const std::vector<ImageGrouping>& images, std::size_t unit_count)
      : recall_influences(images.empty() ? 0 : unit_count),
        auc_influences(recall_influences),
        order_(first_indices(images.size())) {
    std::ranges::sort(order_, {}, [&](std::size_t image) { return images[image].unit; });
    for (std::size_t i = 0; i < order_.size(); ++i) {
      if (i == 0 || images[order_[i]].unit != images[order_[i - 1]].unit) units_.push_back({i, i});
      ++units_.back().last;
      if (!images[i].is_learnable) continue;
      folds_.resize(std::max<std::size_t>(folds_.size(), images[i].fold + 1));
      folds_[images[i].fold].push_back(i);
    }
  }

  // Thread-safe.
  ClassScores score(const Columns& column) {
    const RankingInFolds ranking(column.probabilities, column.labelled, folds_, kCurveSteps);
    const auto members = static_cast<double>(std::ranges::count(column.labelled, 1));
    const double found =
        std::inner_product(column.labelled.begin(), column.labelled.end(), column.predicted.begin(), 0.0);

    ClassScores scores{.support = static_cast<std::size_t>(members), .curve = ranking.curve};
    GroupSums::Counts recalls, specificities;
    double auc_squares = 0;
    for (std::size_t unit = 0; unit < units_.size(); ++unit) {
      GroupSums::Group in_class, outside;  // the right answers, and the images
      std::int64_t auc_influence = 0;      // added up by unit, as Obuchowski does
      for (const std::size_t image : std::span(order_).subspan(units_[unit].first, units_[unit].size())) {
        GroupSums::Group& side = column.labelled[image] != 0 ? in_class : outside;
        side.sum += column.labelled[image] == column.predicted[image] ? 1 : 0;
        ++side.images;
        auc_influence += Influences::fixed(ranking.influences[image]);
      }
      if (in_class.images > 0) {
        ++recalls[in_class];
        ++scores.units;
        recall_influences.add(unit, Influences::fixed((in_class.sum - in_class.images * found / members) / members));
      }
      if (outside.images > 0) {
        ++specificities[outside];
        ++scores.other_units;
      }
      auc_squares += std::pow(Influences::real(auc_influence), 2);
      auc_influences.add(unit, auc_influence);
    }
    scores.recall = rate_of(GroupSums(recalls));
    scores.specificity = rate_of(GroupSums(specificities));
    if (std::isnan(ranking.auc)) return scores;
    const Variation variation{.squared_influences = auc_squares,
                              .groups = static_cast<double>(units_.size()),
                              .images = static_cast<double>(order_.size())};
    const auto fewest_units = static_cast<double>(std::min(scores.units, scores.other_units));
    scores.auc = {ranking.auc,
                  hull(interval_around(ranking.auc, variation), allowing_for_unseen_kinds(ranking.auc, fewest_units))};
    return scores;
  }

  Influences recall_influences, auc_influences;

 private:
  Indices order_;               // of the images, by unit
  std::vector<Range> units_;    // each unit's range in `order_`
  std::vector<Indices> folds_;  // the learnable images of each fold
};

// One metric of every class for which that metric is defined.
std::vector<Estimate> figures_of(const Scores& scores, Estimate ClassScores::*figure) {
  std::vector<Estimate> known;
  for (const ClassScores& one : scores.classes) {
    if (!std::isnan((one.*figure).value)) known.push_back(one.*figure);
  }
  return known;
}

// Collective. Gives the root a metric's mean over the classes. The influences show how classes vary together, but
// understate the uncertainty of a small class. So the interval also covers the classes' intervals, added in squares
// (Zou and Donner's MOVER).
Estimate mean_of(mpi::Communicator& world, const Scores& scores, Estimate ClassScores::*figure,
                 const std::vector<double>& influences) {
  const std::vector<Estimate> classes = figures_of(scores, figure);
  const auto count = static_cast<double>(classes.size());
  const Variation variation = variation_of_mean(world, influences, count, scores);
  if (classes.empty()) return {};
  double sum = 0, squares_below = 0, squares_above = 0;
  for (const auto& [value, interval] : classes) {
    sum += value;
    squares_below += std::pow(value - interval.low, 2);
    squares_above += std::pow(interval.high - value, 2);
  }
  // A pair of images counts for the AUCs of both of their classes, so two classes have only one independent AUC.
  const double independent_classes = figure == &ClassScores::auc ? std::max(1.0, count - 1) : count;
  const double mean = sum / count, divisor = count * independent_classes;
  const Interval of_classes{std::max(0.0, mean - std::sqrt(squares_below / divisor)),
                            std::min(1.0, mean + std::sqrt(squares_above / divisor))};
  return {mean, hull(interval_around(mean, variation), of_classes)};
}

}  // namespace

ScoredImage ScoredImage::flagged(const OperatingPoint& point, double score) const {
  return {.unit = unit,
          .fold = fold,
          .is_learnable = is_learnable,
          .labels = {point.is_positive(labels) ? 1 : 0},
          .predicted = {score >= point.threshold ? 1 : 0},
          .probabilities = {static_cast<float>(1 - score), static_cast<float>(score)}};
}

void Estimate::add_to(io::Json& object, const std::string& name) const {
  const bool known = !std::isnan(value);
  object[name] = known ? io::Json(value) : io::Json();
  object[name + "_interval"] = known ? io::Json{interval.low, interval.high} : io::Json();
}

io::Json ClassScores::as_class(const std::string& name) const {
  io::Json fields{{"name", name},
                  {"support", support},
                  {"groups", units},
                  {"recall", support == 0 ? 0 : recall.value},
                  {"recall_interval", {recall.interval.low, recall.interval.high}}};
  specificity.add_to(fields, "specificity");
  auc.add_to(fields, "auc");
  return fields;
}

void ClassScores::add_as_flagging(io::Json& object) const {
  recall.add_to(object, "sensitivity");
  specificity.add_to(object, "specificity");
  auc.add_to(object, "auc");
}

void Scores::add_to(io::Json& object) const {
  accuracy.add_to(object, "accuracy");
  balanced_accuracy.add_to(object, "balanced_accuracy");
  auc.add_to(object, "auc");
}

GroupSums sums_by_unit(mpi::Communicator& world, std::vector<GroupValue> local) {
  local = world.alltoall(std::move(local), [&](const GroupValue& value) { return value.group % world.size(); });
  return GroupSums(mpi::sum_counts(world, GroupSums::counts_of(std::move(local))));
}

Estimate rate_of(const GroupSums& sums) {
  return sums.images() == 0 ? Estimate() : Estimate{sums.mean(), sums.rate_interval()};
}

Scores scores_of(mpi::Communicator& world, const ScoredImages& local, std::size_t classes) {
  std::vector<GroupValue> hits;
  std::vector<ImageGrouping> groupings;
  for (const ScoredImage* image : local) {
    hits.push_back({image->unit, image->right() ? 1 : 0});
    groupings.push_back({image->unit, image->fold, image->is_learnable});
  }
  const GroupSums all = sums_by_unit(world, std::move(hits));
  Scores scores{.images = static_cast<std::size_t>(all.images()),
                .units = static_cast<std::size_t>(all.groups()),
                .accuracy = rate_of(all)};

  const auto classes_of = [&](std::size_t rank) { return mpi::even_block(classes, rank, world.size()); };
  mpi::Exchange<std::vector<ImageGrouping>> grouping_exchange(world);
  for (std::size_t rank = 0; rank < world.size(); ++rank) {
    if (classes_of(rank).size() > 0) grouping_exchange.post(rank, groupings);
  }
  groupings.clear();
  grouping_exchange.receive([&](const auto& more) { groupings.insert(groupings.end(), more.begin(), more.end()); });
  ClassScorer scorer(groupings, scores.units);

  // Each rank gets whole columns for its block of the classes, in batches that bound the memory.
  const std::size_t batch_size = 1 + kCellsPerBatch / (1 + scores.images);
  for (std::size_t done = 0; done < divide_up(classes, world.size()); done += batch_size) {
    const auto batch_of = [&](std::size_t rank) {
      const mpi::Block block = classes_of(rank);
      return mpi::Block{std::min(block.last, block.first + done),
                        std::min(block.last, block.first + done + batch_size)};
    };
    mpi::Exchange<Columns> exchange(world);
    for (std::size_t rank = 0; rank < world.size(); ++rank) {
      if (batch_of(rank).size() > 0) exchange.post(rank, columns_of(local, batch_of(rank)));
    }
    std::vector<Columns> parts;
    exchange.receive([&](Columns& part) { parts.push_back(std::move(part)); });
    const std::size_t count = batch_of(world.rank()).size(), first = scores.classes.size();
    scores.classes.resize(first + count);
    parallel_for(count,
                 [&](std::size_t c) { scores.classes[first + c] = scorer.score(whole_column(parts, c, count)); });
  }
  scores.classes = world.gather(std::move(scores.classes));

  scores.balanced_accuracy =
      mean_of(world, scores, &ClassScores::recall, scorer.recall_influences.totals(world, scores.units));
  scores.auc_influences = scorer.auc_influences.totals(world, scores.units);
  scores.auc = mean_of(world, scores, &ClassScores::auc, scores.auc_influences);
  return scores;
}

ClassScores flagging_scores_of(mpi::Communicator& world, const std::vector<ScoredImage>& flagged) {
  const Scores scores = scores_of(world, scored_parts(flagged), /*classes=*/2);
  return world.is_root() ? scores.classes[1] : ClassScores();
}

Estimate auc_difference(mpi::Communicator& world, const Scores& first, const Scores& second) {
  std::vector<double> influences(first.auc_influences.size());
  std::ranges::transform(first.auc_influences, second.auc_influences, influences.begin(), std::minus<>());
  const auto classes = static_cast<double>(figures_of(first, &ClassScores::auc).size());
  const double difference = first.auc.value - second.auc.value;
  return {difference, interval_around_difference(difference, variation_of_mean(world, influences, classes, first))};
}

std::vector<ConfidenceBin> confidence_bins(mpi::Communicator& world, const ScoredImages& local, bool exclusive) {
  constexpr double kScale = 0x1p24;         // probabilities are added as whole numbers
  using Sums = std::array<std::size_t, 3>;  // predictions, right predictions, and scaled probabilities
  std::vector<Sums> sums(kBins);
  for (const ScoredImage* image : local) {
    const std::vector<float>& all = image->probabilities;
    const std::size_t first = exclusive ? image->predicted[0] : 0;
    for (std::size_t c = first; c < (exclusive ? first + 1 : all.size()); ++c) {
      auto& [count, right, probability] = sums[std::min(kBins - 1, static_cast<std::size_t>(kBins * double{all[c]}))];
      ++count;
      right += std::ranges::count(image->labels, c);
      probability += std::lround(kScale * all[c]);
    }
  }
  const std::vector<Sums> of_ranks = world.gather(std::move(sums));
  std::vector<ConfidenceBin> bins;
  for (std::size_t bin = 0; bin < kBins; ++bin) {
    Sums total{};
    for (std::size_t i = bin; i < of_ranks.size(); i += kBins) {
      std::ranges::transform(total, of_ranks[i], total.begin(), std::plus<>());
    }
    const auto [count, right, probability] = total;
    if (count == 0) continue;
    bins.push_back({.count = count,
                    .probability = static_cast<double>(probability) / kScale / static_cast<double>(count),
                    .share_right = static_cast<double>(right) / static_cast<double>(count)});
  }
  return bins;
}

double calibration_error(const std::vector<ConfidenceBin>& bins) {
  double answers = 0, gaps = 0;
  for (const ConfidenceBin& bin : bins) {
    answers += static_cast<double>(bin.count);
    gaps += static_cast<double>(bin.count) * std::abs(bin.probability - bin.share_right);
  }
  return gaps / answers;
}

}  // namespace imk
