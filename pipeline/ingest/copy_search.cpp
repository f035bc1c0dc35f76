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

// Collective. Calls `read` for the inputs with these ascending contents, on any thread. It passes over those that have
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
      } catch (const io::BadImage&) {  // its caller finds it lacking
      }
    }
  });
}

struct SignedInputs {
  Contents contents;
  std::vector<std::int8_t> signatures;
};

void describe(io::Like<SignedInputs> auto& record, const auto& member) {
  member("contents", record.contents);
  member("signatures", record.signatures);
}

// Collective, and for the first rank: of inputs whose shards are from before they held such signatures.
SignedInputs signed_again(const CopySearch& search, const Contents& contents) {
  const Describer signing = search.shards.describer().narrowed({});
  return root_record(search.job, search.run.fits(), "signatures", signing.key().with(contents), [&] {
    std::mutex mutex;
    std::vector<mpi::Keyed<std::vector<std::int8_t>>> found;
    read_again(search, contents, [&](io::EntryReader& reader, io::Entry& file) {
      Description description;
      describe_entry(signing, reader, file, description);
      const std::lock_guard lock(mutex);
      found.push_back({file.content, std::move(description.inputs.signatures)});
    });
    SignedInputs all;
    for (const auto& [content, signature] : sorted_set(search.job.world.gather(std::move(found)))) {
      all.contents.push_back(content);
      all.signatures.insert(all.signatures.end(), signature.begin(), signature.end());
    }
    return all;
  });
}

// Collective. An input that has none gets zeros.
Signatures signatures_of(const CopySearch& search) {
  const Job& job = search.job;
  const std::size_t size = search.shards.describer().signature_size();
  SignedInputs own{.contents = {0}, .signatures = std::vector<std::int8_t>(size)};
  const auto add = [&](const Contents& contents, const std::vector<std::int8_t>& signatures) {
    own.contents.insert(own.contents.end(), contents.begin(), contents.end());
    own.signatures.insert(own.signatures.end(), signatures.begin(), signatures.end());
  };
  for (const ShardSummary& shard : search.shards.own_shards()) add(shard.inputs.contents, shard.inputs.signatures);
  Contents wanted;
  for (const std::size_t i : job.world.block(search.inputs.size())) {
    wanted.push_back(search.inputs[i].content);
  }
  const auto find_rows = [&] {
    std::vector<mpi::Keyed<std::uint32_t>> table;
    auto row = static_cast<std::uint32_t>(job.world.exscan_sum(own.contents.size()));
    for (const std::uint64_t content : own.contents) table.push_back({content, row++});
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
    const SignedInputs more = signed_again(search, sorted_set(job.world.allgather(std::move(lacking))));
    add(more.contents, more.signatures);
    rows = find_rows();
    if (const std::size_t gone = job.world.allreduce_sum(std::ranges::count(rows, 0U)); gone > 0) {
      job.warn(fmt::format("{} cannot be read again, so their near-copies are not found", io::counted(gone, "input")));
    }
  }
  return {.values = allgather_per_node(job.world, std::move(own.signatures)),
          .rows = allgather_per_node(job.world, std::move(rows)),
          .size = size};
}

std::vector<UnitLink> copied_sets(const CopySearch& search, const Signatures& signatures, bool with_test_images) {
  const Job& job = search.job;
  std::vector<mpi::Keyed<std::uint64_t>> by_exact_hash;
  std::vector<std::uint64_t> hashes, askers;
  for (const std::size_t i : job.world.block(search.inputs.size())) {
    const DatasetInput& input = search.inputs[i];
    if (signatures.rows[i] == 0 || (!with_test_images && search.dataset.is_test_image(input.image))) continue;
    SetSignature own;
    std::memcpy(own.hashes.data(), signatures[i].data(), sizeof(own.hashes));
    by_exact_hash.push_back({own.hashes[0], input.content});
    hashes.insert(hashes.end(), own.hashes.begin(), own.hashes.end());
    askers.resize(hashes.size(), input.content);
  }
  std::vector<UnitLink> links;
  for (auto asker = askers.begin(); const auto& copy : mpi::look_up(job.world, std::move(by_exact_hash), hashes)) {
    if (copy && *copy != *asker) links.push_back({*asker, *copy});
    ++asker;
  }
  return links;
}

struct ReadThumbnail {
  std::uint64_t content = 0;
  Thumbnail thumbnail;
};

// Collective. One for each pair.
std::vector<std::int8_t> verdicts_on(const CopySearch& search, std::span<const UnitLink> pairs) {
  Job& job = search.job;
  Contents contents;
  for (const auto& [one, other] : pairs) contents.insert(contents.end(), {one, other});
  const Describer& describer = search.shards.describer();
  return stored_record(job, search.run.fits(), "copies", describer.key().with(contents), [&] {
    std::mutex mutex;
    std::vector<ReadThumbnail> own;
    read_again(search, sorted_set(contents), [&](io::EntryReader& reader, const io::Entry& file) {
      const auto bytes = reader.read(file);
      const ReadThumbnail read{io::hash_bytes(bytes), describer.thumbnail_of(bytes)};
      const std::lock_guard lock(mutex);
      own.push_back(read);
    });
    const Shared<ReadThumbnail> thumbnails =
        allgather_per_node(job.world, std::move(own),
                           [](std::span<ReadThumbnail> all) { std::ranges::sort(all, {}, &ReadThumbnail::content); });
    const auto thumbnail_of = [&](std::uint64_t content) {
      const auto found = std::ranges::lower_bound(thumbnails, content, {}, &ReadThumbnail::content);
      return found != thumbnails.end() && found->content == content ? &found->thumbnail : nullptr;
    };
    const auto own_pairs = job.world.block(pairs.size()).of(pairs);
    std::vector<std::int8_t> verdicts(own_pairs.size(), kUnreadable);
    job.world.for_each("confirming near-copies", own_pairs.size(), [&](std::size_t pair) {
      const Thumbnail *one = thumbnail_of(own_pairs[pair].one), *other = thumbnail_of(own_pairs[pair].other);
      if (one == nullptr || other == nullptr) return;
      verdicts[pair] = show_one_picture(*one, *other) ? kOnePicture : kDifferent;
    });
    return job.world.allgather(std::move(verdicts));
  });
}

// Collective. Of the candidates of all ranks, those that show one picture, ascending. They are judged in waves, in
// which connected ones stand together, so that few thumbnails are held at once and few are read twice.
Shared<UnitLink> confirmed(const CopySearch& search, std::vector<UnitLink> own) {
  constexpr std::size_t kPairsPerWave = 1 << 15;
  const Job& job = search.job;
  const Shared<UnitLink> all =
      allgather_per_node(job.world, sorted_set(mpi::sample_sort(job.world, std::move(own), std::identity())));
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
  const auto repeats_one_of_its_side = [&](std::size_t input) {
    for (std::size_t copy = input; copy > 0 && inputs[copy - 1].content == inputs[input].content; --copy) {
      if (is_test(copy - 1) == is_test(input)) return true;
    }
    return false;
  };
  NearCopies found{.neighborhoods = find_neighborhoods(job, signatures, std::not_fn(repeats_one_of_its_side), is_test)};

  std::vector<float> own_reaches(found.neighborhoods.size());
  std::ranges::transform(found.neighborhoods, own_reaches.begin(), &Neighborhood::reach);
  const Shared<float> reaches = allgather_per_node(job.world, std::move(own_reaches));
  std::vector<UnitLink> candidates, in_training;
  for (std::size_t input = job.world.block(inputs.size()).first; const Neighborhood& around : found.neighborhoods) {
    for (const Neighbor& neighbor : around.nearest) {
      const auto [one, other] = std::minmax(inputs[input].content, inputs[neighbor.image].content);
      if (one == other || neighbor.distance > std::min(reaches[input], reaches[neighbor.image])) continue;
      candidates.push_back({one, other});
      if (!is_test(input)) in_training.push_back({one, other});
    }
    ++input;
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
