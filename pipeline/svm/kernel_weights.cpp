// With K the weighted sum plus 1 for the bias, T a fold's training images, H its held-out ones, and Y one-hot labels:
//   A = (K[T,T] + ridge I)^-1 Y        scores = K[H,T] A        loss = cross-entropy of softmax(slope * scores)
// With G the loss's derivative by the scores, and B = (K[T,T] + ridge I)^-1 K[T,H] G, its derivative by K is G A' in
// the rows H and -B A' in the rows T. So all classes and kernels share one factorization.
#include "pipeline/svm/kernel_weights.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "pipeline/arrays/check.hpp"
#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/svm/linear/landmark_factor.hpp"
#include "pipeline/svm/logistic/lbfgs.hpp"
#include "pipeline/svm/logistic/logistic.hpp"

namespace imk {
namespace {

constexpr int kEvaluations = 25;
constexpr double kTolerance = 1e-4;
constexpr double kFirstSlope = 10;  // scores lie between about 0 and 1
// The ridge is 1 / cost, within what single precision can factor. It grows until an indefinite kernel is definite.
constexpr double kLeastRidge = 1e-3, kRidgeGrowth = 4;
// The search minimizes log(loss + this), so it ends once less than about one image is in doubt.
constexpr double kLossFloor = 1;
// A Dirichlet prior on the shares counts as this many images for the kernel that gains most by itself. Without it,
// kernels that are about equally good get all or nothing, by the chance of the folds.
constexpr double kPriorImages = 1;
// A kernel with less than this fraction of the largest gain has no part in the prior.
constexpr double kLeastGain = 0.25;
constexpr double kSlopeOfGains = 1, kRidgeOfGains = 0.1;
// The prior leaves about this share even to a kernel that adds nothing, so it is taken off every kernel afterwards.
constexpr double kShareOfNoise = 0.02;
// The fraction by which dropping kernels may raise the loss, in all.
constexpr double kDroppingAllowance = 0.04;

// The search needs the gradient and the prior. Comparing kernels needs the plain loss.
enum class Purpose { kSearch, kComparing };

struct Loss {
  double value = 0;
  std::vector<double> by_weight;
  double by_log_slope = 0;
};

constexpr std::size_t kPanel = LandmarkFactor::kPanel;

// Solves (K + ridge I) X = B, where K is the square at the top of a matrix. Reads only the blocks of kPanel x kPanel
// that lie on the diagonal or above it.
class RidgeSolver {
 public:
  RidgeSolver(const Matrix& kernel, double ridge)
      : size_(kernel.columns), memory_(LandmarkFactor::floats_for(size_)), factor_(memory_, size_) {
    const auto copy_columns = [&](Range columns, Strided<float> out) {
      for (std::size_t r = 0; r < columns.last; ++r) {
        float* row = out.values + r * out.stride;
        std::copy_n(kernel.at(r) + columns.first, columns.size(), row);
        if (r >= columns.first) row[r - columns.first] += static_cast<float>(ridge);
      }
    };
    factor_.compute(copy_columns, NodeProcesses());
  }

  [[nodiscard]] bool is_definite() const { return factor_.has_full_rank(); }
  // Replaces B, the first rows of `values`, by X.
  void solve(Matrix& values) const {
    Matrix padded(factor_.size(), values.columns);
    std::copy_n(values.at(0), size_ * values.columns, padded.at(0));
    factor_.to_features(padded);
    factor_.to_coefficients(padded);
    std::copy_n(padded.at(0), size_ * values.columns, values.at(0));
  }

 private:
  std::size_t size_;
  std::vector<float> memory_;
  LandmarkFactor factor_;
};

std::vector<const Matrix*> grams_of(const WeightProblem& problem, int fold) {
  std::vector<const Matrix*> all;
  for (const Matrix& gram : problem.grams) all.push_back(&gram);
  return problem.grams_of_folds.empty() ? all : pick(all, problem.grams_of_folds[fold]);
}

// One fold. The rows of its matrices are the training and then the held-out images; the columns, the training images.
class Fold {
 public:
  Fold(const WeightProblem& problem, int fold, const std::vector<double>& class_weights)
      : problem_(problem), grams_(grams_of(problem, fold)), class_weights_(class_weights) {
    order_ = first_indices(problem.labels.size());
    const auto held_out =
        std::stable_partition(order_.begin(), order_.end(), [&](auto i) { return problem.folds[i] != fold; });
    trained_ = static_cast<std::size_t>(held_out - order_.begin());
    for (std::size_t c = 0; c < trained_; ++c) {
      if (c == 0 || order_[c] != order_[c - 1] + 1) runs_.push_back({c, c});
      ++runs_.back().last;
    }
    known_.resize(class_weights.size());
    for (std::size_t r = 0; r < trained_; ++r) {
      for (const int label : labels(r)) known_[label] = true;
    }
  }

  // Returns nothing if the weighted sum is not positive definite.
  [[nodiscard]] std::optional<Loss> loss(const std::vector<double>& weights, double slope, double ridge,
                                         Purpose purpose) const {
    const std::size_t m = trained_, held = order_.size() - m, classes = known_.size();
    Loss loss{.by_weight = std::vector<double>(weights.size())};
    if (m == 0 || held == 0) return loss;
    const Matrix& kernel = weighted_sum(weights);
    const RidgeSolver solver(kernel, ridge);
    if (!solver.is_definite()) return std::nullopt;

    Matrix a(m, classes), scores(held, classes);
    for (std::size_t r = 0; r < m; ++r) {
      for (const int label : labels(r)) a.at(r)[label] = 1;
    }
    solver.solve(a);
    multiply({.rows = held,
              .depth = m,
              .columns = classes,
              .left = as_stored(kernel.at(m), m),
              .right = {a.at(0), classes},
              .out = {scores.at(0), classes}});

    Matrix derivatives(order_.size(), classes);  // -B above G
    for (std::size_t r = m; r < order_.size(); ++r) {
      if (problem_.labels.exclusive()) {
        add_softmax_loss(scores.row(r - m), labels(r)[0], slope, derivatives.row(r), loss);
      } else {
        add_logistic_losses(scores.row(r - m), order_[r], slope, derivatives.row(r), loss);
      }
    }
    if (purpose == Purpose::kComparing) return loss;
    multiply({.rows = m,
              .depth = held,
              .columns = classes,
              .left = transposed(kernel.at(m), m),
              .right = {derivatives.at(m), classes},
              .out = {derivatives.at(0), classes}});
    solver.solve(derivatives);
    std::transform(derivatives.at(0), derivatives.at(m), derivatives.at(0), std::negate<>());
    loss.by_weight = products_with_grams(derivatives, a);
    return loss;
  }

 private:
  [[nodiscard]] Labels labels(std::size_t row) const { return problem_.labels.of(order_[row]); }

  // K[T,T] is symmetric, so a training image's row is needed only from its block on the diagonal.
  [[nodiscard]] std::size_t first_column(std::size_t row) const { return row < trained_ ? row / kPanel * kPanel : 0; }

  // Calls `visit(column, values)` for the needed part of one Gram matrix's row, in pieces that lie together in memory.
  void for_pieces_of_row(std::size_t kernel, std::size_t row, const auto& visit) const {
    for (const Range run : runs_) {
      const std::size_t first = std::max(run.first, first_column(row));
      if (first >= run.last) continue;
      visit(first, Eigen::VectorXf::Map(grams_[kernel]->at(order_[row]) + order_[first],
                                        static_cast<Eigen::Index>(run.last - first)));
    }
  }

  // Valid until this thread's next call.
  [[nodiscard]] const Matrix& weighted_sum(const std::vector<double>& weights) const {
    thread_local Matrix sum;
    sum.reshape(order_.size(), trained_);
    for (std::size_t r = 0; r < sum.rows; ++r) {
      std::fill(sum.at(r) + first_column(r), sum.at(r + 1), 1.0F);
      for (std::size_t k = 0; k < weights.size(); ++k) {
        if (weights[k] == 0) continue;
        for_pieces_of_row(k, r, [&](std::size_t column, const auto& values) {
          Eigen::VectorXf::Map(sum.at(r) + column, values.size()) += static_cast<float>(weights[k]) * values;
        });
      }
    }
    return sum;
  }

  // The inner product of each Gram matrix with `derivatives` A', which is the loss's derivative by K. A block above
  // the diagonal also takes the derivative of its mirror image.
  [[nodiscard]] std::vector<double> products_with_grams(const Matrix& derivatives, const Matrix& a) const {
    const Matrix a_transposed = transpose_of(a), derivatives_transposed = transpose_of(derivatives);
    std::vector<double> products(grams_.size());
    Matrix block(kPanel, trained_);
    for (std::size_t top = 0; top < order_.size();) {
      const std::size_t bottom = std::min(top + kPanel, top < trained_ ? trained_ : order_.size());
      const auto add_product = [&](const Matrix& left, const Matrix& right, std::size_t column, bool accumulate) {
        multiply({.rows = bottom - top,
                  .depth = a.columns,
                  .columns = trained_ - column,
                  .left = as_stored(left.at(top), left.columns),
                  .right = {right.at(0) + column, right.columns},
                  .out = {block.at(0) + column, trained_},
                  .accumulate = accumulate});
      };
      add_product(derivatives, a_transposed, first_column(top), /*accumulate=*/false);
      if (bottom < trained_) add_product(a, derivatives_transposed, bottom, /*accumulate=*/true);
      for (std::size_t r = top; r < bottom; ++r) {
        for (std::size_t k = 0; k < products.size(); ++k) {
          for_pieces_of_row(k, r, [&](std::size_t column, const auto& values) {
            products[k] += values.dot(Eigen::VectorXf::Map(block.at(r - top) + column, values.size()));
          });
        }
      }
      top = bottom;
    }
    return products;
  }

  // Adds one held-out image's loss, and writes its derivative by the scores.
  void add_softmax_loss(std::span<const float> scores, std::size_t label, double slope, std::span<float> derivative,
                        Loss& loss) const {
    if (!known_[label]) return;
    const double top = *std::max_element(scores.begin(), scores.end()), weight = class_weights_[label];
    double total = 0;
    for (const float score : scores) total += std::exp(slope * (score - top));
    loss.value += weight * (std::log(total) - slope * (scores[label] - top));
    for (std::size_t c = 0; c < scores.size(); ++c) {
      const double error = std::exp(slope * (scores[c] - top)) / total - (c == label ? 1 : 0);
      derivative[c] = static_cast<float>(weight * slope * error);
      loss.by_log_slope += weight * slope * error * scores[c];
    }
  }

  // The same for non-exclusive classes, with a logistic loss for each class.
  void add_logistic_losses(std::span<const float> scores, std::size_t image, double slope, std::span<float> derivative,
                           Loss& loss) const {
    constexpr double kUndecided = 0.5;
    for (std::size_t c = 0; c < scores.size(); ++c) {
      if (!known_[c]) continue;
      const bool has = problem_.labels.has(image, c);
      const double logit = slope * (scores[c] - kUndecided), error = logistic(logit) - (has ? 1 : 0);
      loss.value += logistic_loss(logit, has);
      derivative[c] = static_cast<float>(slope * error);
      loss.by_log_slope += error * logit;
    }
  }

  const WeightProblem& problem_;
  std::vector<const Matrix*> grams_;
  const std::vector<double>& class_weights_;
  Indices order_;
  std::size_t trained_ = 0;
  std::vector<Range> runs_;  // the columns whose images are consecutive; few, if the images are sorted by fold
  std::vector<bool> known_;  // for each class, whether it has a training image
};

std::vector<double> class_weights_of(const WeightProblem& problem) {
  const Indices sizes = problem.labels.counts(/*classes=*/1);
  std::vector<double> weights(sizes.begin(), sizes.end());
  const double even_size = static_cast<double>(problem.labels.size()) / static_cast<double>(weights.size());
  for (double& weight : weights) weight = problem.balanced && weight > 0 ? even_size / weight : 1;
  return weights;
}

std::vector<double> with_sum_one(std::vector<double> values) {
  const double total = std::accumulate(values.begin(), values.end(), 0.0);
  for (double& value : values) value /= total;
  return values;
}

// How many images the prior counts for each kernel. Gains that cannot be compared count alike.
std::vector<double> prior_images_for(const std::vector<double>& gains) {
  const double largest = std::ranges::max(gains);
  std::vector<double> images;
  for (const double gain : gains) {
    const double fraction = largest > 0 && std::isfinite(largest) ? gain / largest : 1;
    images.push_back(fraction < kLeastGain ? 0 : kPriorImages * fraction * fraction);
  }
  return images;
}

// Minus the logarithm of the prior, which is 0 where the shares are in proportion to `images`.
Loss prior_loss(const std::vector<double>& shares, const std::vector<double>& images) {
  const double total = std::accumulate(images.begin(), images.end(), 0.0);
  Loss loss{.by_weight = std::vector<double>(shares.size())};
  for (std::size_t k = 0; k < shares.size(); ++k) {
    if (images[k] == 0) continue;
    loss.value -= images[k] * std::log(shares[k] * total / images[k]);
    loss.by_weight[k] = -images[k] / shares[k];
  }
  return loss;
}

// Searches over each kernel's share of the sum's diagonal, so that the scales of the kernels do not matter.
class Search {
 public:
  Search(const WeightProblem& problem, const std::function<void()>& between_steps)
      : between_steps_(between_steps), class_weights_(class_weights_of(problem)) {
    const int last_fold = *std::max_element(problem.folds.begin(), problem.folds.end());
    for (int fold = 0; fold <= last_fold; ++fold) folds_.emplace_back(problem, fold, class_weights_);
    for (const Matrix* gram : grams_of(problem, /*fold=*/0)) {
      double trace = 0;
      for (std::size_t r = 0; r < gram->rows; ++r) trace += gram->at(r)[r];
      scales_.push_back(trace > 0 ? static_cast<double>(gram->rows) / trace : 1);
    }
    prior_images_ = problem.prefers_few_kernels ? std::vector<double>(scales_.size()) : prior_images_for(gains());
  }

  // Returns nothing if the ridge is too small for these kernels.
  std::optional<std::vector<double>> weights_at(double ridge) {
    ridge_ = ridge;
    const std::size_t count = scales_.size();
    // The variables are the logarithms of the shares, up to a constant, and then log(slope / kFirstSlope).
    Lbfgs descent(std::vector<double>(count + 1), kTolerance);
    for (int evaluation = 0; evaluation < kEvaluations && !descent.done(); ++evaluation) {
      const std::vector<double> shares = shares_at(descent.point());
      const auto loss = total_loss(shares, descent.point().back(), Purpose::kSearch);
      if (!loss) return std::nullopt;
      const double mean = std::inner_product(shares.begin(), shares.end(), loss->by_weight.begin(), 0.0);
      std::vector<double> gradient;
      for (std::size_t k = 0; k < count; ++k) gradient.push_back(shares[k] * (loss->by_weight[k] - mean));
      gradient.push_back(loss->by_log_slope);
      descent.step(loss->value, gradient);
    }
    return with_sum_one(weights_of(without_idle_kernels(shares_at(descent.best()), descent.best().back())));
  }

 private:
  static std::vector<double> shares_at(const std::vector<double>& variables) {
    std::vector<double> shares(variables.begin(), variables.end() - 1);
    const double top = *std::max_element(shares.begin(), shares.end());
    for (double& share : shares) share = std::exp(share - top);
    return with_sum_one(shares);
  }

  [[nodiscard]] std::vector<double> weights_of(std::vector<double> shares) const {
    for (std::size_t k = 0; k < shares.size(); ++k) shares[k] *= scales_[k];
    return shares;
  }

  // A kernel's gain is how far it lowers the loss of the bias alone. At a small slope, that is the covariance of its
  // scores with the labels, which overfitting does not spoil. It is infinite for a kernel that is not definite.
  std::vector<double> gains() {
    ridge_ = kRidgeOfGains;
    const auto loss_at = [&](const std::vector<double>& shares) {
      const auto loss = total_loss(shares, std::log(kSlopeOfGains / kFirstSlope), Purpose::kComparing);
      return loss ? loss->value : -HUGE_VAL;
    };
    const std::vector<double> none(scales_.size());
    std::vector<double> gains(scales_.size(), loss_at(none));
    for (std::size_t k = 0; k < gains.size(); ++k) {
      std::vector<double> alone = none;
      alone[k] = 1;
      gains[k] -= loss_at(alone);
    }
    return gains;
  }

  // log(loss + kLossFloor) over all folds, with its derivatives by the shares.
  [[nodiscard]] std::optional<Loss> total_loss(const std::vector<double>& shares, double log_slope,
                                               Purpose purpose) const {
    between_steps_();
    std::vector<std::optional<Loss>> losses(folds_.size());
    parallel_for(folds_.size(), [&](std::size_t fold) {
      losses[fold] = folds_[fold].loss(weights_of(shares), kFirstSlope * std::exp(log_slope), ridge_, purpose);
    });
    if (std::find(losses.begin(), losses.end(), std::nullopt) != losses.end()) return std::nullopt;
    const std::vector<double> no_images(shares.size());
    const Loss prior = prior_loss(shares, purpose == Purpose::kSearch ? prior_images_ : no_images);
    double sum = kLossFloor + prior.value;
    for (const auto& loss : losses) sum += loss->value;
    Loss total{.value = std::log(sum)};
    for (const double derivative : prior.by_weight) total.by_weight.push_back(derivative / sum);
    for (const auto& loss : losses) {
      for (std::size_t k = 0; k < shares.size(); ++k) total.by_weight[k] += scales_[k] * loss->by_weight[k] / sum;
      total.by_log_slope += loss->by_log_slope / sum;
    }
    return total;
  }

  // Tries to drop each kernel that has no part in the prior, lightest first, and then takes kShareOfNoise off the
  // others. The heaviest kernel is spared. A change stands only if the loss allows it, since a kernel whose values vary
  // much may need little of the diagonal.
  [[nodiscard]] std::vector<double> without_idle_kernels(std::vector<double> shares, double log_slope) const {
    const auto with_all = total_loss(shares, log_slope, Purpose::kComparing);
    const auto try_to_take_off = [&](const Indices& kernels, double amount) {
      std::vector<double> fewer = shares;
      for (const std::size_t k : kernels) fewer[k] = std::max(0.0, fewer[k] - amount);
      fewer = with_sum_one(fewer);
      const auto loss = total_loss(fewer, log_slope, Purpose::kComparing);
      if (loss && with_all && loss->value <= with_all->value + kDroppingAllowance) shares = fewer;
    };
    Indices order = first_indices(shares.size());
    std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return shares[a] < shares[b]; });
    order.pop_back();
    for (const std::size_t k : order) {
      if (prior_images_[k] == 0) try_to_take_off({k}, /*amount=*/1);
    }
    std::erase_if(order, [&](std::size_t k) { return prior_images_[k] == 0; });
    if (!order.empty()) try_to_take_off(order, kShareOfNoise);
    return shares;
  }

  const std::function<void()>& between_steps_;
  std::vector<double> class_weights_;
  std::vector<Fold> folds_;
  std::vector<double> scales_;  // the factor that brings each kernel's mean diagonal to 1
  std::vector<double> prior_images_;
  double ridge_ = 0;
};

}  // namespace

std::vector<double> learn_kernel_weights(const WeightProblem& problem, const std::function<void()>& between_steps) {
  IMK_CHECK(problem.labels.size() > 0 && problem.folds.size() == problem.labels.size());
  for (const Matrix& gram : problem.grams) IMK_CHECK(gram.rows == problem.labels.size() && gram.columns == gram.rows);
  Search search(problem, between_steps);
  for (double ridge = std::max(kLeastRidge, 1 / problem.cost);; ridge *= kRidgeGrowth) {
    IMK_CHECK(std::isfinite(ridge));
    if (const auto weights = search.weights_at(ridge)) return *weights;
  }
}

double kernel_weight_bytes(double images, double kernels, double threads) {
  constexpr double kFoldsAtOnce = 3;
  constexpr double kMatricesOfFold = 1.2;  // the summed kernel and its Cholesky factor, in units of images^2
  return (kernels + kMatricesOfFold * std::min(threads, kFoldsAtOnce)) * images * images * sizeof(float);
}

double kernel_weight_operations(double images, double classes) {
  constexpr double kFolds = 3, kTrainedShare = 1 - 1 / kFolds, kProductsWithClasses = 4;
  const double trained = kTrainedShare * images;
  return kEvaluations * kFolds * trained * trained * (trained / 6 + kProductsWithClasses * classes);
}

}  // namespace imk
