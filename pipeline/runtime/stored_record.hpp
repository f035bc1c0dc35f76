#pragma once

#include "io/error.hpp"
#include "io/record.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

inline io::Path record_path(const io::Path& folder, const std::string& kind, const io::Key& key) {
  return folder / (kind + "-" + key.hex() + ".h5");
}

// Collective. The record of this kind and key, or if that is missing or damaged, `compute()`, which is then stored.
// The first rank's result is the one that counts, and the only one that is read.
template <class Compute>
auto first_ranks_record(Job& job, const io::Path& folder, const std::string& kind, const io::Key& key,
                        const Compute& compute) {
  const io::Path path = record_path(folder, kind, key);
  decltype(compute()) record;
  bool missing = false;
  try {
    if (job.world.is_root()) read_record(io::FileReader(path, kind), kind, record);
  } catch (const io::DamagedFile& damage) {
    if (std::filesystem::exists(path)) job.warn(std::string(damage.what()) + "; computing it again");
    missing = true;
  }
  if (!job.world.any(missing)) return record;
  record = compute();
  if (job.world.is_root()) {
    io::FileWriter file(path, kind);
    write_record(file, kind, record);
    file.commit();
    job.hooks.task_done(kind, key.hex());
  }
  job.world.barrier();
  return record;
}

// The same on every rank.
template <class Compute>
auto stored_record(Job& job, const io::Path& folder, const std::string& kind, const io::Key& key,
                   const Compute& compute) {
  bool computed = false;
  auto record = first_ranks_record(job, folder, kind, key, [&] {
    computed = true;
    return compute();
  });
  if (!computed && !job.world.is_root())
    read_record(io::FileReader(record_path(folder, kind, key), kind), kind, record);
  return record;
}

}  // namespace imk
