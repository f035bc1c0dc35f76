#pragma once

#include "pipeline/costs/workload.hpp"
#include "pipeline/options/config.hpp"

namespace imk {

// The submit.sh command for a planned run, which needs about these bytes a node and seconds.
std::string submit_line(const Config& config, const std::string& run, const Workload& work, double bytes,
                        double seconds);

}  // namespace imk
