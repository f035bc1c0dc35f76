#include "io/corpus/tar_shards.hpp"

#include <algorithm>
#include <map>

#include "io/corpus/names.hpp"
#include "io/tar.hpp"
#include "io/text.hpp"

namespace imk::io {
namespace {

// WebDataset pairs files whose names agree up to the first dot.
std::string sample_key(const std::string& name) { return name.substr(0, name.find('.', name.rfind('/') + 1)); }

// `tar cf corpus.tar data/corpus` wraps the class folders in folders that say nothing.
void drop_shared_folders(std::vector<std::string_view>& paths) {
  while (!paths.empty()) {
    const std::string_view top = paths[0].substr(0, paths[0].find('/') + 1);
    const auto inside = [&](std::string_view path) { return path.starts_with(top); };
    const auto deeper = [&](std::string_view path) { return path.find('/', top.size()) != std::string_view::npos; };
    if (top.empty() || !std::all_of(paths.begin(), paths.end(), inside)) return;
    if (std::none_of(paths.begin(), paths.end(), deeper)) return;
    for (auto& path : paths) path.remove_prefix(top.size());
  }
}

std::string first_word(const std::string& path) { return path.substr(0, path.find_first_of("/-_.0123456789")); }

// Tars named train-000.tar and test-000.tar, or kept in train/ and test/, form a split.
void split_by_tar_name(Entries& entries, const Entries& tars, const Notify& notify) {
  SplitNames splits;
  const auto is_split_name = [&](const Entry& tar) { return splits.note(first_word(tar.path)); };
  if (!std::all_of(tars.begin(), tars.end(), is_split_name) || !splits.complete()) return;
  splits.explain(notify);
  for (Entry& entry : entries) entry.split = splits.of(first_word(entry.path));
}

}  // namespace

Entries list_tar(const Entry& tar) {
  TarReader reader(tar.file);
  std::map<std::string, TarReader::Member> members;  // as on extraction, a later member replaces its namesake
  std::map<std::string, std::string> labels;
  while (auto member = reader.next()) {
    if (is_clutter(member->name) || (!member->regular && member->link.empty())) continue;
    if (is_image_name(member->name)) members[member->name] = *member;
    if (member->name.ends_with(".cls")) {
      Bytes label;
      reader.read(*member, label);
      labels[member->name] = trimmed({reinterpret_cast<const char*>(label.data()), label.size()});
    }
  }
  Entries entries;
  for (const auto& [name, member] : members) {
    Entry entry = tar;
    entry.path += "/" + name;
    auto label = labels.find(name.substr(0, name.rfind('.')) + ".cls");
    if (label == labels.end()) label = labels.find(sample_key(name) + ".cls");
    if (label != labels.end()) entry.label = label->second;
    const auto target = members.find(member.link.empty() ? name : member.link);
    if (target == members.end() || !target->second.link.empty()) {
      entry.problem = "a link to a file that the tar does not hold";
    } else {
      entry.storage = reader.compressed() ? Storage::kCompressed : Storage::kPlain;
      entry.offset = reader.compressed() ? target->second.number : target->second.offset;
      entry.size = target->second.size;
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

Entries list_tar_shards(const Entries& tars, const Spread& spread, const Notify& notify) {
  Entries entries = spread(Lookup::kTar, tars);
  std::map<std::string_view, std::size_t> prefixes;
  for (const Entry& tar : tars) prefixes[tar.file] = tar.path.size() + 1;
  std::vector<std::string_view> members;
  members.reserve(entries.size());
  for (const Entry& entry : entries) members.push_back(std::string_view(entry.path).substr(prefixes[entry.file]));
  drop_shared_folders(members);
  label_by_folder(entries, members, notify);
  split_by_tar_name(entries, tars, notify);
  return entries;
}

}  // namespace imk::io
