#pragma once

#include "io/error.hpp"
#include "io/store/joint_file.hpp"
#include "io/store/record.hpp"
#include "pipeline/runtime/distributed_matrix.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

inline io::Path record_path(const io::Path& folder, const std::string& kind, const io::Key& key) {
  return folder / (kind + "-" + key.hex() + ".h5");
}

// Collective. Loads the record of this kind and key. If it is missing or damaged, all ranks call `compute`, and the
// root stores its result. Only the root's return value is valid.
template <class Compute>
auto root_record(Job& job, const io::Path& folder, const std::string& kind, const io::Key& key,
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
  if (!job.world.allreduce_or(missing)) return record;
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

// Like root_record, for a matrix of which each rank reads or writes an even block of rows.
template <class Compute>
DistributedMatrix distributed_record(Job& job, const io::Path& folder, const std::string& kind, const io::Key& key,
                                     const Compute& compute) {
  const io::Path path = record_path(folder, kind, key);
  try {
    const io::JointReader file(job.world, path, kind);
    Matrix local;
    local.values = file.read<float>(kind);
    const io::Shape shape = file.head().shape(kind);
    local.reshape(local.values.size() / shape.at(1), shape[1]);
    return {std::move(local), job.world.block(shape[0]).first, shape[0]};
  } catch (const io::DamagedFile& damage) {
    if (std::filesystem::exists(path)) job.warn(std::string(damage.what()) + "; computing it again");
  }
  DistributedMatrix rows = compute();
  io::JointWriter file(job.world, path, kind);
  file.write(kind, rows.local.values, rows.local.columns);
  file.commit();
  if (job.world.is_root()) job.hooks.task_done(kind, key.hex());
  job.world.barrier();
  return rows;
}

// Like root_record, but the return value is valid on every rank.
template <class Compute>
auto stored_record(Job& job, const io::Path& folder, const std::string& kind, const io::Key& key,
                   const Compute& compute) {
  bool computed = false;
  auto record = root_record(job, folder, kind, key, [&] {
    computed = true;
    return compute();
  });
  if (!computed && !job.world.is_root())
    read_record(io::FileReader(record_path(folder, kind, key), kind), kind, record);
  return record;
}

}  // namespace imk
