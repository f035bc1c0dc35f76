#include "pipeline/ingest/gpu_use.hpp"

#include <fmt/format.h>

#include "pipeline/arrays/parallel.hpp"

namespace imk {

GpuUse::GpuUse(Job& job, const Describer& describer) : usual_threads_(thread_count()) {
  const GpuNetwork* gpu = describer.start_gpu(job.world.node_rank());
  if (gpu == nullptr) return;
  job.world.barrier();  // until every rank has accepted its device
  if (std::exchange(job.gpu, gpu->name()).empty()) {
    job.note(fmt::format("the network runs on {}, in batches of {}, at about {:.4g} images a second", gpu->name(),
                         gpu->batch_size(), 1 / gpu->seconds_per_image()));
  }
  set_thread_count(usual_threads_ + gpu->waiting_threads());
}

GpuUse::~GpuUse() { set_thread_count(usual_threads_); }

}  // namespace imk
