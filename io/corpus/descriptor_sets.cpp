#include <algorithm>
#include <set>

#include "io/corpus/label_column.hpp"
#include "io/corpus/sheet.hpp"
#include "io/corpus/sources.hpp"
#include "io/error.hpp"
#include "io/store/hdf5_api.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

h5::Id open_dataset(const Path& file, const char* name, std::size_t dimensions) {
  const h5::Id opened = h5::open_file(file);
  if (!opened.valid()) throw InputError("{}: not an HDF5 file, or cut short; write it again", file.string());
  h5::Id dataset(H5Dopen2(opened, name, H5P_DEFAULT));
  if (h5::shape_of(dataset).size() != dimensions) {
    throw InputError(
        "{}: no {}-dimensional dataset /{}; the file needs /descriptors (N x d), /offsets (n + 1) and "
        "/labels (n)",
        file.string(), dimensions, name);
  }
  return dataset;
}

template <class T>
std::vector<T> read_all(const Path& file, const char* name, hid_t type, std::size_t width = 1) {
  const h5::Id dataset = open_dataset(file, name, 1);
  std::vector<T> values(h5::shape_of(dataset)[0] * width);
  if (H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()) < 0) {
    throw InputError("{}: cannot read /{}; offsets are integers, and the other lists strings or integers",
                     file.string(), name);
  }
  return values;
}

std::vector<std::string> read_texts(const Path& file, const char* name) {
  const h5::Id type(H5Dget_type(open_dataset(file, name, 1)));
  std::vector<std::string> texts;
  const auto add_numbers = [&](const auto& numbers) {
    for (const auto number : numbers) texts.push_back(fmt::to_string(number));
  };
  if (H5Tget_class(type) == H5T_INTEGER && H5Tget_sign(type) == H5T_SGN_NONE) {
    add_numbers(read_all<std::uint64_t>(file, name, H5T_NATIVE_UINT64));
  } else if (H5Tget_class(type) == H5T_INTEGER) {
    add_numbers(read_all<std::int64_t>(file, name, H5T_NATIVE_INT64));
  } else if (H5Tget_class(type) != H5T_STRING) {
    add_numbers(read_all<double>(file, name, H5T_NATIVE_DOUBLE));
  } else if (H5Tis_variable_str(type) > 0) {
    for (char* text : read_all<char*>(file, name, type)) {
      texts.push_back(trimmed(text == nullptr ? "" : text));
      H5free_memory(text);
    }
  } else {
    const std::size_t width = H5Tget_size(type);
    const auto padded = read_all<char>(file, name, type, width);
    for (std::size_t at = 0; at < padded.size(); at += width) {
      texts.push_back(trimmed({&padded[at], strnlen(&padded[at], width)}));
    }
  }
  return texts;
}

// Fills in each set's label, path, group, and split or fold, from the file's datasets.
void read_columns(const Path& file, bool needs_labels, bool several_labels, Entries& sets, const Notify& notify) {
  const std::vector<std::string> names = h5::names_in(h5::open_file(file));
  std::set<std::string> unused(names.begin(), names.end());
  const auto column = [&](const char* name, bool needed, const auto& set_value) {
    if (unused.erase(name) == 0 && !needed) return false;
    const auto texts = read_texts(file, name);
    if (texts.size() != sets.size()) {
      throw InputError("{}: {} {}, but {} offsets; n sets need n of those and n + 1 offsets", file.string(),
                       texts.size(), name, sets.size() + 1);
    }
    for (std::size_t set = 0; set < sets.size(); ++set) {
      try {
        set_value(sets[set], texts[set]);
      } catch (const std::invalid_argument& problem) {
        throw InputError("{}: set {}: {}", file.string(), set, problem.what());
      }
    }
    return true;
  };
  column("labels", needs_labels, [](Entry& set, const std::string& text) { set.label = clean_label(text); });
  LabelColumn labels{.source = file, .several = several_labels, .for_training = needs_labels};
  for (Entry& set : sets) labels.cells.push_back(&set.label);
  read_label_column(labels, notify);
  column("paths", false, [](Entry& set, const std::string& text) { set.path = text; });
  column("groups", false, [](Entry& set, const std::string& text) { set.group = clean_label(text); });
  const bool has_split = column("split", false, [](Entry& set, const std::string& text) {
    if (!text.empty() || !set.label.empty()) set.split = parse_split(text);
  });
  if (!has_split) {
    column("folds", false, [](Entry& set, const std::string& text) {
      if (!set.label.empty() || parse_number(text).value_or(-1) >= 0) set.fold = parse_fold(text);
    });
  }
  unused.erase("descriptors");
  unused.erase("offsets");
  if (unused.empty()) return;
  notify(fmt::format("{}: unused datasets: {} (imk reads /paths, /groups, and /split or else /folds)", file.string(),
                     some_of({unused.begin(), unused.end()}, 12)));
}

}  // namespace

std::size_t descriptor_dimension(const Path& file) {
  const auto held = h5::lock();
  const std::size_t dimension = h5::shape_of(open_dataset(file, "descriptors", 2))[1];
  if (dimension == 0) throw InputError("{}: /descriptors has no columns; it must be N x d", file.string());
  return dimension;
}

Entries list_descriptor_sets(const Path& file, bool needs_labels, bool several_labels, const Notify& notify) {
  const auto held = h5::lock();
  const auto rows = static_cast<std::int64_t>(h5::shape_of(open_dataset(file, "descriptors", 2))[0]);
  const auto offsets = read_all<std::int64_t>(file, "offsets", H5T_NATIVE_INT64);
  const std::size_t sets = std::max<std::size_t>(offsets.size(), 1) - 1;
  Entries entries(sets, file_entry(file, ""));
  for (std::size_t set = 0; set < sets; ++set) entries[set].path = std::to_string(set);
  read_columns(file, needs_labels, several_labels, entries, notify);
  for (std::size_t set = 0; set < sets; ++set) {
    const std::int64_t first = offsets[set], last = offsets[set + 1];
    if (last < first || last > rows || (set == 0 && first != 0) || (set + 1 == sets && last != rows)) {
      throw InputError("{}: set {} has offsets {} to {}; /offsets must rise from 0 to the {} rows of /descriptors",
                       file.string(), set, first, last, rows);
    }
    if (last == first) throw InputError("{}: set {} is empty; remove it, or give it a descriptor", file.string(), set);
    Entry& entry = entries[set];
    entry.storage = Storage::kDescriptorRows;
    entry.offset = static_cast<std::uint64_t>(first);
    entry.size = entry.rows = static_cast<std::uint64_t>(last - first);
  }
  return entries;
}

}  // namespace imk::io
