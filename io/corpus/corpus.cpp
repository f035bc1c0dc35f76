#include "io/corpus/corpus.hpp"

#include <algorithm>

#include "io/corpus/bags.hpp"
#include "io/corpus/found_inputs.hpp"
#include "io/corpus/label_lists.hpp"
#include "io/corpus/label_sheets.hpp"
#include "io/corpus/labels.hpp"
#include "io/corpus/missing_labels.hpp"
#include "io/corpus/names.hpp"
#include "io/corpus/sources.hpp"
#include "io/corpus/spellings.hpp"
#include "io/error.hpp"
#include "io/text/csv.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace fs = std::filesystem;
namespace {

// Gives the inputs their labels, groups and splits. All ranks take the same steps, each with its part of the entries.
class LabelSettler {
 public:
  LabelSettler(mpi::Communicator& world, const CorpusSource& source, const Notify& notify, FoundInputs found)
      : world_(world), source_(source), notify_(notify), found_(std::move(found)) {}

  Corpus corpus() {
    std::string text = in_words(settle_labels());
    return {std::move(found_.entries), std::move(text), std::move(found_.sheets)};
  }

 private:
  // Refuses an option whose column has given no entry a value. Prediction needs no column but that of the bags.
  void refuse_missing_columns() const {
    const SheetColumns& named = source_.columns;
    const auto require = [&](const char* option, const std::string& column, std::string Entry::*field) {
      if (column.empty() || any_entry_has(world_, found_.entries, field)) return;
      throw InputError("{} '{}': no sheet or .json file gives an image a value of that name; check its spelling",
                       option, column);
    };
    if (source_.needs_labels) require("--group-column", named.group, &Entry::group);
    if (source_.needs_labels) require("--report-by", named.stratum, &Entry::stratum);
    require("--bag-column", named.bag, &Entry::bag);
    if (named.split.empty() || named.split == "none" || !source_.needs_labels) return;
    const auto has_split = [](const Entry& entry) { return entry.split != Split::kNone; };
    if (world_.allreduce_or(std::ranges::any_of(found_.entries, has_split))) return;
    throw InputError("--split-column '{}': no sheet has a column of that name; check its spelling", named.split);
  }

  void require_few_strata() const {
    constexpr std::size_t kMostStrata = 1000;
    if (source_.columns.stratum.empty() || !source_.needs_labels) return;
    std::set<std::string> values;
    for (const Entry& entry : found_.entries) {
      if (values.size() <= kMostStrata) values.insert(entry.stratum);
    }
    if (mpi::set_union(world_, std::move(values)).size() <= kMostStrata) return;
    throw InputError("--report-by '{}' has more than {} values; name a coarser column, such as the site",
                     source_.columns.stratum, kMostStrata);
  }

  // Refuses options that nothing in the corpus would use. Prediction is exempt, since it is often given the options of
  // its run for inputs that have no sheet.
  void refuse_unused_options() const {
    const auto refuse_if = [&](bool is_unused, const char* option, const char* needed) {
      if (!is_unused || !source_.needs_labels || source_.kept_options.contains(option)) return;
      throw InputError("{} is for {}, and {} has none; drop that option", option, needed, some_of(source_.paths));
    };
    const bool has_sheet = !found_.sheets.empty() || !source_.labels.empty() || found_.has_label_column;
    refuse_if(!source_.columns.path.empty() && !has_sheet, "--path-column", "a sheet");
    refuse_if(!source_.columns.label.empty() && !has_sheet, "--label-column",
              "a sheet or .json files with that column");
    refuse_if(!source_.image_root.empty() && !found_.kinds.contains(kInManifest), "--image-root", "a manifest's paths");
    const auto has_level = [&](const Location& location) {
      return std::ranges::count(location.steps, source_.class_level, &Step::level) > 0;
    };
    const bool names_a_level = source_.class_level > 0 && source_.class_level != kNoClassLevel;
    refuse_if(names_a_level && !world_.allreduce_or(std::ranges::any_of(found_.locations, has_level)), "--class-level",
              "class folders at that depth");
  }

  // The bag members that a sheet lists and the corpus lacks. One that --include or --exclude left out is not missing.
  Entries missing_members() {
    std::vector<std::uint64_t> hashes;
    for (const Entry& row : found_.unmatched_members) hashes.push_back(hash_of_name(row.path));
    const auto were_filtered = mpi::look_up(world_, std::move(found_.filtered_hashes), hashes);
    Entries missing;
    for (std::size_t i = 0; i < hashes.size(); ++i) {
      if (!were_filtered[i]) missing.push_back(std::move(found_.unmatched_members[i]));
    }
    return missing;
  }

  void take_labels_of_sheets(bool own_are_names) {
    JoinedSheets joined =
        join_label_sheets(world_, source_, std::move(found_.label_sheets), own_are_names, found_.entries, notify_);
    found_.sheets.insert(found_.sheets.end(), source_.labels.begin(), source_.labels.end());
    if (!joined.keeps_own_labels) found_.label_sources.clear();
    found_.label_sources.merge(joined.with_labels);
    found_.note_unmatched(std::move(joined.unmatched));
  }

  // Unless a sheet has a column of that name, --report-by folder gives each input the folder or archive that holds it.
  void take_folders_for_strata() {
    if (source_.columns.stratum != "folder" || any_entry_has(world_, found_.entries, &Entry::stratum)) return;
    for (Entry& entry : found_.entries) {
      const Path folder = Path(entry.path).parent_path();
      entry.stratum = folder.empty() ? "." : folder;
    }
  }

  Layout settle_labels() {
    const bool by_sheet = !source_.labels.empty();
    refuse_unused_options();
    if (source_.reads_own_labels()) read_samples_labels(world_, found_.entries, source_, notify_);
    const LayoutRules rules{.class_level = source_.class_level,
                            .labels_follow = by_sheet,
                            .reads_own_labels = source_.reads_own_labels(),
                            .for_training = source_.needs_labels};
    Layout layout = read_layout(world_, std::move(found_.locations), rules, found_.entries, notify_);
    found_.entries = rebalance(world_, std::move(found_.entries));
    const bool names_a_column = !source_.columns.label.empty() && !source_.kept_options.contains("--label-column");
    if (names_a_column && !by_sheet && !layout.labels.empty() && !found_.has_label_column) {
      throw InputError(
          "--label-column '{}': the labels come from {}, since no sheet or .json file has that column; give such a "
          "sheet with --labels, or drop the option",
          source_.columns.label, layout.labels);
    }
    if (!layout.labels.empty()) found_.label_sources.insert(layout.labels);
    if (by_sheet) take_labels_of_sheets(/*own_are_names=*/!layout.labels.empty());
    take_folders_for_strata();
    for (Entry& entry : found_.entries) {
      if (source_.columns.several_labels) entry.label = as_label_list(entry.label);
      for (std::string* name : {&entry.path, &entry.label, &entry.group, &entry.stratum, &entry.bag})
        *name = as_utf8(std::move(*name));
    }
    blank_hidden_sides(world_, found_.entries, notify_);
    settle_spellings(world_, found_.entries, notify_);
    refuse_missing_columns();
    mark_incomplete_bags(world_, found_.entries, missing_members());
    require_few_strata();
    settle_split(world_, found_.entries, source_.columns.with_unlabelled, notify_);
    return layout;
  }

  [[nodiscard]] std::string in_words(const Layout& layout) const {
    const auto is_held_out = [](const Entry& entry) { return !entry.label.empty() && entry.split == Split::kTest; };
    const std::size_t unlabelled =
        world_.allreduce_sum(std::ranges::count_if(found_.entries, &std::string::empty, &Entry::label));
    const std::size_t held_out = world_.allreduce_sum(std::ranges::count_if(found_.entries, is_held_out));
    std::string text = fmt::format("{} in {}", counted(found_.count, "input"),
                                   join({found_.kinds.begin(), found_.kinds.end()}, " and "));
    if (unlabelled == found_.count) return text + ", without labels";
    text += ", labelled by " + join({found_.label_sources.begin(), found_.label_sources.end()}, " and ");
    if (unlabelled > 0) text += fmt::format("; {} without a label", unlabelled);
    if (held_out > 0) text += fmt::format("; {} held out", held_out);
    if (held_out > 0 && !layout.sides.empty()) text += ", by the names " + some_of(layout.sides, 4);
    return text;
  }

  mpi::Communicator& world_;
  const CorpusSource& source_;
  const Notify& notify_;
  FoundInputs found_;
};

}  // namespace

std::vector<std::string> expanded(const std::vector<std::string>& patterns) {
  std::vector<std::string> paths;
  for (const std::string& pattern : patterns) {
    if (std::error_code too_long; fs::exists(pattern, too_long)) {
      paths.push_back(pattern);
      continue;
    }
    for (std::string& path : expand_braces(pattern)) paths.push_back(std::move(path));
  }
  return paths;
}

SheetUse CorpusSource::use_of_manifests() const {
  if (!labels.empty()) return columns.with_unlabelled ? SheetUse::kMetadata : SheetUse::kOverridden;
  return needs_labels ? SheetUse::kLabels : SheetUse::kPrediction;
}

Corpus list_corpus(mpi::Communicator& world, const CorpusSource& source, const Notify& notify) {
  return LabelSettler(world, source, notify, find_inputs(world, source, notify)).corpus();
}

}  // namespace imk::io
