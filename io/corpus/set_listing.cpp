#include "io/corpus/set_listing.hpp"

#include <algorithm>

#include "io/corpus/entry_reader.hpp"
#include "io/corpus/labels.hpp"
#include "io/corpus/names.hpp"
#include "io/corpus/sources.hpp"
#include "io/error.hpp"
#include "io/text/examples.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

bool is_pickle(const Entry& entry) { return is_pickle_name(entry.own_name()); }

bool is_image(const Entry& entry) { return !entry.is_set() && !is_pickle(entry); }

using Test = std::function<bool(const Entry&)>;

// Whether `odd` files are few enough beside the `usual` ones to be there by accident.
bool are_few(std::size_t odd, std::size_t usual) {
  constexpr std::size_t kUsualForEachOdd = 20, kAlwaysFew = 2;
  return odd < usual && odd <= std::max(kAlwaysFew, usual / kUsualForEachOdd);
}

// Whether more than a few files of one kind share their name with no file of the usual kind.
bool are_many_unpaired(mpi::Communicator& world, const Entries& files, const Test& is_of_kind, const Test& is_usual) {
  std::vector<mpi::Keyed<bool>> usual_hashes;
  std::vector<std::uint64_t> names;
  for (const Entry& file : files) {
    if (is_usual(file)) usual_hashes.push_back({hash_of_name(file.path), true});
    if (is_of_kind(file)) names.push_back(hash_of_name(file.path));
  }
  const std::size_t usual = world.allreduce_sum(usual_hashes.size());
  const std::size_t alone = world.allreduce_sum(
      std::ranges::count(mpi::look_up(world, std::move(usual_hashes), names), std::optional<bool>()));
  return !are_few(alone, usual);
}

Examples examples_of(mpi::Communicator& world, const Entries& entries, const Test& test) {
  Examples examples;
  for (const Entry& entry : entries) {
    if (test(entry)) examples.add(entry.number, entry.path);
  }
  examples.allgather(world);
  return examples;
}

// If a manifest of images lists a few arrays, they are skipped like any other file that is not an image.
void skip_few_arrays(mpi::Communicator& world, Entries& entries) {
  const std::size_t images = world.allreduce_sum(std::ranges::count_if(entries, is_image));
  if (!are_few(world.allreduce_sum(entries.size()) - images, images)) return;
  for (Entry& entry : entries) {
    if (is_image(entry) || !entry.problem.empty()) continue;
    entry.problem = "it is an array of NumPy, HDF5 or PyTorch, and sets cannot be mixed with images";
  }
}

void refuse_pickles(mpi::Communicator& world, const Entries& entries) {
  std::set<std::string> names;
  for (const Entry& entry : entries) {
    if (is_pickle(entry) && entry.problem.empty()) names.insert(entry.own_name());
  }
  if (!world.allreduce_or(!names.empty())) return;
  if (!names.empty()) names = {*names.begin(), *names.rbegin()};
  names = mpi::set_union(world, std::move(names));
  const std::string &first = *names.begin(), &last = *names.rbegin();
  const Path file = first, folder = Path(first.begin(), std::ranges::mismatch(first, last).in1).parent_path();
  const char* program =
      "import sys, numpy, torch; [numpy.save(f.rsplit(\".\", 1)[0] + \".npy\", torch.load(f, map_location=\"cpu\", "
      "weights_only=True).detach().float().numpy()) for f in sys.argv[1:]]";
  const std::string line = shell_command(
      {"find", "-L", folder, "-name", "*" + file.extension().string(), "-exec", "python3", "-c", program, "{}", "+"});
  throw InputError("{} is a pickle of PyTorch's, which imk does not read. This line writes a .npy beside each: {}",
                   file.string(), line);
}

void refuse_mixture(mpi::Communicator& world, const Entries& entries, const Test& is_used) {
  const Examples sets =
      examples_of(world, entries, [&](const Entry& entry) { return is_used(entry) && entry.is_set(); });
  const Examples images =
      examples_of(world, entries, [&](const Entry& entry) { return is_used(entry) && is_image(entry); });
  if (sets.count() == 0 || images.count() == 0) return;
  throw InputError("the corpus mixes sets ({}) with images ({}); take one kind, as with --include '*.npy' or --exclude",
                   sets.text(3), images.text(3));
}

// An archive's sets are read by one thread, from its start.
void read_shapes(mpi::Communicator& world, Entries& entries, std::vector<std::size_t> sets) {
  sort_for_reading(entries, sets);
  std::vector<std::vector<std::size_t>> of_files;
  for (const std::size_t i : sets) {
    if (of_files.empty() || entries[of_files.back()[0]].file != entries[i].file) of_files.emplace_back();
    of_files.back().push_back(i);
  }
  world.for_each("measuring sets", of_files.size(), [&](std::size_t file) {
    EntryReader reader;
    for (const std::size_t i : of_files[file]) {
      try {
        const auto set = reader.open_set(entries[i]);
        entries[i].rows = set->rows();
        entries[i].width = static_cast<std::uint32_t>(set->width());
      } catch (const BadImage& bad) {
        entries[i].problem = bad.what();
      }
    }
  });
}

std::size_t usual_width(mpi::Communicator& world, const Entries& entries) {
  std::map<std::size_t, std::size_t> counts;
  for (const Entry& entry : entries) {
    if (entry.width > 0) ++counts[entry.width];
  }
  counts = mpi::sum_counts(world, counts);
  return counts.empty() ? 0 : std::ranges::max_element(counts, {}, [](const auto& item) { return item.second; })->first;
}

// If sheets name only sets, the pictures of the same names are previews, such as STAMP writes beside a slide's
// features.
void leave_out_previews(mpi::Communicator& world, Entries& files, const Notify& notify) {
  const auto names = [&](const Test& is_of_kind) {
    return world.allreduce_or(
        std::ranges::any_of(files, [&](const Entry& file) { return file.is_named && is_of_kind(file); }));
  };
  if (!names(&Entry::is_set) || names(is_image) || are_many_unpaired(world, files, is_image, &Entry::is_set)) return;
  const Examples previews = examples_of(world, files, is_image);
  std::erase_if(files, is_image);
  if (previews.count() > 0) notify("ignoring the pictures beside the sets that a sheet names: " + previews.text(3));
}

}  // namespace

void leave_out_companions(mpi::Communicator& world, Entries& files, const Notify& notify) {
  if (!world.allreduce_or(!std::ranges::all_of(files, is_image))) return;
  leave_out_previews(world, files, notify);
  const std::size_t images = world.allreduce_sum(std::ranges::count_if(files, is_image));
  const auto is_input_set = [&](const Entry& file) {
    const bool is_plain_hdf5 = !file.is_in_archive() && !is_npy_name(file.path);
    return file.is_set() && (images == 0 || !is_plain_hdf5 || holds_one_set(file.file));  // it may hold a model
  };
  const bool takes_sets = are_many_unpaired(world, files, is_input_set, is_image);
  const bool takes_pickles = images == 0 && are_many_unpaired(world, files, is_pickle, &Entry::is_set);

  Examples left_out;
  std::erase_if(files, [&](const Entry& file) {
    const bool is_left_out = is_pickle(file) ? !takes_pickles : file.is_set() && !takes_sets && !file.is_named;
    if (is_left_out) left_out.add(0, file.path);
    return is_left_out;
  });
  left_out.allgather(world);
  if (left_out.count() == 0) return;
  notify(images == 0 ? "ignoring PyTorch's files: " + left_out.text()
                     : "ignoring files that are not images, of which --include can take the sets: " + left_out.text());
}

void measure_sets(mpi::Communicator& world, Entries& entries, bool for_training, bool with_unlabelled) {
  const auto is_used = [&](const Entry& entry) {
    return entry.problem.empty() && (!for_training || with_unlabelled || !entry.label.empty());
  };
  skip_few_arrays(world, entries);
  refuse_pickles(world, entries);
  std::vector<std::size_t> sets;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].is_set() && entries[i].rows == 0 && is_used(entries[i])) sets.push_back(i);
  }
  if (!world.allreduce_or(!sets.empty())) return;
  refuse_mixture(world, entries, is_used);
  read_shapes(world, entries, sets);
  if (!for_training) return;

  const std::size_t width = usual_width(world, entries);
  Examples bad;
  for (const std::size_t i : sets) {
    const Entry& set = entries[i];
    if (!set.problem.empty()) {
      bad.add(set.number, fmt::format("{}: {}", set.own_name(), set.problem));
    } else if (set.width != width) {
      bad.add(set.number, fmt::format("{}: its width is {}, and that of most sets {}; extract all with one network",
                                      set.own_name(), set.width, width));
    }
  }
  refuse_bad_sets(world, std::move(bad));
}

void refuse_bad_sets(mpi::Communicator& world, Examples bad) {
  bad.allgather(world);
  if (bad.count() == 0) return;
  const std::string more = bad.count() == 1 ? "" : fmt::format("{} sets cannot be used. ", bad.count());
  throw InputError("{}{}. --exclude leaves a set out", more, bad.text());
}

std::size_t imported_dimension_of(mpi::Communicator& world, const Entries& entries) {
  const bool first_of_file =
      !entries.empty() && entries[0].number == 0 && entries[0].storage == Storage::kDescriptorRows;
  const std::size_t of_file = world.allreduce_sum(first_of_file ? descriptor_dimension(entries[0].file) : 0);
  const std::size_t width = of_file > 0 ? of_file : usual_width(world, entries);
  return world.allreduce_or(std::ranges::any_of(entries, is_image)) ? width : std::max<std::size_t>(width, 1);
}

}  // namespace imk::io
