#include "pipeline/outputs/timings.hpp"

#include "io/system/machine.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/simd.hpp"

namespace imk {

void write_timings(Job& job, const io::Path& path, const TimingFacts& facts) {
  const auto timings = job.timers.over_ranks();
  if (!job.world.is_root()) return;
  const auto earlier = [&](const std::string& pointer) {
    return facts.earlier.is_null() ? 0.0 : facts.earlier.value(io::Json::json_pointer(pointer), 0.0);
  };
  io::Json stages;
  for (const mpi::StageTiming& timing : timings) {
    const std::string at = "/stages/" + timing.name + "/";
    io::Json& stage = stages[timing.name];
    for (const auto& [name, seconds] : {std::pair("seconds", timing.seconds),
                                        {"min_work_seconds", timing.min_work_seconds},
                                        {"mean_work_seconds", timing.mean_work_seconds},
                                        {"max_work_seconds", timing.max_work_seconds},
                                        {"communication_seconds", timing.communication_seconds}}) {
      stage[name] = seconds + earlier(at + name);
    }
    for (const auto& [name, bytes] : {std::pair("peak_memory_bytes", timing.peak_memory_bytes),
                                      {"total_memory_bytes", timing.total_memory_bytes}}) {
      stage[name] = static_cast<std::size_t>(std::max(bytes, earlier(at + name)));
    }
    stage["bytes_read"] = static_cast<std::size_t>(timing.bytes_read + earlier(at + "bytes_read"));
  }
  const std::string gpu = job.gpu.empty() && !facts.earlier.is_null() ? facts.earlier.value("gpu", "") : job.gpu;
  io::write_json(path, {{"nodes", job.world.nodes()},
                        {"ranks", job.world.size()},
                        {"threads", thread_count()},
                        {"cpu", io::cpu_name()},
                        {"instruction_set", instruction_set_name()},
                        {"device", gpu.empty() ? "cpu" : "gpu"},
                        {"gpu", gpu},
                        {"simulated", mpi::is_simulated()},
                        {"images", facts.images},
                        {"resumed", facts.resumed},
                        {"work", facts.work},
                        {"dataset", facts.dataset},
                        {"seconds", job.timers.elapsed() + earlier("/seconds")},
                        {"stages", stages}});
}

}  // namespace imk
