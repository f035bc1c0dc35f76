#include "pipeline/svm/precomputed.hpp"

#include <svm.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <memory>
#include <mutex>

#include "pipeline/arrays/large_array.hpp"
#include "pipeline/svm/side_costs.hpp"

namespace imk {
namespace {

static_assert(sizeof(svm_node) == 2 * sizeof(double) && offsetof(svm_node, value) == sizeof(double));

constexpr double kMegabyte = 1 << 20;

// libsvm tells how many iterations it took only in its log.
thread_local std::size_t last_iterations = 0;
std::atomic<void (*)()> between_iterations = nullptr;

// libsvm logs a dot every 1,000 iterations.
void read_log(const char* line) {
  std::sscanf(line, " optimization finished, #iter = %zu", &last_iterations);
  if (const auto call = between_iterations.load(); call != nullptr && line[0] == '.') call();
}

// The limit that libsvm sets itself.
std::size_t iteration_limit(std::size_t rows) { return std::max<std::size_t>(10'000'000, 100 * rows); }

struct ModelDeleter {
  void operator()(svm_model* model) const { svm_free_and_destroy_model(&model); }
};

class Problem {
 public:
  Problem(const PrecomputedGram& gram, const Targets& labels, std::size_t label) {
    for (std::size_t row = 0; row < labels.size(); ++row) {
      rows_.push_back(reinterpret_cast<svm_node*>(gram.row(row) - 1));
      signs_.push_back(labels.has(row, label) ? 1 : -1);  // with these two labels, libsvm's sign is ours
      mean_diagonal_ += gram.at(row, row) / static_cast<double>(labels.size());
    }
  }

  Svm solve(double cost, double rare_cost) {
    const auto positives = static_cast<std::size_t>(std::count(signs_.begin(), signs_.end(), 1));
    if (positives == 0 || positives == signs_.size()) return {.bias = positives == 0 ? kAbsentClass : 1};
    const SideSizes sizes{.positive = positives, .negative = signs_.size() - positives};
    if (std::isfinite(cost)) return solve_soft(SideCosts::of(cost, rare_cost, sizes));
    for (const double relative : kHardMarginCosts) {
      const double trial_cost = relative / std::max(mean_diagonal_, 1e-12);
      Svm svm = solve_soft({.positive = trial_cost, .negative = trial_cost});
      if (std::ranges::none_of(svm.coefficients, [&](double value) { return std::abs(value) >= trial_cost; }))
        return svm;
    }
    return {.outcome = Outcome::kInseparable};
  }

 private:
  Svm solve_soft(const SideCosts& costs) {
    svm_problem problem{};
    problem.l = static_cast<int>(rows_.size());
    problem.y = signs_.data();
    problem.x = rows_.data();
    svm_parameter parameter{};
    parameter.svm_type = C_SVC;
    parameter.kernel_type = PRECOMPUTED;
    parameter.cache_size = svm_cache_bytes(rows_.size()) / kMegabyte;
    parameter.eps = 1e-3;
    int weighted_label = 1;
    double weight = costs.positive / costs.negative;
    parameter.C = costs.negative;
    parameter.nr_weight = 1;
    parameter.weight_label = &weighted_label;
    parameter.weight = &weight;
    parameter.shrinking = 1;
    const std::unique_ptr<svm_model, ModelDeleter> model(svm_train(&problem, &parameter));
    const bool capped = last_iterations >= iteration_limit(rows_.size());
    Svm svm{.bias = costs.prior_correction() - model->rho[0],
            .outcome = capped ? Outcome::kCapped : Outcome::kConverged};
    for (int i = 0; i < model->l; ++i) {
      svm.support.push_back(static_cast<std::size_t>(model->sv_indices[i] - 1));
      svm.coefficients.push_back(model->sv_coef[0][i]);
    }
    return svm;
  }

  std::vector<svm_node*> rows_;
  std::vector<double> signs_;
  double mean_diagonal_ = 0;
};

}  // namespace

PrecomputedGram::PrecomputedGram(std::span<double> cells, std::size_t size) : cells_(cells), size_(size) {
  prefer_huge_pages(cells.data(), cells.size_bytes());
}

void PrecomputedGram::set_block(std::size_t top, std::size_t left, std::size_t rows, std::size_t columns,
                                const float* values) const {
  for (std::size_t r = top; r < top + rows; ++r) {
    if (left == 0) row(r)[0] = static_cast<double>(r + 1);
    for (std::size_t c = left; c < std::min(left + columns, r + 1); ++c) {
      row(r)[2 * c + 2] = values[(r - top) * columns + c - left];
    }
  }
  for (std::size_t c = left; c < left + columns; ++c) {
    for (std::size_t r = std::max(top, c + 1); r < top + rows; ++r) {
      row(c)[2 * r + 2] = values[(r - top) * columns + c - left];
    }
  }
}

Svm train_one_against_rest(const PrecomputedGram& gram, const Targets& labels, std::size_t label, double cost,
                           double rare_cost) {
  static std::once_flag redirected;
  std::call_once(redirected, svm_set_print_string_function, read_log);
  return Problem(gram, labels, label).solve(cost, rare_cost);
}

void call_between_libsvm_iterations(void (*call)()) { between_iterations = call; }

double svm_cache_bytes(std::size_t members) {
  return std::min(512 * kMegabyte, kMegabyte + 4 * std::pow(static_cast<double>(members), 2));
}

int libsvm_release() { return libsvm_version; }

}  // namespace imk
