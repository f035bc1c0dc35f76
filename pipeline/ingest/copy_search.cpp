#include "pipeline/ingest/copy_search.hpp"

#include <cstring>
#include <mutex>

#include "io/corpus/entry_reader.hpp"
#include "pipeline/ingest/listing.hpp"
#include "pipeline/ingest/neighbors.hpp"
#include "pipeline/ingest/reading_list.hpp"
#include "pipeline/model/entry_description.hpp"
#include "pipeline/model/set_signature.hpp"
#include "pipeline/runtime/stored_record.hpp"

namespace imk {
namespace {

constexpr std::size_t kFilesPerTask = 16;
enum Verdict : std::int8_t { kDifferent, kOnePicture, kUnreadable };

// Collective. Calls `read`, on any thread, for the inputs with these ascending content hashes. Skips inputs that have
// gone or changed.
void read_again(const CopySearch& search, std::span<const std::uint64_t> contents,
                const std::function<void(io::EntryReader&, io::Entry&)>& read) {
  std::set<std::uint64_t> chosen;
  const auto is_wanted = [&](const io::Entry& file) {
    return std::ranges::binary_search(contents, file.content) && io::file_state(file.file).problem.empty() &&
           chosen.insert(file.content).second;
  };
  const ReadingList list(search.job, search.files, entries_where(search.files, is_wanted));
  const auto groups = list.groups("reading for near-copies", kFilesPerTask);
  run_tasks(search.job, groups.tasks, [&](std::size_t group) {
    io::EntryReader reader;
    for (io::Entry& file : list.entries(groups.ranges[group])) {
      try {
        read(reader, file);
      } catch (const io::BadImage&) {  // the caller notices the missing result
      }
    }
  });
}

struct InputSignatures {
  Contents contents;
  std::vector<std::int8_t> signatures;
};

void describe(io::Like<InputSignatures> auto& record, const auto& member) {
  member("contents", record.contents);
  member("signatures", record.signatures);
}

// Collective. Computes the signatures that shards of earlier releases lack. The result is valid on the root only.
InputSignatures recomputed_signatures(const CopySearch& search, const Contents& contents) {
  const Describer without_features = search.shards.describer().narrowed({});
  return root_record(search.job, search.run.fits(), "signatures", without_features.key().with(contents), [&] {
    std::mutex mutex;
    std::vector<mpi::Keyed<std::vector<std::int8_t>>> found;
    read_again(search, contents, [&](io::EntryReader& reader, io::Entry& file) {
      Description description;
      describe_entry(without_features, reader, file, description);
      const std::lock_guard lock(mutex);
      found.push_back({file.content, std::move(description.inputs.signatures)});
    });
    InputSignatures all;
    for (const auto& [content, signature] : sorted_set(search.job.world.gather(std::move(found)))) {
      all.contents.push_back(content);
      all.signatures.insert(all.signatures.end(), signature.begin(), signature.end());
    }
    return all;
  });
}

// Collective. The signatures of all inputs. An input without a signature gets row 0, which is all zeros.
Signatures signatures_of(const CopySearch& search) {
  const Job& job = search.job;
  const std::size_t size = search.shards.describer().signature_size();
  InputSignatures local{.contents = {0}, .signatures = std::vector<std::int8_t>(size)};
  const auto add = [&](const Contents& contents, const std::vector<std::int8_t>& signatures) {
    local.contents.insert(local.contents.end(), contents.begin(), contents.end());
    local.signatures.insert(local.signatures.end(), signatures.begin(), signatures.end());
  };
  for (const ShardSummary& shard : search.shards.local_shards()) add(shard.inputs.contents, shard.inputs.signatures);
  Contents wanted;
  for (const std::size_t i : job.world.block(search.inputs.size())) wanted.push_back(search.inputs[i].content);
  const auto find_rows = [&] {
    std::vector<mpi::Keyed<std::uint32_t>> table;
    auto row = static_cast<std::uint32_t>(job.world.exscan_sum(local.contents.size()));
    for (const std::uint64_t content : local.contents) table.push_back({content, row++});
    std::vector<std::uint32_t> rows;
    for (const auto& found : mpi::look_up(job.world, std::move(table), wanted)) rows.push_back(found.value_or(0));
    return rows;
  };
  std::vector<std::uint32_t> rows = find_rows();
  Contents lacking;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] == 0) lacking.push_back(wanted[i]);
  }
  if (job.world.allreduce_or(!lacking.empty())) {
    const InputSignatures more = recomputed_signatures(search, sorted_set(job.world.allgather(std::move(lacking))));
    add(more.contents, more.signatures);
    rows = find_rows();
    if (const std::size_t gone = job.world.allreduce_sum(std::ranges::count(rows, 0U)); gone > 0) {
      job.warn(fmt::format("{} cannot be read again, so their near-copies are not found", io::counted(gone, "input")));
    }
  }
  return {.values = allgather_per_node(job.world, std::move(local.signatures)),
          .rows = allgather_per_node(job.world, std::move(rows)),
          .size = size};
}

// Collective. Links each set of this rank to the sets whose exact hash equals one of the hashes in its signature.
std::vector<UnitLink> copied_sets(const CopySearch& search, const Signatures& signatures, bool with_test_images) {
  const Job& job = search.job;
  std::vector<mpi::Keyed<std::uint64_t>> by_exact_hash;
  std::vector<std::uint64_t> hashes, hashed_sets;
  for (const std::size_t i : job.world.block(search.inputs.size())) {
    const DatasetInput& input = search.inputs[i];
    if (signatures.rows[i] == 0 || (!with_test_images && search.dataset.is_test_image(input.image))) continue;
    SetSignature signature;
    std::memcpy(signature.hashes.data(), signatures[i].data(), sizeof(signature.hashes));
    by_exact_hash.push_back({signature.hashes[0], input.content});
    hashes.insert(hashes.end(), signature.hashes.begin(), signature.hashes.end());
    hashed_sets.resize(hashes.size(), input.content);
  }
  std::vector<UnitLink> links;
  const auto copies = mpi::look_up(job.world, std::move(by_exact_hash), hashes);
  for (std::size_t i = 0; i < copies.size(); ++i) {
    if (copies[i] && *copies[i] != hashed_sets[i]) links.push_back({hashed_sets[i], *copies[i]});
  }
  return links;
}

struct ReadThumbnail {
  std::uint64_t content = 0;
  Thumbnail thumbnail;
};

// Collective. Compares the thumbnails of each pair, and gives every rank all the Verdicts.
std::vector<std::int8_t> verdicts_on(const CopySearch& search, std::span<const UnitLink> pairs) {
  Job& job = search.job;
  Contents contents;
  for (const auto& [one, other] : pairs) contents.insert(contents.end(), {one, other});
  const Describer& describer = search.shards.describer();
  return stored_record(job, search.run.fits(), "copies", describer.key().with(contents), [&] {
    std::mutex mutex;
    std::vector<ReadThumbnail> local;
    read_again(search, sorted_set(contents), [&](io::EntryReader& reader, const io::Entry& file) {
      const auto bytes = reader.read(file);
      const ReadThumbnail read{io::hash_bytes(bytes), describer.thumbnail_of(bytes)};
      const std::lock_guard lock(mutex);
      local.push_back(read);
    });
    const Shared<ReadThumbnail> thumbnails =
        allgather_per_node(job.world, std::move(local),
                           [](std::span<ReadThumbnail> all) { std::ranges::sort(all, {}, &ReadThumbnail::content); });
    const auto thumbnail_of = [&](std::uint64_t content) {
      const auto found = std::ranges::lower_bound(thumbnails, content, {}, &ReadThumbnail::content);
      return found != thumbnails.end() && found->content == content ? &found->thumbnail : nullptr;
    };
    const auto local_pairs = job.world.block(pairs.size()).of(pairs);
    std::vector<std::int8_t> verdicts(local_pairs.size(), kUnreadable);
    job.world.for_each("confirming near-copies", local_pairs.size(), [&](std::size_t pair) {
      const Thumbnail *one = thumbnail_of(local_pairs[pair].one), *other = thumbnail_of(local_pairs[pair].other);
      if (one == nullptr || other == nullptr) return;
      verdicts[pair] = show_same_picture(*one, *other) ? kOnePicture : kDifferent;
    });
    return job.world.allgather(std::move(verdicts));
  });
}

// Collective. The candidate pairs of all ranks that show the same picture, ascending. The pairs are sorted by connected
// component and compared in waves, so that few thumbnails are held at once and few are read twice.
Shared<UnitLink> confirmed(const CopySearch& search, std::vector<UnitLink> local) {
  constexpr std::size_t kPairsPerWave = 1 << 15;
  const Job& job = search.job;
  const Shared<UnitLink> all =
      allgather_per_node(job.world, sorted_set(mpi::sample_sort(job.world, std::move(local), std::identity())));
  const Shared<UnitLink> candidates = compute_per_node(job.world, [&] {
    Contents firsts;
    for (const UnitLink& link : all) firsts.push_back(link.one);
    const Contents clusters = with_joined_units(std::move(firsts), all);
    Indices order = first_indices(all.size());
    std::ranges::stable_sort(order, {}, [&](std::size_t link) { return clusters[link]; });
    return pick(all, order);
  });
  std::vector<UnitLink> kept;
  std::size_t unreadable = 0;
  for (const Range wave : runs_of(candidates.size(), kPairsPerWave)) {
    const std::vector<std::int8_t> verdicts = verdicts_on(search, candidates.subspan(wave.first, wave.size()));
    unreadable += std::ranges::count(verdicts, kUnreadable);
    for (const std::size_t i : job.world.block(wave.size())) {
      if (verdicts[i] != kDifferent) kept.push_back(candidates[wave.first + i]);
    }
  }
  if (unreadable > 0) {
    job.warn(
        fmt::format("{} of near-copies cannot be read again, and count unconfirmed", io::counted(unreadable, "pair")));
  }
  return allgather_per_node(job.world, mpi::sample_sort(job.world, std::move(kept), std::identity()));
}

NearCopies copied_images(const CopySearch& search, const Signatures& signatures) {
  Job& job = search.job;
  const Shared<DatasetInput>& inputs = search.inputs;
  const auto is_test = [&](std::size_t input) { return search.dataset.is_test_image(inputs[input].image); };
  const auto is_repeat_on_same_side = [&](std::size_t input) {
    for (std::size_t copy = input; copy > 0 && inputs[copy - 1].content == inputs[input].content; --copy) {
      if (is_test(copy - 1) == is_test(input)) return true;
    }
    return false;
  };
  NearCopies found{.neighborhoods = find_neighborhoods(job, signatures, std::not_fn(is_repeat_on_same_side), is_test,
                                                       search.run.fits())};

  std::vector<float> local_reaches(found.neighborhoods.size());
  std::ranges::transform(found.neighborhoods, local_reaches.begin(), &Neighborhood::reach);
  const Shared<float> reaches = allgather_per_node(job.world, std::move(local_reaches));
  std::vector<UnitLink> candidates, in_training;
  const mpi::Block block = job.world.block(inputs.size());
  for (const std::size_t input : block) {
    for (const Neighbor& neighbor : found.neighborhoods[input - block.first].nearest) {
      const auto [one, other] = std::minmax(inputs[input].content, inputs[neighbor.image].content);
      if (one == other || neighbor.distance > std::min(reaches[input], reaches[neighbor.image])) continue;
      candidates.push_back({one, other});
      if (!is_test(input)) in_training.push_back({one, other});
    }
  }
  found.links = confirmed(search, std::move(candidates));
  std::erase_if(in_training, [&](const UnitLink& link) {
    return !std::binary_search(found.links.begin(), found.links.end(), link);
  });
  found.training_links = allgather_per_node(job.world, std::move(in_training));
  return found;
}

}  // namespace

Shared<DatasetInput> inputs_of(const Job& job, const io::Entries& examples, const Dataset& dataset) {
  std::vector<mpi::Keyed<std::uint32_t>> images;  // by their entries' numbers
  for (const std::size_t image : job.world.block(dataset.size())) {
    images.push_back({dataset.entries[image], static_cast<std::uint32_t>(image)});
  }
  const auto owner = [&](const auto& row) { return job.world.owner(row.key, dataset.inputs); };
  std::vector<DatasetInput> inputs;
  for (const auto& [entry, image] : job.world.alltoall(std::move(images), owner)) {
    const auto members = examples[entry - job.world.block(dataset.inputs).first].inputs();
    for (const io::Entry& member : members)
      inputs.push_back({member.content, image, static_cast<std::uint32_t>(members.size())});
  }
  return allgather_per_node(job.world, mpi::sample_sort(job.world, std::move(inputs), std::identity()));
}

NearCopies find_near_copies(const CopySearch& search) {
  const Signatures signatures = signatures_of(search);
  if (search.shards.describer().imported_dimension() == 0) return copied_images(search, signatures);
  mpi::World& world = search.job.world;
  NearCopies found{.links = allgather_per_node(world, copied_sets(search, signatures, /*with_test_images=*/true))};
  found.training_links = allgather_per_node(world, copied_sets(search, signatures, /*with_test_images=*/false));
  return found;
}

}  // namespace imk
