#include "io/corpus/label_sheets.hpp"

#include <algorithm>
#include <map>

#include "io/corpus/labels.hpp"
#include "io/corpus/spellings.hpp"
#include "io/error.hpp"
#include "io/text/examples.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

// Replaces each patient's row by a row for each file that `sheets_of_files` list for that patient. The row of a patient
// without such files stays, since it may still be a prefix row.
void name_files(const std::vector<std::string>& sheets_of_files, const SheetColumns& named, Sheet& patients) {
  const SheetColumns by_patient{.path = named.path, .group = patients.column_of_patients, .split = "none"};
  const Notify told_elsewhere = [](const std::string& /*remark*/) {};
  std::multimap<std::string, std::string> files;
  for (const std::string& sheet : sheets_of_files) {
    for (const Entry& row : read_sheet(sheet, by_patient, SheetUse::kOverridden, told_elsewhere).rows) {
      files.emplace(plain_name(row.group), row.path);
    }
  }
  Entries rows;
  for (Entry& patient : patients.rows) {
    if (patient.group.empty()) patient.group = patient.path;
    const auto [first, last] = files.equal_range(plain_name(clean_label(patient.path)));
    if (first == last) rows.push_back(patient);
    for (auto file = first; file != last; ++file) rows.emplace_back(patient).path = file->second;
  }
  patients.rows = std::move(rows);
}

using LabelTexts = std::vector<std::string>;

// Takes the labels out of the entries, and puts those that are not blank into `labels`.
void take_labels(Entries& entries, LabelTexts& labels) {
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (!entries[i].label.empty()) labels[i] = std::exchange(entries[i].label, "");
  }
}

// Collective. Folders such as months are no classes, which shows when sheets give their images labels of another kind.
void refuse_other_kind_of_label(mpi::Communicator& world, const LabelTexts& of_folders, const LabelTexts& of_sheets,
                                const Path& sheet) {
  std::set<std::string> folders = mpi::set_union(world, std::set(of_folders.begin(), of_folders.end()));
  folders.erase("");
  std::size_t labelled = 0, relabelled = 0, like_a_folder = 0;
  for (std::size_t i = 0; i < of_sheets.size(); ++i) {
    if (of_sheets[i].empty()) continue;
    ++labelled;
    relabelled += of_folders[i].empty() ? 0 : 1;
    like_a_folder += folders.count(of_sheets[i]);
  }
  if (world.allreduce_or(like_a_folder > 0) || 2 * world.allreduce_sum(relabelled) <= world.allreduce_sum(labelled))
    return;
  throw InputError(
      "{} gives other labels to images in the folders {}; give --class-level none if those are no classes, or "
      "--class-level 1 if they are",
      sheet.string(), some_of({folders.begin(), folders.end()}));
}

// Collective. A sheet may cover more than the corpus, but a sheet of picks was made from it.
void refuse_foreign_sheet(mpi::Communicator& world, const Path& file, const Entries& unmatched, std::size_t rows,
                          bool is_of_picks) {
  Examples names;
  for (const Entry& row : unmatched) names.add(row.number, row.path);
  names.allgather(world);
  if (names.count() == 0 || (is_of_picks ? 2 * names.count() <= rows : names.count() < rows)) return;
  throw InputError(
      "{}: {} of its {} name no image of this corpus: {}. Is it another project's? Leave it out of --labels",
      file.string(), names.count(), counted(rows, "row"), names.text(3));
}

// The labelling page saves its sheet among the browser's downloads, so the blank sheet is easily given in its place.
void refuse_blank_picks(const Path& file, const Sheet& sheet) {
  if (!sheet.is_of_picks || !std::ranges::all_of(sheet.rows, &std::string::empty, &Entry::label)) return;
  if (std::ranges::any_of(read_page_answers(file), &PageAnswer::is_unsure)) return;
  throw InputError(
      "{} has no labels yet; put the sheet that its page saved in its place, fill in its column 'label', or leave it "
      "out of --labels",
      file.string());
}

}  // namespace

JoinedSheets join_label_sheets(mpi::Communicator& world, const CorpusSource& source, std::vector<Sheet> sheets,
                               bool own_are_names, Entries& entries, const Notify& notify) {
  const bool with_unlabelled = source.columns.with_unlabelled;
  const bool has_blanks = world.allreduce_or(std::ranges::any_of(entries, &std::string::empty, &Entry::label));
  JoinedSheets joined{.keeps_own_labels =
                          with_unlabelled && has_blanks && any_entry_has(world, entries, &Entry::label)};
  LabelTexts own(entries.size()), given(entries.size());
  take_labels(entries, own);
  sheets.resize(source.labels.size());
  for (std::size_t s = 0; s < sheets.size(); ++s) {
    const Path file = source.labels[s];
    const std::size_t rows = world.allreduce_sum(sheets[s].rows.size());
    const bool is_of_picks = world.allreduce_or(sheets[s].is_of_picks);
    if (world.allreduce_or(sheets[s].has_labels)) joined.with_labels.insert(file.filename());
    Entries unmatched = join_labels(world, entries, std::move(sheets[s]), file, /*folder=*/"", /*no_label=*/"", notify);
    if (with_unlabelled) refuse_foreign_sheet(world, file, unmatched, rows, is_of_picks);
    std::ranges::move(unmatched, std::back_inserter(joined.unmatched));
    take_labels(entries, given);
  }
  if (joined.keeps_own_labels && own_are_names && source.class_level == 0) {
    refuse_other_kind_of_label(world, own, given, source.labels[0]);
  }
  for (std::size_t i = 0; i < entries.size(); ++i) {
    entries[i].label = std::move(given[i].empty() && joined.keeps_own_labels ? own[i] : given[i]);
  }
  return joined;
}

std::vector<Sheet> read_label_sheets(const CorpusSource& source, const std::vector<std::string>& manifests,
                                     const Notify& notify) {
  SheetColumns named = source.columns;
  std::vector<std::string> all = manifests, sheets_of_files;
  all.insert(all.end(), source.labels.begin(), source.labels.end());
  for (std::size_t i = 0; i < all.size() && all.size() > 1 && !source.labels.empty(); ++i) {
    const std::vector<std::string> columns = columns_beside_paths(all[i], source.columns);
    if (!columns.empty()) sheets_of_files.push_back(all[i]);
    named.of_other_sheets.insert(named.of_other_sheets.end(), columns.begin(), columns.end());
  }
  const SheetUse use = source.labels.size() == 1 ? SheetUse::kOnlySheet : SheetUse::kOneOfSeveral;
  std::vector<Sheet> sheets;
  for (const std::string& file : source.labels) {
    Sheet& sheet = sheets.emplace_back(read_sheet(file, named, use, notify));
    if (named.with_unlabelled) refuse_blank_picks(file, sheet);
    if (!sheet.has_labels) notify(fmt::format("{} has no column of labels, and gives none", file));
    if (sheet.column_of_patients.empty()) continue;
    notify(fmt::format("{} has no column of paths, so its rows are joined by '{}'; --path-column names one", file,
                       sheet.column_of_patients));
    name_files(sheets_of_files, named, sheet);
  }
  const bool needs_labels = !named.with_unlabelled || !named.label.empty();
  if (needs_labels && !sheets.empty() && std::ranges::none_of(sheets, &Sheet::has_labels)) {
    throw InputError("none of {} has a column '{}'; name the one of labels with --label-column", some_of(source.labels),
                     named.label_name());
  }
  return sheets;
}

}  // namespace imk::io
