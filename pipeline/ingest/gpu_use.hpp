#pragma once

#include "pipeline/model/describer.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

constexpr const char* kGpuWithoutNetwork = "--device gpu has no effect, since only networks run on a GPU";

// A stretch of work that describes many images. Under --device gpu, it starts each rank's GPU, and gives the rank's
// loops more threads, so that all cores keep decoding while other threads wait for their batches. A job that describes
// nothing thus needs no GPU, even in a folder that keeps the option.
class GpuUse {
 public:
  // Collective.
  GpuUse(Job& job, const Describer& describer);
  GpuUse(const GpuUse&) = delete;
  GpuUse& operator=(const GpuUse&) = delete;
  ~GpuUse();

 private:
  std::size_t usual_threads_;
};

}  // namespace imk
