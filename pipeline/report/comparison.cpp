#include "pipeline/report/comparison.hpp"

#include <set>

#include "io/corpus/bags.hpp"
#include "io/corpus/label_lists.hpp"
#include "io/error.hpp"
#include "io/hash.hpp"
#include "io/store/index_file.hpp"
#include "io/text/csv.hpp"
#include "io/text/text.hpp"
#include "pipeline/evaluation/folds.hpp"
#include "pipeline/evaluation/uncertainty.hpp"
#include "pipeline/report/results_file.hpp"

namespace imk {
namespace {

constexpr double kSignificance = 0.05;
constexpr std::size_t kListedClasses = 40;

struct HeldOutImage {
  std::uint64_t content = 0;
  std::array<std::string, 2> groups;  // the group that the corpus gives, and the group of copies
  std::vector<std::string> labels, predicted;

  [[nodiscard]] auto identity() const { return std::tie(content, labels); }
  [[nodiscard]] bool was_given(const std::string& label) const { return std::ranges::count(predicted, label) > 0; }
};

struct ListedEntry {
  const io::Entry* entry = nullptr;
  std::string copy_group;
};

// The index does not know which images could not be decoded, so this also reads images.csv, which has a row an entry.
std::vector<ListedEntry> held_out_entries(const io::RunDirectory& run, const io::Entries& entries) {
  constexpr std::size_t kStatusColumn = 2, kCopyGroupColumn = 5;
  auto rows = io::parse_csv(io::read_text(run.images()), ',');
  rows.resize(entries.size() + 1);
  std::vector<ListedEntry> held_out;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    std::vector<std::string>& cells = rows[i + 1].cells;
    cells.resize(kCopyGroupColumn + 1);
    if (entries[i].content == 0 || entries[i].split == io::Split::kTrain || cells[kStatusColumn] == "skipped") continue;
    held_out.push_back({&entries[i], cells[kCopyGroupColumn]});
  }
  return held_out;
}

// Sorted by `identity`.
std::vector<HeldOutImage> held_out_images(const io::RunDirectory& run) {
  run.require_run();
  const auto index = io::read_index(mpi::self(), run.index());
  if (!index || !run.is_current(run.predictions())) {
    throw io::InputError("{0} has no results for its present images and options; get them with 'imk evaluate {0}'",
                         run.root().string());
  }
  const bool several = read_results(run.results()).fields.value("multi_label", false);
  const auto names = [&](const std::string& cell) {
    return several ? io::labels_in(cell) : std::vector{io::composed(cell)};
  };
  // Several entries may share a path and a label. The rows are in the corpus's order, so each row matches the first
  // such entry that is still unmatched.
  const auto key_of = [&](const std::string& path, const std::string& label) {
    return std::pair(io::trimmed(path), several ? "" : io::composed(label));
  };
  std::multimap<std::pair<std::string, std::string>, ListedEntry> unmatched;
  const io::Entries examples = io::in_bags(mpi::self(), index->entries, several);
  for (const ListedEntry& listed : held_out_entries(run, examples)) {
    unmatched.emplace(key_of(listed.entry->path, listed.entry->label), listed);
  }

  std::vector<HeldOutImage> images;
  for (io::CsvRow& row : io::parse_csv(io::read_text(run.predictions()), ',')) {
    if (row.line == 1) continue;
    row.cells.resize(std::max<std::size_t>(row.cells.size(), 3));
    const auto [entry, end] = unmatched.equal_range(key_of(row.cells[0], row.cells[1]));
    if (entry == end) {
      throw io::InputError("{}, line {}: not an image of this run; write the file again with 'imk evaluate {}'",
                           run.predictions().string(), row.line, run.root().string());
    }
    const auto& [listed, copy_group] = entry->second;
    images.push_back({listed->content, {listed->group, copy_group}, names(row.cells[1]), names(row.cells[2])});
    unmatched.erase(entry);
  }
  std::stable_sort(images.begin(), images.end(),
                   [](const auto& a, const auto& b) { return a.identity() < b.identity(); });
  return images;
}

using Pair = std::array<const HeldOutImage*, 2>;

std::vector<Pair> pairs_of(const std::vector<HeldOutImage>& first, const std::vector<HeldOutImage>& second) {
  std::vector<Pair> pairs;
  auto other = second.begin();
  for (const HeldOutImage& image : first) {
    while (other != second.end() && other->identity() < image.identity()) ++other;
    if (other != second.end() && other->identity() == image.identity()) pairs.push_back({&image, &*other++});
  }
  return pairs;
}

// The unit of each pair. Two images share a unit if either run has them in one group.
std::vector<std::uint64_t> units_in(const std::vector<Pair>& pairs) {
  std::vector<UnitLink> links;
  std::map<std::pair<std::size_t, std::string_view>, std::uint64_t> first_in;  // by kind and name of group
  std::vector<std::uint64_t> contents;
  for (const Pair& pair : pairs) {
    const std::uint64_t content = contents.emplace_back(pair[0]->content);
    std::size_t kind = 0;
    for (const HeldOutImage* image : pair) {
      for (const std::string& group : image->groups) {
        if (!group.empty()) links.push_back({content, first_in.try_emplace({kind, group}, content).first->second});
        ++kind;
      }
    }
  }
  return with_joined_units(std::move(contents), links);
}

class PairedAccuracy {
 public:
  void add(std::uint64_t unit, bool first_right, bool second_right) {
    right_[0] += first_right ? 1 : 0;
    right_[1] += second_right ? 1 : 0;
    differences_.push_back({unit, (second_right ? 1 : 0) - (first_right ? 1 : 0)});
  }

  [[nodiscard]] io::Json fields() const {
    const GroupSums sums(GroupSums::counts_of(differences_));
    const Interval interval = sums.difference_interval();
    const double images = sums.images();
    return {{"images", static_cast<std::size_t>(images)},
            {"accuracies", {right_[0] / images, right_[1] / images}},
            {"difference", sums.mean()},
            {"interval", {interval.low, interval.high}},
            {"p_value", sums.sign_p_value()}};
  }

 private:
  std::array<double, 2> right_{};
  std::vector<GroupValue> differences_;
};

std::string line_of(const io::Json& score, const std::string& name) {
  return fmt::format("  {:6.4f}  {:6.4f}  {:+10.4f}  {:+7.4f} to {:+7.4f}  {:8.2g}  {:6}  {}\n",
                     score["accuracies"][0].get<double>(), score["accuracies"][1].get<double>(),
                     score["difference"].get<double>(), score["interval"][0].get<double>(),
                     score["interval"][1].get<double>(), score["p_value"].get<double>(),
                     score["images"].get<std::size_t>(), io::printable(name));
}

}  // namespace

io::Json compare_runs(const io::RunDirectory& first, const io::RunDirectory& second) {
  const std::array images{held_out_images(first), held_out_images(second)};
  const std::vector<Pair> pairs = pairs_of(images[0], images[1]);
  if (pairs.empty()) {
    throw io::InputError("{} and {} share no held-out image with the same label; compare runs on one corpus and split",
                         first.root().string(), second.root().string());
  }
  const std::vector<std::uint64_t> units = units_in(pairs);
  PairedAccuracy whole;
  std::map<std::string, PairedAccuracy> by_class;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const auto& [a, b] = pairs[i];
    whole.add(units[i], a->predicted == a->labels, b->predicted == b->labels);
    for (const std::string& label : a->labels) by_class[label].add(units[i], a->was_given(label), b->was_given(label));
  }
  io::Json comparison{{"runs", {first.root().string(), second.root().string()}}};
  comparison.update(whole.fields());
  comparison["groups"] = std::set(units.begin(), units.end()).size();
  comparison["unpaired"] = {images[0].size() - pairs.size(), images[1].size() - pairs.size()};
  comparison["classes"] = io::Json::array();
  for (const auto& [name, score] : by_class) {
    comparison["classes"].push_back({{"name", name}});
    comparison["classes"].back().update(score.fields());
  }
  return comparison;
}

std::string comparison_text(const io::Json& comparison) {
  const std::vector<std::string> runs = comparison["runs"];
  const std::size_t images = comparison["images"], groups = comparison["groups"];
  const std::vector<std::size_t> unpaired = comparison["unpaired"];
  std::string text = fmt::format("First: {}\nSecond: {}\n{} held-out images in both{}.\n", runs[0], runs[1], images,
                                 groups < images ? fmt::format(", in {}", io::counted(groups, "group")) : "");
  if (unpaired[0] + unpaired[1] > 0) {
    text += fmt::format(
        "Left out, since the other run lacks them or gives them another label: {} of the first's, and {} of the "
        "second's.\n",
        unpaired[0], unpaired[1]);
  }
  text += comparison["p_value"] < kSignificance
              ? fmt::format("The {} is more accurate.\n", comparison["difference"] > 0 ? "second" : "first")
              : "These images do not tell the runs apart.\n";
  text += "\n   first  second  difference        95% interval   p-value  images\n" + line_of(comparison, "all") + "\n";

  std::vector<io::Json> classes = comparison["classes"];
  if (classes.size() > kListedClasses) {
    text += fmt::format("The {} of {} classes that differ most clearly:\n", kListedClasses, classes.size());
    std::stable_sort(classes.begin(), classes.end(),
                     [](const auto& a, const auto& b) { return a["p_value"] < b["p_value"]; });
    classes.resize(kListedClasses);
  }
  for (const io::Json& item : classes) text += line_of(item, item["name"]);
  return text + "\nOf many classes, one in twenty can reach a p-value of 0.05 by chance.\n";
}

}  // namespace imk
