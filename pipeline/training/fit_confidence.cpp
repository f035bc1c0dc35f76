// How sure a fit may be: from its tuning, or from images that it holds out for that.
#include <algorithm>

#include "pipeline/rows/decide.hpp"
#include "pipeline/runtime/stored_record.hpp"
#include "pipeline/training/fit.hpp"

namespace imk {

bool Fit::tuning_lacks_positives() { return !positive_.empty() && tuning().operating_point.classes != positive_; }

// The inner folds are run again for other positive classes, and for a record from before format 3.
Confidence Fit::tuned_confidence() {
  Tuning tuned = tuning();
  if (!update_ && (tuning_lacks_positives() || !tuned.familiarity.known())) {
    const io::Key key = tuning_key().with("familiarity");
    tuned = stored_tuning(positive_.empty() ? key : key.with(positive_), /*validated=*/true);
  }
  const bool has_positives = tuned.operating_point.classes == positive_;
  return {tuning().calibration, tuned.familiarity, has_positives ? tuned.operating_point : OperatingPoint{positive_}};
}

// Images outside the margin have no say in an exact SVM.
Indices Fit::support_among(Images images, std::size_t set) {
  const Indices support = support_images(workspace_.job, train(), machines()[set]);
  Indices both;
  std::ranges::set_intersection(images, support, std::back_inserter(both));
  return both.empty() ? Indices(images.begin(), images.end()) : both;
}

// On the first rank: the images x the set's classes, from SVMs that lack these images.
Matrix Fit::held_out_values(const Indices& images, std::size_t set) {
  if (solver_holds_out()) return machines()[set].held_out;
  const auto trains = [&](std::size_t i) { return !std::ranges::binary_search(images, train()[i]); };
  const Indices rest = support_among(images_where(workspace_.job.world, train(), trains), set);
  const Solution solved = solve(set, rest, {plan_, classes_of(set), tuning().cost});
  return imk::decide(source(set), images, rest, tuning().terms(set), solved)
      .collected(workspace_.job.world, images.size());
}

// A fit's own choosers avoid that part, while those of an earlier model may lie in it.
Indices Fit::held_out_for_calibration(Images images) {
  const Indices part = calibration_part(workspace_, images, options_.seed);
  return update_ ? apart_from(searched_.choosers, workspace_.dataset, part) : part;
}

Confidence Fit::measured_confidence() {
  Job& job = workspace_.job;
  const Indices images = held_out_for_calibration(train());
  if (images.empty()) return tuned_confidence();
  Matrix values(job.world.is_root() ? images.size() : 0, workspace_.class_count());
  for (std::size_t set = 0; set < sets_; ++set) {
    const Matrix own = held_out_values(images, set);
    if (job.is_first()) place_columns(own, classes_of(set), values);
  }
  const Calibration& tuned = tuning().calibration;
  return job.ask_first([&] {
    const Targets labels = workspace_.labels(images);
    const Calibration calibration = refit_calibration(tuned, values, labels, options_.balance);
    return Confidence{calibration, Familiarity::of_held_out(values, values.rows),
                      OperatingPoint::of_held_out(positive_, calibration, values, labels)};
  });
}

bool Fit::solver_holds_out() {
  if (plan_.is_exact() || (update_ && update_->changes_nothing())) return false;
  solution_key();
  return !solved_by_earlier_revision_;
}

bool Fit::outgrew_calibration() {
  if (update_ && tuning_lacks_positives()) return true;
  if (update_ && update_->changes_nothing()) return false;
  if (!plan_.is_exact()) return solver_holds_out();
  const std::size_t calibrated = update_ ? calibrated_images_ : tuning().images;
  return outgrows_calibration(static_cast<double>(train_size()), static_cast<double>(calibrated));
}

Confidence Fit::stored_confidence() {
  io::Key key = solution_key().with(tuning().calibration.slopes, tuning().calibration.offsets, options_.balance);
  key = key.with(pick(workspace_.dataset.units, train()));
  if (!positive_.empty()) key = key.with(positive_);
  return stored_record(workspace_.job, workspace_.run.fits(), "calibration", key,
                       [&] { return measured_confidence(); });
}

void Fit::set_threshold(OperatingPoint& point) const {
  const double sensitivity = options_.sensitivity;
  if (point.scores.empty()) {
    throw io::InputError(
        "{}: no image of a --positive class could be held out of its training images, so no threshold can be set; add "
        "such images, from several groups",
        name_);
  }
  point.aim_at(sensitivity);
  if (sensitivity == 1 || point.scores.size() >= positives_needed(sensitivity)) return;
  workspace_.job.warn(fmt::format(
      "{}: a sensitivity of {:g} takes {} held-out positive images, and there are {}, so the threshold will find less",
      name_, sensitivity, positives_needed(sensitivity), point.scores.size()));
}

const Confidence& Fit::confidence() {
  if (confidence_) return *confidence_;
  Confidence found = outgrew_calibration() ? stored_confidence() : tuned_confidence();
  if (found.operating_point.is_set()) set_threshold(found.operating_point);
  return confidence_.emplace(std::move(found));
}

}  // namespace imk
