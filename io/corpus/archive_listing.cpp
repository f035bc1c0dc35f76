#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "io/archive/archive.hpp"
#include "io/corpus/json_fields.hpp"
#include "io/corpus/label_column.hpp"
#include "io/corpus/label_lists.hpp"
#include "io/corpus/labels.hpp"
#include "io/corpus/names.hpp"
#include "io/corpus/samples.hpp"
#include "io/corpus/sources.hpp"
#include "io/error.hpp"
#include "io/text/csv.hpp"
#include "io/text/text.hpp"
#include "mpi/communicator/tables.hpp"

namespace imk::io {
namespace {

using Member = ArchiveReader::Member;

constexpr std::uint64_t kLargestSidecar = 1 << 20;  // a larger .json holds a whole corpus's annotations
constexpr std::size_t kLongestList = 1 << 16;       // enough for a flag for each of 10,000 labels

struct Listing {
  SheetColumns names;  // of the .json fields and metadata columns to read
  const FileFilter& filter;
  Entries entries;
  std::vector<MetadataFile> metadata;
  std::set<std::string> views;   // such as "seg.png": the endings of the samples' further images that are left out
  std::set<std::string> fields;  // the field names seen in .json files that give no label
  std::vector<std::string> warnings;
};

// Lists the members of one archive, and of the archives directly inside it.
class ArchiveLister {
 public:
  // `path` is the archive's name in the outputs. `number` is its member number, if it lies in another archive.
  ArchiveLister(const Entry& archive, std::string path, std::optional<std::uint64_t> number, Listing& listing)
      : archive_(archive), path_(std::move(path)), number_(number), listing_(listing) {}

  void list(ArchiveReader& reader) {
    while (const auto member = reader.next()) {
      if (!is_clutter(member->name) && (member->regular || !member->link.empty())) take(reader, *member);
    }
    if (!reader.end_problem().empty()) listing_.warnings.push_back(reader.name() + ": " + reader.end_problem());
    for (const Sample& sample : samples_of(names_)) add_entry(sample);
  }

 private:
  struct KeptMember {
    Member member;
    std::string label, group, stratum, bag;  // if the member is a sidecar (.cls or .json)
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
      ArchiveLister(archive_, path, member.number, listing_).list(inner);
    } else if (is_metadata_name(member.name)) {
      if (listing_.filter.excludes({.path = path})) return;
      SheetBytes sheet(reader.name() + "/" + member.name, member.size);
      reader.read_in_pieces([&](std::string_view piece) { sheet.add(piece); });
      listing_.metadata.push_back({path, reader.name() + "/" + member.name, std::move(sheet.bytes)});
    } else if (sidecar || is_input_name(member.name)) {
      KeptMember& kept = kept_.emplace_back(KeptMember{member});
      if (sidecar) read_sidecar(reader, lower.ends_with(".json"), kept);
      if (member.link.empty()) files_[member.name] = names_.size();
      names_.push_back(member.name);
    }
  }

  void read_sidecar(ArchiveReader& reader, bool json, KeptMember& kept) try {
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

  void read_fields(const std::string& text, KeptMember& kept) {
    const Fields fields = json_fields(text).value_or(Fields());
    const SheetColumns& names = listing_.names;
    kept.label = clean_label(field_named(fields, names.label_name()));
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

  // The member at `position`, or its target if it is a link; null if the archive does not hold that target.
  [[nodiscard]] const KeptMember* target_of(std::size_t position) const {
    const std::string& link = kept_[position].member.link;
    if (link.empty()) return &kept_[position];
    const auto target = files_.find(link);
    return target == files_.end() ? nullptr : &kept_[target->second];
  }

  void add_entry(const Sample& sample) {
    const std::string& name = names_[sample.image];
    Entry entry{.path = path_ + "/" + name, .file = archive_.file, .stamp = archive_.stamp};
    const std::size_t occurrence = ++uses_[name];  // a tar may hold one name several times
    if (occurrence > 1) entry.path.insert(without_extension(entry.path).size(), fmt::format("#{}", occurrence));
    const KeptMember* cls = sample.cls ? target_of(*sample.cls) : nullptr;
    const KeptMember* json = sample.json ? target_of(*sample.json) : nullptr;
    if (cls != nullptr && listing_.names.label.empty()) entry.label = cls->label;
    if (json != nullptr) {
      entry.group = json->group;
      entry.stratum = json->stratum;
      entry.bag = json->bag;
      if (cls == nullptr || !listing_.names.label.empty()) entry.label = json->label;
      if (entry.label.empty()) listing_.fields.insert(seen_fields_.begin(), seen_fields_.end());
    }
    entry.label_from_sidecar = !entry.label.empty();
    for (const std::size_t other : sample.other_images) add_view(other, entry);
    locate(target_of(sample.image), entry);
    listing_.entries.push_back(std::move(entry));
  }

  // A sample's further image is listed only if --include asks for it. `view` holds the sample's label and group.
  void add_view(std::size_t position, Entry view) {
    view.path = path_ + "/" + names_[position];
    if (!listing_.filter.asks_for(view)) {
      listing_.views.insert(view_of(names_[position]));
      return;
    }
    locate(target_of(position), view);
    listing_.entries.push_back(std::move(view));
  }

  void locate(const KeptMember* image, Entry& entry) const {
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

  const Entry& archive_;
  std::string path_;
  std::optional<std::uint64_t> number_;
  Listing& listing_;

  std::vector<std::string> names_;
  std::vector<KeptMember> kept_;                        // parallel to `names_`
  std::unordered_map<std::string, std::size_t> files_;  // positions in `names_` of the members that are no links
  std::unordered_map<std::string, std::size_t> uses_;   // how many samples have had each name
  std::set<std::string> seen_fields_;
};

}  // namespace

Entries list_archive(const Entry& archive, const CorpusSource& source) {
  SheetColumns fields = source.columns;
  fields.path.clear();
  if (!source.reads_own_labels()) fields.label.clear();  // --label-column then names a column of that sheet
  Listing listing{fields, source.filter};
  ArchiveReader reader(archive.file);
  ArchiveLister(archive, archive.path, std::nullopt, listing).list(reader);
  Entries& entries = listing.entries;
  std::ranges::sort(entries, {}, &Entry::path);

  const Notify warn = [&](const std::string& text) { listing.warnings.push_back(text); };
  apply_metadata(mpi::self(), entries, std::move(listing.metadata), fields, source.use_of_metadata(), warn);
  if (!listing.views.empty()) {
    warn("a sample is one image, so these further members of samples are left out: " +
         some_of({listing.views.begin(), listing.views.end()}));
  }
  if (!listing.fields.empty() && source.labels.empty()) {
    warn(fmt::format("samples have a .json without a value for '{}' (found: {}); --label-column names the field",
                     fields.label_name(), some_of({listing.fields.begin(), listing.fields.end()}, 12)));
  }
  for (std::string& text : listing.warnings) entries.push_back({.problem = std::move(text)});
  return std::move(entries);
}

void mark_samples_without_labels(mpi::Communicator& world, Entries& samples) {
  if (!world.allreduce_or(std::ranges::any_of(samples, &std::string::empty, &Entry::label))) return;
  std::set<std::string> archives, labels;
  for (const Entry& sample : samples) {
    if (!sample.label_from_sidecar) continue;
    archives.insert(sample.file);
    labels.insert(sample.label);
  }
  labels = mpi::set_union(world, std::move(labels));
  if (labels.empty()) return;
  const auto is_label = [&](const std::string& folder) { return labels.contains(composed(folder)); };
  for (Entry& sample : samples) {
    if (!sample.label.empty()) continue;
    if (archives.contains(sample.file) || std::ranges::none_of(split(sample.path, '/'), is_label))
      sample.label = kLeftUnlabelled;
  }
}

void read_samples_labels(mpi::Communicator& world, Entries& entries, const CorpusSource& source, const Notify& notify) {
  std::map<std::string, std::size_t> positions;  // of each different cell
  std::vector<std::string> cells;
  for (const Entry& entry : entries) {
    if (entry.label_from_sidecar && positions.try_emplace(entry.label, cells.size()).second)
      cells.push_back(entry.label);
  }
  world.alltoall_and_back(cells, mpi::Communicator::to_root<std::string>, [&](std::vector<std::string>& all) {
    LabelColumn column{.source = "the samples' .cls or .json files",
                       .several = source.columns.several_labels,
                       .for_training = source.needs_labels};
    for (std::string& cell : all) column.cells.push_back(&cell);
    if (source.columns.flags().empty()) read_label_column(column, notify);
  });
  for (Entry& entry : entries) {
    if (!entry.label_from_sidecar) continue;
    entry.label = cells[positions.at(entry.label)];
    if (entry.label.empty()) entry.label = kLeftUnlabelled;
  }
}

}  // namespace imk::io
