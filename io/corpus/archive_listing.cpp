#include "io/corpus/archive_listing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "io/archive/archive.hpp"
#include "io/corpus/json_fields.hpp"
#include "io/corpus/label_lists.hpp"
#include "io/corpus/labels.hpp"
#include "io/corpus/missing_labels.hpp"
#include "io/corpus/names.hpp"
#include "io/corpus/samples.hpp"
#include "io/error.hpp"
#include "io/text/csv.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

using Member = ArchiveReader::Member;

constexpr std::uint64_t kLargestSidecar = 1 << 20;  // a larger .json holds a whole corpus's annotations
constexpr std::size_t kLongestList = 1 << 16;       // enough for a flag for each of 10,000 labels

struct Listing {
  SheetColumns names;  // of the fields and columns to read
  const FileFilter& filter;
  Entries entries;
  std::vector<MetadataFile> metadata;
  std::set<std::string> views;   // of the images that are left out
  std::set<std::string> fields;  // of the .json files that lack the label's
  std::vector<std::string> warnings;
};

// One archive's own members.
class Contents {
 public:
  // `path` is the archive's own, and `number` is its place in the archive that holds it, if one does.
  Contents(const Entry& seed, std::string path, std::optional<std::uint64_t> number, Listing& listing)
      : seed_(seed), path_(std::move(path)), number_(number), listing_(listing) {}

  void list(ArchiveReader& reader) {
    while (const auto member = reader.next()) {
      if (!is_clutter(member->name) && (member->regular || !member->link.empty())) take(reader, *member);
    }
    if (!reader.end_problem().empty()) listing_.warnings.push_back(reader.name() + ": " + reader.end_problem());
    for (const Sample& sample : samples_of(names_)) add_entry(sample);
  }

 private:
  struct Kept {
    Member member;
    std::string label, group, stratum, bag;  // that a .cls or .json holds
  };

  void take(ArchiveReader& reader, const Member& member) {
    const std::string path = path_ + "/" + member.name, lower = lowercase(member.name);
    const bool sidecar = (lower.ends_with(".cls") || lower.ends_with(".json")) && member.size <= kLargestSidecar;
    if (is_archive_name(member.name) && member.regular) {
      if (number_) {
        listing_.warnings.push_back(reader.name() + "/" + member.name +
                                    " is two archives deep, and is left out; unpack the outer one");
        return;
      }
      if (listing_.filter.excludes({.path = path})) return;
      ArchiveReader inner(reader, member);
      Contents(seed_, path, member.number, listing_).list(inner);
    } else if (is_metadata_name(member.name)) {
      if (listing_.filter.excludes({.path = path})) return;
      SheetBytes sheet(reader.name() + "/" + member.name, member.size);
      reader.read_in_pieces([&](std::string_view piece) { sheet.add(piece); });
      listing_.metadata.push_back({path, reader.name() + "/" + member.name, std::move(sheet.bytes)});
    } else if (sidecar || is_input_name(member.name)) {
      Kept& kept = kept_.emplace_back(Kept{member});
      if (sidecar) read_sidecar(reader, lower.ends_with(".json"), kept);
      if (member.link.empty()) files_[member.name] = names_.size();
      names_.push_back(member.name);
    }
  }

  void read_sidecar(ArchiveReader& reader, bool json, Kept& kept) try {
    std::string text;
    reader.read_in_pieces([&](std::string_view piece) { text += piece.substr(0, kLargestSidecar - text.size()); });
    if (json) {
      read_fields(text, kept);
    } else {
      kept.label = clean_label(text.starts_with("\ufeff") ? text.substr(3) : text);
    }
    const std::size_t longest_label = is_printed_list(kept.label) ? kLongestList : kLongestCell;
    if (kept.label.size() > longest_label ||
        std::max({kept.group.size(), kept.stratum.size(), kept.bag.size()}) > kLongestCell) {
      throw std::invalid_argument(
          fmt::format("its label or group is past the limit of {} bytes; shorten it", longest_label));
    }
  } catch (const std::invalid_argument& problem) {
    throw InputError("{}/{}: {}", reader.name(), kept.member.name, problem.what());
  }

  void read_fields(const std::string& text, Kept& kept) {
    const Fields fields = json_fields(text).value_or(Fields());
    const SheetColumns& names = listing_.names;
    kept.label = clean_label(field_named(fields, names.label.empty() ? "label" : names.label));
    kept.group = clean_label(field_named(fields, names.group.empty() ? "group" : names.group));
    if (!names.flags().empty()) kept.label = flagged_labels(fields);
    if (!names.stratum.empty()) kept.stratum = clean_label(field_named(fields, names.stratum));
    if (!names.bag.empty()) kept.bag = clean_label(field_named(fields, names.bag));
    if (!kept.label.empty() || seen_fields_.size() > kListedFields) return;
    for (const auto& field : fields) seen_fields_.insert(field.first);
  }

  [[nodiscard]] std::string flagged_labels(const Fields& fields) const {
    const std::vector<std::string> names = listing_.names.flags();
    std::vector<std::string> cells;
    cells.reserve(names.size());
    for (const std::string& name : names) cells.push_back(trimmed(field_named(fields, name)));
    return labels_from_flags(names, cells, listing_.names.several_labels);
  }

  // What a link leads to; null if the archive does not hold that.
  [[nodiscard]] const Kept* target_of(std::size_t position) const {
    const std::string& link = kept_[position].member.link;
    if (link.empty()) return &kept_[position];
    const auto target = files_.find(link);
    return target == files_.end() ? nullptr : &kept_[target->second];
  }

  void add_entry(const Sample& sample) {
    const std::string& name = names_[sample.image];
    Entry entry{.path = path_ + "/" + name, .file = seed_.file, .stamp = seed_.stamp};
    if (const std::size_t turn = ++uses_[name]; turn > 1) {
      const std::size_t dot = without_extension(entry.path).size();
      entry.path.insert(dot, fmt::format("#{}", turn));
    }
    const Kept* cls = sample.cls ? target_of(*sample.cls) : nullptr;
    const Kept* json = sample.json ? target_of(*sample.json) : nullptr;
    if (cls != nullptr && listing_.names.label.empty()) entry.label = cls->label;
    if (json != nullptr) {
      entry.group = json->group;
      entry.stratum = json->stratum;
      entry.bag = json->bag;
      if (cls == nullptr || !listing_.names.label.empty()) entry.label = json->label;
      if (entry.label.empty()) listing_.fields.insert(seen_fields_.begin(), seen_fields_.end());
    }
    entry.own_label_file = !entry.label.empty();
    for (const std::size_t other : sample.other_images) add_view(other, entry);
    locate(target_of(sample.image), entry);
    listing_.entries.push_back(std::move(entry));
  }

  // It has its sample's label and group, if it is taken at all.
  void add_view(std::size_t position, Entry view) {
    view.path = path_ + "/" + names_[position];
    if (!listing_.filter.asks_for(view)) {
      listing_.views.insert(view_of(names_[position]));
      return;
    }
    locate(target_of(position), view);
    listing_.entries.push_back(std::move(view));
  }

  void locate(const Kept* image, Entry& entry) const {
    if (image == nullptr) {
      entry.problem = "a link to a file that the archive does not hold";
      return;
    }
    const Member& member = image->member;
    entry.size = member.size;
    if (member.offset) {
      entry.offset = *member.offset;
    } else {
      entry.storage = number_ ? Storage::kNested : Storage::kCompressed;
      entry.offset = number_.value_or(0) << kInnerNumberBits | member.number;
    }
  }

  static constexpr std::size_t kListedFields = 12;

  const Entry& seed_;
  std::string path_;
  std::optional<std::uint64_t> number_;
  Listing& listing_;

  std::vector<std::string> names_;
  std::vector<Kept> kept_;  // for each of those
  std::unordered_map<std::string, std::size_t> files_, uses_;
  std::set<std::string> seen_fields_;
};

}  // namespace

Entries list_archive(const Entry& seed, const CorpusSource& source) {
  SheetColumns fields = source.columns;
  fields.path.clear();
  if (!source.labels.empty()) fields.label.clear();  // that name is then the sheet's
  Listing listing{fields, source.filter};
  ArchiveReader reader(seed.file);
  Contents(seed, seed.path, std::nullopt, listing).list(reader);
  Entries& entries = listing.entries;
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) { return a.path < b.path; });

  const Notify warn = [&](const std::string& text) { listing.warnings.push_back(text); };
  apply_metadata(mpi::self(), entries, std::move(listing.metadata), fields, source.use_of_metadata(), warn);
  if (!listing.views.empty()) {
    warn("a sample is one image, so these further members of samples are left out: " +
         some_of({listing.views.begin(), listing.views.end()}));
  }
  if (!listing.fields.empty() && source.labels.empty()) {
    warn(fmt::format("samples have a .json without a value for '{}' (found: {}); --label-column names the field",
                     fields.label.empty() ? "label" : fields.label,
                     some_of({listing.fields.begin(), listing.fields.end()}, 12)));
  }
  for (std::string& text : listing.warnings) entries.push_back({.problem = std::move(text)});
  return std::move(entries);
}

}  // namespace imk::io
