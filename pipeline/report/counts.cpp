#include "pipeline/report/counts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/text/csv.hpp"
#include "io/text/text.hpp"
#include "pipeline/arrays/matrix.hpp"
#include "pipeline/evaluation/uncertainty.hpp"
#include "pipeline/report/charts.hpp"

namespace imk {
namespace {

constexpr std::size_t kDrawnSamples = 60, kClassPanels = 23, kPanelsInRow = 3, kPanelTitleLetters = 28;
constexpr double kDriftFactor = 2;  // a sample has drifted if it surely has this many times the usual unfamiliar images

bool is_corrected(const Counts& counts) { return !counts.samples[0].estimates.empty(); }

double best_count(const SampleCounts& sample, std::size_t of_class) {
  return sample.estimates.empty() ? sample.counted[of_class] : sample.estimates[of_class].estimate;
}

void add_bar(const SampleCounts& sample, std::size_t of_class, BarColumn& column) {
  column.values.push_back(std::round(best_count(sample, of_class)));
  if (sample.estimates.empty()) return;
  column.intervals.emplace_back(sample.estimates[of_class].low, sample.estimates[of_class].high);
}

// The positions of the `most` largest sizes, the largest first.
Indices largest_of(const std::vector<double>& sizes, std::size_t most) {
  Indices order = first_indices(sizes.size());
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return sizes[i]; });
  order.resize(std::min(most, order.size()));
  return order;
}

Drawing caption_of(const Counts& counts, std::size_t samples, std::size_t classes) {
  constexpr double kWidth = 860, kHeight = 34;
  std::string text = is_corrected(counts) ? "Images of each class, corrected by the audit, with 95% intervals."
                                          : "Images that the model gives each class. No audit has corrected them.";
  if (classes < counts.classes.size())
    text += fmt::format(" The {} largest classes of {}.", classes, counts.classes.size());
  if (samples < counts.samples.size())
    text += fmt::format(" The {} largest samples of {}.", samples, counts.samples.size());
  Drawing caption(kWidth, kHeight);
  caption.text({8, 14}, text);
  return caption;
}

}  // namespace

std::string counts_table(const Counts& counts) {
  std::string table = "sample,class,images,counted,estimate,low,high,unfamiliar\n";
  for (const SampleCounts& sample : counts.samples) {
    const std::string unfamiliar =
        counts.has_familiarity ? fmt::format("{:.4f}", sample.unfamiliar / sample.images) : "";
    for (std::size_t c = 0; c < counts.classes.size(); ++c) {
      std::string corrected = ",,";
      if (is_corrected(counts)) {
        const auto [estimate, low, high] = sample.estimates[c];
        corrected = fmt::format("{:.2f},{:.0f},{:.0f}", estimate, low, high);
      }
      table += fmt::format("{},{},{:.0f},{:.0f},{},{}\n", io::csv_text(sample.name), io::csv_text(counts.classes[c]),
                           sample.images, sample.counted[c], corrected, unfamiliar);
    }
  }
  return table;
}

// A single sample has a bar for each class. Several samples have a panel for each class, with a bar for each sample.
Drawing counts_figure(const Counts& counts) {
  std::vector<double> class_sizes(counts.classes.size()), sample_sizes;
  for (const SampleCounts& sample : counts.samples) {
    sample_sizes.push_back(sample.images);
    for (std::size_t c = 0; c < class_sizes.size(); ++c) class_sizes[c] += best_count(sample, c);
  }
  const std::vector<SampleCounts> samples = pick(counts.samples, sorted_set(largest_of(sample_sizes, kDrawnSamples)));
  const Indices classes = largest_of(class_sizes, samples.size() == 1 ? kDrawnSamples : kClassPanels);
  std::vector<Drawing> rows{caption_of(counts, samples.size(), classes.size())};
  if (samples.size() == 1) {
    BarColumn column{.title = "Images"};
    for (const std::size_t c : classes) add_bar(samples[0], c, column);
    rows.push_back(draw_bars(pick(counts.classes, classes), {column}));
    return Drawing::grid(rows, 1);
  }
  std::vector<std::string> names;
  std::vector<BarColumn> panels{{.title = "Unfamiliar images, %"}};
  for (const SampleCounts& sample : samples) {
    names.push_back(sample.name);
    panels[0].values.push_back(std::round(100 * sample.unfamiliar / sample.images));
  }
  if (!counts.has_familiarity) panels.clear();
  for (const std::size_t c : classes) {
    panels.push_back({.title = shortened(counts.classes[c], kPanelTitleLetters)});
    for (const SampleCounts& sample : samples) add_bar(sample, c, panels.back());
  }
  for (const Indices& row : groups_of(first_indices(panels.size()), kPanelsInRow))
    rows.push_back(draw_bars(names, pick(panels, row)));
  return Drawing::grid(rows, 1);
}

std::string counts_summary(const Counts& counts) {
  constexpr std::size_t kMostNamed = 20;
  double audited = 0;
  std::vector<std::string> unaudited, drifted;
  std::vector<double> least_shares;  // of unfamiliar images, at the low end of their interval
  for (const SampleCounts& sample : counts.samples) {
    audited += sample.audited;
    if (sample.audited == 0 && sample.unseen > 0) unaudited.push_back(sample.name);
    least_shares.push_back(interval_of_share(sample.untrained_unfamiliar / sample.untrained, sample.untrained).low);
  }
  for (const std::size_t s : largest_of(least_shares, least_shares.size())) {
    if (least_shares[s] <= kDriftFactor * kUnfamiliarBelow) break;
    const SampleCounts& sample = counts.samples[s];
    drifted.push_back(fmt::format("{} ({:.0f}%)", sample.name, 100 * sample.untrained_unfamiliar / sample.untrained));
  }
  std::string text =
      "The counts are uncorrected: they are the model's labels, which are biased. For estimates with intervals, label "
      "the sheet of 'imk pick --random', and give it as --audit\n";
  if (is_corrected(counts)) {
    text = fmt::format("The estimates are corrected by an audit of {:.0f} images, and have 95% intervals\n", audited);
    if (!unaudited.empty()) {
      text += fmt::format("The audit has no image of {}, whose intervals are therefore as wide as can be\n",
                          io::counted(unaudited.size(), "sample"));
    }
  }
  if (!counts.unknown_classes.empty()) {
    text += fmt::format("The model lacks some classes that have been found: {}\n",
                        io::some_of(counts.unknown_classes, kMostNamed));
  }
  if (!counts.has_familiarity) return text;
  if (drifted.empty()) return text + "No sample has unusually many unfamiliar images\n";
  return text + fmt::format("Drifted, with many more unfamiliar images than the usual {:.0f}%: {}\n",
                            100 * kUnfamiliarBelow, io::some_of(drifted, kMostNamed));
}

}  // namespace imk
