#include "pipeline/training/calibration/calibrate.hpp"

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/gram/decide.hpp"
#include "pipeline/svm/calibration/rescaling.hpp"
#include "pipeline/svm/precomputed.hpp"
#include "pipeline/training/calibration/calibration_set.hpp"

namespace imk {

void describe(io::Like<Confidence> auto& record, const auto& member) {
  member("calibration", record.calibration);
  member("familiarity", record.familiarity);
  member("operating_point", record.operating_point);
}

namespace {

// With this many positive images, a sensitivity of 0.95 has a standard error of 0.7 percentage points.
constexpr std::size_t kWantedPositives = 1000;

// Decision values of training images, from models that were made without those images.
struct HeldOutValues {
  // Appends images. The first `random_count` were drawn at random, and the others were taken for being positive. The
  // fit has `size_ratio` times as many training images as the SVMs that gave `new_values`.
  void add(const Indices& new_images, const Matrix& new_values, std::size_t random_count, double size_ratio);
  // Only for the root. The result predicts the same labels as `rule`, and has no threshold yet.
  [[nodiscard]] Confidence confidence(const Dataset& dataset, const Calibration& rule, bool balanced,
                                      const Indices& positive) const;

  Indices images;
  Matrix values;                    // images x classes, on the root
  std::vector<double> size_ratios;  // of each image
  double spreading_power = 0;       // as in NestedTuning
  Indices random_rows;              // the rows that were drawn at random, and so represent all training images
};

void HeldOutValues::add(const Indices& new_images, const Matrix& new_values, std::size_t random_count,
                        double size_ratio) {
  std::ranges::copy(indices_in({images.size(), images.size() + random_count}), std::back_inserter(random_rows));
  images.insert(images.end(), new_images.begin(), new_images.end());
  size_ratios.resize(images.size(), size_ratio);
  append_rows(values, new_values);
}

Confidence HeldOutValues::confidence(const Dataset& dataset, const Calibration& rule, bool balanced,
                                     const Indices& positive) const {
  if (images.empty()) return {.calibration = rule, .operating_point = {positive}};
  const Matrix random = rows_of(values, random_rows);
  const Calibration calibration =
      refit_calibration(rule, random, dataset.labels.subset(pick(images, random_rows)), balanced);
  Confidence found{calibration, Familiarity::of_held_out(random, random.rows)};
  if (positive.empty()) return found;
  // A threshold lies in the tail of the values, so it must allow for their larger variance under the final SVMs.
  Matrix at_full_size = values;
  const std::vector<double> means = ColumnMoments(random).means;
  for (std::size_t r = 0; r < values.rows; ++r) {
    const double growth = std::pow(size_ratios[r], spreading_power);
    for (std::size_t c = 0; c < values.columns; ++c) {
      float& value = at_full_size.at(r)[c];
      if (value > kAbsentClass) value = static_cast<float>(means[c] + growth * (value - means[c]));
    }
  }
  found.operating_point =
      OperatingPoint::of_held_out(positive, calibration, at_full_size, dataset.labels.subset(images));
  return found;
}

// Holds out one part of the training images after another, until enough images, and enough positive images, have
// decision values. The calibration set comes first, and the inner folds follow.
struct HeldOutParts {
  [[nodiscard]] HeldOutValues collect_values() const {
    HeldOutValues held_out{.spreading_power = nested.spreading_power};
    const Indices& tuned = fit.tuning_sample.images;
    const bool tuning_held_out_all = tuned.size() * fit.tuned_views() == fit.train_with_views.size();
    if (svms.are_dual && tuning_held_out_all) {
      held_out.add(tuned, nested.values, /*random_count=*/tuned.size(), /*size_ratio=*/1 / kInnerTrainShare);
      return held_out;
    }
    add_calibration_set(held_out);
    for (int fold = 0; fold < static_cast<int>(kInnerFolds) && !are_enough(held_out.images); ++fold) {
      add_inner_fold(fold, held_out);
    }
    return held_out;
  }

  void add_calibration_set(HeldOutValues& held_out) const {
    if (!fit.calibrates_on_its_set()) return;
    const Indices& images = fit.calibration_set;
    held_out.add(images, calibration_set_values(), /*random_count=*/images.size(), size_ratio_without(images));
  }

  // Returns on the root the decision values, calibration set x classes.
  [[nodiscard]] Matrix calibration_set_values() const {
    if (svms.are_dual) {
      // Only support vectors affect a dual solution, so training on the support outside the calibration set
      // approximates training on all images outside that set. That fails if the costs depend on the sizes of the sides.
      return solve_and_decide(tuning, kNoInnerFold, fit.calibration_set, [&](std::size_t set) {
        const Indices support = support_images(fit.job, fit.train_with_views, svms.solutions[set]);
        const Indices rest = without_views_of(fit.calibration_set, support);
        const bool needs_all = rest.empty() || tuning.cost < fit.options.rare_cost;
        return needs_all ? without_views_of(fit.calibration_set, fit.train_with_views) : rest;
      });
    }
    if (!fit.job.world.is_root()) return {};
    Matrix values(fit.calibration_set.size(), fit.workspace.class_count());
    for (std::size_t set = 0; set < fit.center_sets; ++set) {
      const Matrix& of_all_views = svms.solutions[set].calibration_set_values;
      place_columns(rows_of(of_all_views, first_indices(values.rows)), fit.classes_of(set), values);
    }
    return values;
  }

  void add_inner_fold(int fold, HeldOutValues& held_out) const {
    Indices fold_images;
    std::ranges::copy_if(fit.train, std::back_inserter(fold_images), [&](std::size_t image) {
      return fit.tuning_sample.fold_of_unit(fit.workspace.dataset.units[image]) == fold;
    });
    // Images are ordered by hash, so the first `sampled` are a random sample. Of the rest, only positives are kept.
    Indices evaluated = without(fold_images, sorted_set(held_out.images));
    const std::size_t most = whole(calibration_set_size(HUGE_VAL, static_cast<double>(fit.workspace.class_count())));
    const bool needs_sample = held_out.random_rows.size() < kLeastCalibrationImages;
    const std::size_t sampled = needs_sample ? std::min(evaluated.size(), most) : 0;
    const auto is_negative = [&](std::size_t image) { return !is_positive(image); };
    evaluated.erase(
        std::remove_if(evaluated.begin() + static_cast<std::ptrdiff_t>(sampled), evaluated.end(), is_negative),
        evaluated.end());
    evaluated.resize(std::min(evaluated.size(), sampled + kWantedPositives));
    if (evaluated.empty() || fold_images.size() == fit.train.size()) return;

    const NestedChoice& choice = nested.choices[fold];
    const double solved_cost = svms.summary.cost;
    Tuning without_fold = tuning;
    without_fold.weights = choice.weights;
    without_fold.sigma *= choice.sigma_ratio;
    // If the solver changed the tuned cost, change this fold's cost by the same factor.
    without_fold.cost = solved_cost == choice.tuned_cost ? choice.cost : solved_cost * choice.cost / choice.tuned_cost;
    Matrix values = solve_and_decide(without_fold, fold, evaluated, [&](std::size_t /*set*/) {
      return without_views_of(fold_images, fit.train_with_views);
    });
    choice.rescaling.apply(values);
    held_out.add(evaluated, values, /*random_count=*/sampled, size_ratio_without(fold_images));
  }

  // Returns on the root the decision values, `evaluated` x classes, of SVMs that train on `train_of(center set)`.
  [[nodiscard]] Matrix solve_and_decide(const Tuning& chosen, std::size_t inner_fold, const Indices& evaluated,
                                        const std::function<Indices(std::size_t set)>& train_of) const {
    mpi::World& world = fit.job.world;
    Matrix values(world.is_root() ? evaluated.size() : 0, fit.workspace.class_count());
    for (std::size_t set = 0; set < fit.center_sets; ++set) {
      const Indices train = train_of(set), classes = fit.classes_of(set);
      KernelSource& source = kernels.of(set, inner_fold);
      const Solution solution =
          solve({source, train, single_layer_kernel(chosen.terms(set))}, {.plan = fit.plan,
                                                                          .classes = classes,
                                                                          .cost = chosen.cost,
                                                                          .rare_cost = fit.options.rare_cost,
                                                                          .seed = fit.options.seed});
      const Matrix of_set = decide(source, evaluated, train, chosen.terms(set), solution).gathered(world);
      if (world.is_root()) place_columns(of_set, classes, values);
    }
    return values;
  }

  [[nodiscard]] Indices without_views_of(const Indices& held_out, Images images) const {
    return without(images, fit.workspace.with_views(held_out, fit.options.views));
  }

  [[nodiscard]] bool are_enough(const Indices& evaluated) const {
    const auto positives_among = [&](Images images) -> std::size_t {
      return std::ranges::count_if(images, [&](std::size_t image) { return is_positive(image); });
    };
    if (evaluated.size() < std::min(kLeastCalibrationImages, fit.train.size())) return false;
    if (fit.positive_classes.empty()) return true;
    return positives_among(evaluated) >= std::min(kWantedPositives, positives_among(fit.train));
  }

  [[nodiscard]] bool is_positive(std::size_t image) const {
    return OperatingPoint{fit.positive_classes}.is_positive(fit.workspace.dataset.labels.of(image));
  }

  [[nodiscard]] double size_ratio_without(const Indices& part) const {
    return static_cast<double>(fit.train.size()) / static_cast<double>(fit.train.size() - part.size());
  }

  const FitContext& fit;
  KernelSources& kernels;
  const Tuning& tuning;
  const NestedTuning& nested;
  const Svms& svms;
};

void set_threshold(const FitContext& fit, OperatingPoint& point) {
  const double sensitivity = fit.options.sensitivity;
  if (point.scores.empty()) {
    throw io::InputError(
        "{}: no image of a --positive class could be held out of its training images, so no threshold can be set; add "
        "such images, from several groups",
        fit.name);
  }
  point.aim_at(sensitivity);
  if (sensitivity == 1 || point.scores.size() >= positives_needed(sensitivity)) return;
  fit.job.warn(fmt::format(
      "{}: a sensitivity of {:g} takes {} held-out positive images, and there are {}, so the threshold will find less",
      fit.name, sensitivity, positives_needed(sensitivity), point.scores.size()));
}

}  // namespace

Confidence calibrate(const FitContext& fit, KernelSources& kernels, const Tuning& tuning, const NestedTuning& nested,
                     const Svms& svms) {
  const Workspace& workspace = fit.workspace;
  const auto measure = [&] {
    const HeldOutValues held_out = HeldOutParts{fit, kernels, tuning, nested, svms}.collect_values();
    return fit.job.world.broadcast_result([&] {
      return held_out.confidence(workspace.dataset, tuning.calibration, fit.options.balance, fit.positive_classes);
    });
  };
  const io::Key key = svms.key.with(fit.tuning_key(), workspace.units(fit.train), fit.positive_classes);
  Confidence confidence = fit.kept_confidence
                              ? *fit.kept_confidence
                              : stored_record(fit.job, workspace.run.fits(), "calibration", key, measure);
  if (confidence.operating_point.is_set()) set_threshold(fit, confidence.operating_point);
  return confidence;
}

}  // namespace imk
