#pragma once

#include "pipeline/evaluation/corrected_counts.hpp"
#include "pipeline/report/svg.hpp"

// The table, the figure and the summary of 'imk count'.
namespace imk {

constexpr double kUnfamiliarBelow = 0.05;

struct SampleCounts {
  std::string name;
  double images = 0, unfamiliar = 0;
  double untrained = 0, untrained_unfamiliar = 0;  // without the images that trained the model, which are all familiar
  double audited = 0, unseen = 0;                  // images of the audit, and images that nobody has labelled
  std::vector<double> counted;                     // predictions of each class
  std::vector<CountEstimate> estimates;            // for each class; empty without an audit
};

struct Counts {
  std::vector<std::string> classes;
  std::vector<std::string> unknown_classes;  // those of `classes` that the model lacks
  std::vector<SampleCounts> samples;
  bool has_familiarity = true;  // the oldest models lack it
};

std::string counts_table(const Counts& counts);
Drawing counts_figure(const Counts& counts);
// Says whether the counts are corrected, and names the samples that have drifted.
std::string counts_summary(const Counts& counts);

}  // namespace imk
