// With K the weighted sum plus 1 for the bias, T a fold's training images, H its held-out ones, and Y one-hot labels:
//   A = (K[T,T] + ridge I)^-1 Y        scores = K[H,T] A        loss = cross-entropy of softmax(slope * scores)
// With G the loss's derivative by the scores, and B = (K[T,T] + ridge I)^-1 K[T,H] G, its derivative by K is G A' in
// the rows H and -B A' in the rows T. So all classes and kernels share one factorization.
#include "pipeline/svm/kernel_weights.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "pipeline/arrays/check.hpp"
#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/svm/logistic/lbfgs.hpp"
#include "pipeline/svm/logistic/logistic.hpp"

namespace imk {
namespace {

using Rows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int kEvaluations = 25;
constexpr double kTolerance = 1e-3;
constexpr double kFirstSlope = 10;  // scores lie between about 0 and 1
// The ridge is 1 / cost, within what single precision can factor. It grows until an indefinite kernel is definite.
constexpr double kLeastRidge = 1e-3, kRidgeGrowth = 4;
// The search minimizes log(loss + this), so it ends once less than about one image is in doubt.
constexpr double kLossFloor = 1;
// Dropping kernels may add this much to that logarithm in all, which is about 1% of the loss.
constexpr double kDroppingAllowance = 0.01;

struct Loss {
  double value = 0;
  std::vector<double> by_weight;
  double by_log_slope = 0;
};

Eigen::Map<Rows> rows_of(Matrix& matrix) {
  return {matrix.at(0), static_cast<Eigen::Index>(matrix.rows), static_cast<Eigen::Index>(matrix.columns)};
}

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
    known_.resize(class_weights.size());
    for (std::size_t r = 0; r < trained_; ++r) {
      for (const int label : labels(r)) known_[label] = true;
    }
  }

  // Returns nothing if the weighted sum is not positive definite.
  [[nodiscard]] std::optional<Loss> loss(const std::vector<double>& weights, double slope, double ridge) const {
    const std::size_t m = trained_, held = order_.size() - m, classes = known_.size();
    Loss loss{.by_weight = std::vector<double>(weights.size())};
    if (m == 0 || held == 0) return loss;
    Matrix kernel = weighted_sum(weights);
    Eigen::MatrixXf square = rows_of(kernel).topRows(static_cast<Eigen::Index>(m));
    square.diagonal().array() += static_cast<float>(ridge);
    const Eigen::LLT<Eigen::Ref<Eigen::MatrixXf>> factors(square);
    if (factors.info() != Eigen::Success) return std::nullopt;

    Matrix a(m, classes), scores(held, classes);
    for (std::size_t r = 0; r < m; ++r) {
      for (const int label : labels(r)) a.at(r)[label] = 1;
    }
    factors.solveInPlace(rows_of(a));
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
    multiply({.rows = m,
              .depth = held,
              .columns = classes,
              .left = transposed(kernel.at(m), m),
              .right = {derivatives.at(m), classes},
              .out = {derivatives.at(0), classes}});
    auto above = rows_of(derivatives).topRows(static_cast<Eigen::Index>(m));
    factors.solveInPlace(above);
    above *= -1;

    Matrix a_transposed(classes, m);
    rows_of(a_transposed) = rows_of(a).transpose();
    multiply(derivatives, a_transposed, kernel);
    loss.by_weight = products_with_grams(kernel);
    return loss;
  }

 private:
  [[nodiscard]] Labels labels(std::size_t row) const { return problem_.labels.of(order_[row]); }

  [[nodiscard]] Matrix weighted_sum(const std::vector<double>& weights) const {
    Matrix kernel(order_.size(), trained_), sum(1, order_.size());
    for (std::size_t r = 0; r < kernel.rows; ++r) {
      std::fill(sum.values.begin(), sum.values.end(), 1.0F);
      for (std::size_t k = 0; k < weights.size(); ++k) {
        const float* row = grams_[k]->at(order_[r]);
        for (std::size_t c = 0; c < sum.columns; ++c) sum.values[c] += static_cast<float>(weights[k]) * row[c];
      }
      for (std::size_t c = 0; c < trained_; ++c) kernel.at(r)[c] = sum.values[order_[c]];
    }
    return kernel;
  }

  [[nodiscard]] std::vector<double> products_with_grams(const Matrix& derivative) const {
    const auto size = static_cast<Eigen::Index>(order_.size());
    std::vector<double> products(grams_.size());
    Eigen::VectorXf by_image = Eigen::VectorXf::Zero(size);
    for (std::size_t r = 0; r < derivative.rows; ++r) {
      for (std::size_t c = 0; c < trained_; ++c) by_image[static_cast<Eigen::Index>(order_[c])] = derivative.at(r)[c];
      for (std::size_t k = 0; k < products.size(); ++k) {
        products[k] += by_image.dot(Eigen::Map<const Eigen::VectorXf>(grams_[k]->at(order_[r]), size));
      }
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
  }

  // Returns nothing if the ridge is too small for these kernels.
  std::optional<std::vector<double>> weights_at(double ridge) {
    ridge_ = ridge;
    const std::size_t count = scales_.size();
    // The variables are the logarithms of the shares, up to a constant, and then log(slope / kFirstSlope).
    Lbfgs descent(std::vector<double>(count + 1), kTolerance);
    double least = HUGE_VAL;
    for (int evaluation = 0; evaluation < kEvaluations && !descent.done(); ++evaluation) {
      const std::vector<double> shares = shares_at(descent.point());
      const auto loss = total_loss(shares, descent.point().back());
      if (!loss) return std::nullopt;
      const double mean = std::inner_product(shares.begin(), shares.end(), loss->by_weight.begin(), 0.0);
      std::vector<double> gradient;
      for (std::size_t k = 0; k < count; ++k) gradient.push_back(shares[k] * (loss->by_weight[k] - mean));
      gradient.push_back(loss->by_log_slope);
      least = std::min(least, loss->value);
      descent.step(loss->value, gradient);
    }
    return with_sum_one(weights_of(without_idle_kernels(shares_at(descent.best()), descent.best().back(), least)));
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

  // log(loss + kLossFloor) over all folds, with its derivatives by the shares.
  [[nodiscard]] std::optional<Loss> total_loss(const std::vector<double>& shares, double log_slope) const {
    between_steps_();
    std::vector<std::optional<Loss>> losses(folds_.size());
    parallel_for(folds_.size(), [&](std::size_t fold) {
      losses[fold] = folds_[fold].loss(weights_of(shares), kFirstSlope * std::exp(log_slope), ridge_);
    });
    if (std::find(losses.begin(), losses.end(), std::nullopt) != losses.end()) return std::nullopt;
    double sum = kLossFloor;
    for (const auto& loss : losses) sum += loss->value;
    Loss total{.value = std::log(sum), .by_weight = std::vector<double>(shares.size())};
    for (const auto& loss : losses) {
      for (std::size_t k = 0; k < shares.size(); ++k) total.by_weight[k] += scales_[k] * loss->by_weight[k] / sum;
      total.by_log_slope += loss->by_log_slope / sum;
    }
    return total;
  }

  // Tries to drop each kernel but the heaviest, lightest first.
  [[nodiscard]] std::vector<double> without_idle_kernels(std::vector<double> shares, double log_slope,
                                                         double least) const {
    Indices order = first_indices(shares.size());
    std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return shares[a] < shares[b]; });
    order.pop_back();
    for (const std::size_t k : order) {
      std::vector<double> fewer = shares;
      fewer[k] = 0;
      fewer = with_sum_one(fewer);
      const auto loss = total_loss(fewer, log_slope);
      if (loss && loss->value <= least + kDroppingAllowance) shares = fewer;
    }
    return shares;
  }

  const std::function<void()>& between_steps_;
  std::vector<double> class_weights_;
  std::vector<Fold> folds_;
  std::vector<double> scales_;  // the factor that brings each kernel's mean diagonal to 1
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
