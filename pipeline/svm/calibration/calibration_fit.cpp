// Fits a Calibration to held-out decision values.
#include <algorithm>
#include <cmath>

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/svm/calibration/calibration.hpp"
#include "pipeline/svm/logistic/lbfgs.hpp"
#include "pipeline/svm/logistic/logistic.hpp"
#include "pipeline/svm/precomputed.hpp"

namespace imk {
namespace {

constexpr int kMaxEvaluations = 200;
constexpr double kLeastSlope = 1e-3, kFirstSlope = 3, kTolerance = 1e-6, kLeastProbability = 1e-300;
// Gaussian priors, in images' worth of evidence. kSharedPrior keeps the slope finite if no image is wrong.
constexpr double kSharedPrior = 0.02, kClassSlopePrior = 0.1, kOffsetPrior = 0.1;

// The parameters are the shared slope, then for a balanced fit each class's addition to it, then each class's offset.
Calibration from_parameters(const std::vector<double>& parameters, std::size_t classes) {
  Calibration calibration{std::vector(classes, parameters[0]), std::vector(classes, 0.0)};
  for (std::size_t c = 0; parameters.size() > 1 && c < classes; ++c) {
    calibration.slopes[c] += parameters[1 + c];
    calibration.offsets[c] = parameters[1 + classes + c];
  }
  return calibration;
}

// `balanced` weighs all classes alike, and `by_class` gives each a slope and an offset.
Calibration fit_softmax(const Matrix& decisions, const Targets& labels, bool balanced, bool by_class,
                        double tolerance = kTolerance) {
  const std::size_t classes = decisions.columns;
  const Indices sizes = labels.counts(classes);
  std::vector<double> start(by_class ? 1 + 2 * classes : 1);
  const double even_size = static_cast<double>(labels.size()) / static_cast<double>(classes);
  start[0] = kFirstSlope;
  Lbfgs search(start, tolerance);
  for (int evaluation = 0; evaluation < kMaxEvaluations && !search.done(); ++evaluation) {
    const std::vector<double>& parameters = search.point();
    const Calibration calibration = from_parameters(parameters, classes);
    double loss = 0;
    std::vector<double> gradient(parameters.size());
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const double prior = i == 0 ? kSharedPrior : (i <= classes ? kClassSlopePrior : kOffsetPrior);
      loss += prior * parameters[i] * parameters[i] / 2;
      gradient[i] = prior * parameters[i];
    }
    for (std::size_t r = 0; r < labels.size(); ++r) {
      const auto label = static_cast<std::size_t>(labels.of(r)[0]);
      if (decisions.at(r)[label] <= kAbsentClass) continue;
      const double weight = balanced ? even_size / static_cast<double>(sizes[label]) : 1;
      const auto predicted = calibration.probabilities(decisions.row(r));
      loss -= weight * std::log(std::max(predicted[label], kLeastProbability));
      for (std::size_t c = 0; c < classes; ++c) {
        const double error = weight * (predicted[c] - (c == label ? 1 : 0));
        gradient[0] += error * decisions.at(r)[c];
        if (!by_class) continue;
        gradient[1 + c] += error * decisions.at(r)[c];
        gradient[1 + classes + c] += error;
      }
    }
    search.step(loss, gradient);
  }
  // The bound comes only after the search, which would otherwise find the loss flat beyond it and stay there.
  Calibration calibration = from_parameters(search.best(), classes);
  for (double& slope : calibration.slopes) slope = std::max(slope, kLeastSlope);
  return calibration;
}

// A class whose images all lie in one inner fold is never held out from an SVM that knows it. The fit would see the
// class only as a wrong answer, and suppress it. So it stays out of the fit, and takes the mean slope and offset of the
// other classes, of which those nearest in size count most.
Calibration fit_balanced(Matrix decisions, const Targets& labels) {
  const Indices sizes = labels.counts(decisions.columns);
  Indices scored;
  for (std::size_t r = 0; r < labels.size(); ++r) {
    if (decisions.at(r)[labels.of(r)[0]] > kAbsentClass) scored.push_back(labels.of(r)[0]);
  }
  scored = sorted_set(std::move(scored));
  const Indices unscored = scored.empty() ? Indices() : without(first_indices(decisions.columns), scored);
  for (std::size_t r = 0; r < decisions.rows; ++r) {
    for (const std::size_t c : unscored) decisions.at(r)[c] = kAbsentClass;
  }
  Calibration fitted = fit_softmax(decisions, labels, /*balanced=*/true, /*by_class=*/true);
  for (const std::size_t c : unscored) {
    double total = 0, slope = 0, offset = 0;
    for (const std::size_t other : scored) {
      const auto [smaller, larger] = std::minmax({sizes[c] + 1, sizes[other] + 1});
      const double nearness = static_cast<double>(smaller) / static_cast<double>(larger);
      total += nearness;
      slope += nearness * fitted.slopes[other];
      offset += nearness * fitted.offsets[other];
    }
    fitted.slopes[c] = slope / total;
    fitted.offsets[c] = offset / total;
  }
  return fitted;
}

// Whether a softmax applies. If so, `classes` are all of the classes.
bool compete(const Indices& classes, const Targets& labels) { return labels.exclusive() && classes.size() > 1; }

// A held-out image's decision value for one class, and whether the image has that class.
struct LabelledValue {
  double value = 0;
  bool has = false;
};

// Platt scaling; returns the slope and the offset. The priors keep a class with few images near the SVM's own sign.
std::pair<double, double> fit_logistic(const std::vector<LabelledValue>& examples) {
  Lbfgs search({kFirstSlope, 0}, kTolerance);
  for (int evaluation = 0; evaluation < kMaxEvaluations && !search.done(); ++evaluation) {
    const double slope = search.point()[0], offset = search.point()[1];
    std::vector gradient{kClassSlopePrior * (slope - kFirstSlope), kOffsetPrior * offset};
    double loss = (gradient[0] * (slope - kFirstSlope) + gradient[1] * offset) / 2;
    for (const auto& [value, has] : examples) {
      const double logit = slope * value + offset, error = logistic(logit) - (has ? 1 : 0);
      loss += logistic_loss(logit, has);
      gradient[0] += error * value;
      gradient[1] += error;
    }
    search.step(loss, gradient);
  }
  return {std::max(search.best()[0], kLeastSlope), search.best()[1]};
}

// The cut on decision values that gives the class its best F1. The cut lies halfway between two images' values.
double best_cut(std::vector<LabelledValue> examples) {
  std::stable_sort(examples.begin(), examples.end(),
                   [](const LabelledValue& a, const LabelledValue& b) { return a.value > b.value; });
  const auto positives = std::ranges::count(examples, true, &LabelledValue::has);
  double found = 0, best_f1 = 0, cut = 0;
  for (std::size_t taken = 1; taken < examples.size(); ++taken) {
    const double last = examples[taken - 1].value, next = examples[taken].value;
    found += examples[taken - 1].has ? 1 : 0;
    const double f1 = 2 * found / static_cast<double>(taken + positives);
    if (last == next || f1 <= best_f1) continue;
    best_f1 = f1;
    cut = (last + next) / 2;
  }
  return cut;
}

std::vector<LabelledValue> examples_of(const Matrix& decisions, const Targets& labels, std::size_t c) {
  std::vector<LabelledValue> examples;
  for (std::size_t r = 0; r < labels.size(); ++r) {
    if (decisions.at(r)[c] > kAbsentClass) examples.push_back({decisions.at(r)[c], labels.has(r, c)});
  }
  return examples;
}

Calibration fit_each_class(const Matrix& decisions, const Targets& labels) {
  Calibration calibration{.never_empty = true};
  for (std::size_t r = 0; r < labels.size(); ++r) {
    if (labels.of(r).empty()) calibration.never_empty = false;
  }
  for (std::size_t c = 0; c < decisions.columns; ++c) {
    std::vector<LabelledValue> examples = examples_of(decisions, labels, c);
    const auto [slope, offset] = fit_logistic(examples);
    calibration.slopes.push_back(slope);
    calibration.offsets.push_back(offset);
    calibration.thresholds.push_back(logistic(slope * best_cut(std::move(examples)) + offset));
  }
  return calibration;
}

Calibration with_new_temperature(Calibration rule, Matrix decisions, const Targets& labels, bool balanced) {
  // Replaces the values by the rule's logits, scaled like decision values, since the prior assumes that scale.
  const double scale = *std::max_element(rule.slopes.begin(), rule.slopes.end());
  for (std::size_t r = 0; r < decisions.rows; ++r) {
    for (std::size_t c = 0; c < decisions.columns; ++c) {
      float& value = decisions.at(r)[c];
      if (value > kAbsentClass) value = static_cast<float>((rule.slopes[c] * value + rule.offsets[c]) / scale);
    }
  }
  const double factor = fit_softmax(decisions, labels, balanced, /*by_class=*/false).slopes[0] / scale;
  for (double& slope : rule.slopes) slope *= factor;
  for (double& offset : rule.offsets) offset *= factor;
  return rule;
}

Calibration with_new_logistics(Calibration rule, const Matrix& decisions, const Targets& labels) {
  constexpr std::size_t kLeastImages = 10;  // a refit needs this many images with the class, and as many without
  const Indices sizes = labels.counts(decisions.columns);
  for (std::size_t c = 0; c < decisions.columns; ++c) {
    if (std::min(sizes[c], labels.size() - sizes[c]) < kLeastImages) continue;
    const double cut = (std::log(rule.thresholds[c] / (1 - rule.thresholds[c])) - rule.offsets[c]) / rule.slopes[c];
    std::tie(rule.slopes[c], rule.offsets[c]) = fit_logistic(examples_of(decisions, labels, c));
    rule.thresholds[c] = logistic(rule.slopes[c] * cut + rule.offsets[c]);
  }
  return rule;
}

}  // namespace

Calibration fit_calibration(const Matrix& decisions, const Targets& labels, bool balanced) {
  if (!labels.exclusive()) return fit_each_class(decisions, labels);
  if (balanced) return fit_balanced(decisions, labels);
  return fit_softmax(decisions, labels, /*balanced=*/false, /*by_class=*/false);
}

Calibration refit_calibration(const Calibration& rule, const Matrix& decisions, const Targets& labels, bool balanced) {
  if (!labels.exclusive()) return with_new_logistics(rule, decisions, labels);
  return with_new_temperature(rule, decisions, labels, balanced);
}

std::vector<double> leads_of(const Matrix& decisions, const Indices& classes, const Targets& labels) {
  std::vector<double> leads;
  for (std::size_t r = 0; r < labels.size(); ++r) {
    double least_true = HUGE_VAL, best_other = -HUGE_VAL;
    for (std::size_t c = 0; c < classes.size(); ++c) {
      if (labels.has(r, classes[c])) {
        least_true = std::min<double>(least_true, decisions.at(r)[c]);
      } else {
        best_other = std::max<double>(best_other, decisions.at(r)[c]);
      }
    }
    leads.push_back(compete(classes, labels) ? least_true - best_other : std::min(least_true, -best_other));
  }
  return leads;
}

double held_out_loss(const Matrix& decisions, const Indices& classes, const Targets& labels) {
  constexpr std::size_t kMostValues = 20'000'000;
  constexpr double kLossTolerance = 1e-3;  // the loss is flat around the best slope, and other ranks wait
  const Targets first = labels.subset(first_indices(std::min(labels.size(), kMostValues / classes.size())));
  double loss = 0;
  if (compete(classes, labels)) {
    const Calibration fitted = fit_softmax(decisions, first, /*balanced=*/false, /*by_class=*/false, kLossTolerance);
    for (std::size_t r = 0; r < first.size(); ++r) {
      loss -= std::log(std::max(fitted.probability_of(first.of(r), decisions.row(r)), kLeastProbability));
    }
    return loss;
  }
  for (std::size_t c = 0; c < classes.size(); ++c) {
    std::vector<LabelledValue> examples;
    for (std::size_t r = 0; r < first.size(); ++r) examples.push_back({decisions.at(r)[c], first.has(r, classes[c])});
    const auto [slope, offset] = fit_logistic(examples);
    for (const auto& [value, has] : examples) loss += logistic_loss(slope * value + offset, has);
  }
  return loss;
}

}  // namespace imk
