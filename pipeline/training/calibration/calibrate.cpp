#include "pipeline/training/calibration/calibrate.hpp"

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/gram/decide.hpp"
#include "pipeline/training/calibration/held_out_values.hpp"
#include "pipeline/training/calibration/validation.hpp"

namespace imk {

void describe(io::Like<Confidence> auto& record, const auto& member) {
  member("calibration", record.calibration);
  member("familiarity", record.familiarity);
  member("operating_point", record.operating_point);
}

namespace {

// With so many, a sensitivity of 0.95 has a standard error of 0.7 points.
constexpr std::size_t kWantedPositives = 1000;

// Holds out one part of the training images after another, until enough images and enough positive images have been
// judged. The validation images come first, and the inner folds follow.
struct HeldOutParts {
  [[nodiscard]] HeldOutValues judge() const {
    HeldOutValues held_out{.spreading_power = nested.spreading_power};
    const Indices& tuned = fit.tuning_sample.images;
    if (svms.are_dual && tuned.size() == fit.train.size()) {  // tuning has then held out every image already
      held_out.add(tuned, nested.values, /*random_count=*/tuned.size(), /*size_ratio=*/1 / kInnerTrainShare);
      return held_out;
    }
    add_validation_images(held_out);
    for (int fold = 0; fold < static_cast<int>(kInnerFolds) && !are_enough(held_out.images); ++fold) {
      add_inner_fold(fold, held_out);
    }
    return held_out;
  }

  void add_validation_images(HeldOutValues& held_out) const {
    const Indices untuned = fit.untuned_validation();
    if (untuned.empty()) return;
    Matrix values = validation_values();
    if (fit.job.world.is_root()) values = rows_of(values, places_in(fit.validation, untuned));
    held_out.add(untuned, values, /*random_count=*/untuned.size(), size_ratio_without(fit.validation));
  }

  // On the root: validation images x classes.
  [[nodiscard]] Matrix validation_values() const {
    if (svms.are_dual) {
      // Images outside the margin have no say in a dual solution, so the rest of the support stands for all images.
      return solve_and_decide(tuning, kNoInnerFold, fit.validation, [&](std::size_t set) {
        const Indices rest = without(support_images(fit.job, fit.train, svms.solutions[set]), fit.validation);
        return rest.empty() ? without(fit.train, fit.validation) : rest;
      });
    }
    if (!fit.job.world.is_root()) return {};
    Matrix values(fit.validation.size(), fit.workspace.class_count());
    for (std::size_t set = 0; set < fit.center_sets; ++set) {
      place_columns(svms.solutions[set].validation_values, fit.classes_of(set), values);
    }
    return values;
  }

  void add_inner_fold(int fold, HeldOutValues& held_out) const {
    Indices fold_images;
    std::ranges::copy_if(fit.train, std::back_inserter(fold_images), [&](std::size_t image) {
      return fit.tuning_sample.fold_of_unit(fit.workspace.dataset.units[image]) == fold;
    });
    // Images are in the order of their hashes, so the first ones are a random sample. Only positive images follow it.
    Indices judged = without(fold_images, sorted_set(held_out.images));
    const std::size_t most = whole(validation_size(HUGE_VAL, static_cast<double>(fit.workspace.class_count())));
    const bool needs_sample = held_out.random_rows.size() < kLeastCalibrationImages;
    const std::size_t sampled = needs_sample ? std::min(judged.size(), most) : 0;
    const auto is_negative = [&](std::size_t image) { return !is_positive(image); };
    judged.erase(std::remove_if(judged.begin() + static_cast<std::ptrdiff_t>(sampled), judged.end(), is_negative),
                 judged.end());
    judged.resize(std::min(judged.size(), sampled + kWantedPositives));
    if (judged.empty() || fold_images.size() == fit.train.size()) return;

    const NestedChoice& choice = nested.choices[fold];
    const double solved_cost = svms.summary.cost;
    Tuning without_fold = tuning;
    without_fold.weights = choice.weights;
    without_fold.sigma *= choice.sigma_ratio;
    without_fold.cost = solved_cost == choice.tuned_cost ? choice.cost : solved_cost * choice.cost / choice.tuned_cost;
    Matrix values = solve_and_decide(without_fold, fold, judged,
                                     [&](std::size_t /*set*/) { return without(fit.train, fold_images); });
    choice.rescaling.apply(values);
    held_out.add(judged, values, /*random_count=*/sampled, size_ratio_without(fold_images));
  }

  // On the root: `judged` x classes, from SVMs that train on the images that `train_of` gives for each center set.
  [[nodiscard]] Matrix solve_and_decide(const Tuning& chosen, std::size_t inner_fold, const Indices& judged,
                                        const std::function<Indices(std::size_t set)>& train_of) const {
    mpi::World& world = fit.job.world;
    Matrix values(world.is_root() ? judged.size() : 0, fit.workspace.class_count());
    for (std::size_t set = 0; set < fit.center_sets; ++set) {
      const Indices train = train_of(set), classes = fit.classes_of(set);
      KernelSource& source = kernels.of(set, inner_fold);
      const Solution solution =
          solve({source, train, single_layer_kernel(chosen.terms(set))},
                {.plan = fit.plan, .classes = classes, .cost = chosen.cost, .seed = fit.options.seed});
      const Matrix of_set = decide(source, judged, train, chosen.terms(set), solution).gathered(world);
      if (world.is_root()) place_columns(of_set, classes, values);
    }
    return values;
  }

  [[nodiscard]] bool are_enough(const Indices& judged) const {
    const auto positives_among = [&](Images images) -> std::size_t {
      return std::ranges::count_if(images, [&](std::size_t image) { return is_positive(image); });
    };
    if (judged.size() < std::min(kLeastCalibrationImages, fit.train.size())) return false;
    if (fit.positive_classes.empty()) return true;
    return positives_among(judged) >= std::min(kWantedPositives, positives_among(fit.train));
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
    const HeldOutValues held_out = HeldOutParts{fit, kernels, tuning, nested, svms}.judge();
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
