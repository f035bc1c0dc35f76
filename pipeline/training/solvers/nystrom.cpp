// The approximate solver: linear SVMs on each image's encoding and on its kernel values with some landmarks.

#include <algorithm>

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/svm/linear/linear_svms.hpp"
#include "pipeline/training/calibration/calibration_set.hpp"
#include "pipeline/training/solvers/landmarks.hpp"
#include "pipeline/training/solvers/linear_path.hpp"

namespace imk {
namespace {

constexpr double kUsualLandmarks = 4000;

// The dimensions of a fit's features, assuming that no feature type is dropped.
struct Sizes {
  Sizes(const Workload& work, const Plan& plan, double train)
      : of_all_types(std::min(train, static_cast<double>(plan.landmarks))) {
    double pooled_bytes = 0;
    for (const Workload::Feature& feature : work.features) {
      columns += feature.vectors * feature.kernel_dimension;
      if (feature.vectors == 1) pooled_bytes += kFloatBytes * (feature.kernel_dimension + 1);
    }
    all = pooled_bytes > 0 ? std::min(train, static_cast<double>(pooled_landmarks(plan.landmarks))) : of_all_types;
    equivalent = of_all_types + (all - of_all_types) * pooled_bytes / work.encoding_bytes();
    columns += all + 2 * kSegment;
  }

  double of_all_types, all = 0;  // the landmarks for every type, and those plus the extra ones for pooled types
  double equivalent = 0;         // the number of landmarks for every type that would cost as much
  double columns = 0;
};

class NystromSolver : public Solver {
 public:
  NystromSolver()
      : Solver({.name = "nystrom",
                .number = 3,
                .revision = 2,
                .most_images = HUGE_VAL,
                .exact = false,
                .validates = true,
                .hard_margins = false}) {}

  [[nodiscard]] Solution solve(const TrainingRows& rows, const SvmProblem& problem) const override;

  void complete(const Workload& work, Plan& plan) const override {
    plan.landmarks =
        work.options.landmarks > 0 ? work.options.landmarks : whole(std::min(work.largest_train, kUsualLandmarks));
  }

  [[nodiscard]] Memory memory(const Workload& work, const Plan& plan) const override {
    constexpr double kSampleCopies = 4, kFeatureCopies = 3, kSolutions = 3;
    const Sizes sizes(work, plan, work.largest_train);
    const double classes = work.classes / work.center_sets();
    const double group = std::min(classes, static_cast<double>(classes_at_once(whole(sizes.columns))));
    const double shared = sizes.equivalent * work.encoding_bytes() +
                          kFloatBytes * static_cast<double>(LandmarkFactor::floats_for(whole(sizes.all)));
    const double row = RoundedRows::row_bytes(sizes.columns);
    const double rows = work.largest_train / work.nodes * (row + 2 * sizeof(std::size_t));
    const double batch = kFeatureCopies * largest_stream_batch(work) * row;
    const double computing =
        work.journals() +
        work.workers_per_node() * (batch + kFloatBytes * FeatureRows::kImagesAtOnce * (sizes.columns + 2 * sizes.all));
    const double rank = group * linear_svm_bytes(sizes.columns) +
                        kSampleCopies * kFloatBytes * Preconditioner::kSampleRows * sizes.columns;
    const double candidates =
        std::min(work.largest_train, static_cast<double>(landmark_candidates(whole(sizes.of_all_types))));
    const double evaluated = std::max(candidates, calibration_set_size(work.largest_train, work.classes));
    const double solutions = kSolutions * kFloatBytes * classes * (sizes.columns + evaluated);
    const double near = work.largest_train / work.nodes * group * NearRows::kBytesPerRowAndClass;
    return {.least = shared + rows + std::max(computing, near + work.ranks_per_node * rank + solutions),
            .shared = shared};
  }

  [[nodiscard]] double checkpoint_disk(const Workload& work, const Plan& plan) const override {
    const double columns = Sizes(work, plan, work.largest_train).columns;
    return work.largest_train * RoundedRows::row_bytes(columns) + kLikelySolves * kFloatBytes * work.classes * columns;
  }

  [[nodiscard]] double likely_support(const Workload& work, const Plan& plan, double train) const override {
    // A class's weights are as large as one encoding.
    return Sizes(work, plan, train).equivalent + work.classes / work.center_sets();
  }

  [[nodiscard]] double solution_bytes(const Workload& work, const Plan& plan) const override {
    const double held_out = calibration_set_size(work.largest_train, work.classes);
    return kFloatBytes * work.classes * (Sizes(work, plan, work.largest_train).columns + held_out);
  }

  void add_effort(const Workload& work, const Plan& plan, double train, const Speeds& speeds,
                  Effort& effort) const override {
    // Measured on real corpora: the steps and passes of one solve, and the cost in multiply-adds, per step, of one byte
    // of a row near the margin and of one weight.
    constexpr double kSteps = 40, kSweeps = 4, kNearBytePrice = 12, kWeightPrice = 500;
    const Sizes sizes(work, plan, train);
    const double factoring = work.center_sets() * speeds.multiply * sizes.all * sizes.all / 2;
    effort.gram += (speeds.gram * sizes.equivalent + factoring) * (train + work.nodes * sizes.all / 2);
    const double weights = kLikelySolves * speeds.multiply * work.classes * sizes.columns;
    const double near = std::min(train, 2 * likely_class_support(train, work.classes));
    effort.parallel_svm += weights * (kSweeps * train + kSteps * kNearBytePrice * near);
    effort.serial_svm += weights * kSteps * kWeightPrice / work.threads;
  }

 private:
  static constexpr double kLikelySolves = 4;
};

Solution NystromSolver::solve(const TrainingRows& rows, const SvmProblem& problem) const {
  const Indices held_out = places_in(rows.images, problem.calibration_set);
  const Landmarks landmarks = choose_landmarks(rows, problem, held_out);
  const FeatureRows features = features_of_rows(rows, landmarks);
  LinearSolution linear = solve_along_costs(rows, features, problem, held_out);
  if (!rows.source.job().world.is_root()) return {{}, linear.cost};

  const Indices sizes = rows.labels.counts(rows.source.workspace().class_count());
  for (std::size_t c = 0; c < problem.classes.size(); ++c) {
    if (sizes[problem.classes[c]] > 0) continue;
    std::ranges::fill(linear.weights.row(c), 0.0F);
    linear.weights.at(c)[0] = kAbsentClass;  // the weight of the constant feature
  }
  Solution solution{features.map().svms(linear.weights), linear.cost, std::move(linear.held_out)};
  solution.classes = problem.classes;
  solution.support = landmarks.whole;
  solution.support.insert(solution.support.end(), landmarks.pooled.begin(), landmarks.pooled.end());
  solution.converged = linear.converged;
  return solution;
}

}  // namespace

std::unique_ptr<Solver> make_nystrom_solver() { return std::make_unique<NystromSolver>(); }

}  // namespace imk
