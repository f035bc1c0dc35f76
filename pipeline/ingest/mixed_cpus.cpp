#include "pipeline/ingest/mixed_cpus.hpp"

#include <fmt/format.h>

#include <opencv2/core/utility.hpp>

#include "io/text/text.hpp"

namespace imk {
namespace {

std::string library_instruction_sets() {
  std::vector<std::string> names;
  for (const int feature :
       {CV_CPU_SSE4_1, CV_CPU_AVX, CV_CPU_AVX2, CV_CPU_AVX512_SKX, CV_CPU_AVX_512VNNI, CV_CPU_NEON}) {
    if (cv::checkHardwareSupport(feature)) names.push_back(cv::getHardwareFeatureName(feature));
  }
  return names.empty() ? "baseline" : io::join(names, "+");
}

}  // namespace

void warn_of_mixed_cpus(const Job& job, const io::RunDirectory& run, const ShardInventory& shards) {
  if (shards.describer().imported_dimension() > 0) return;
  std::vector<std::string> sets = job.world.gather(std::vector{library_instruction_sets()});
  const bool adds_to_others = job.world.allreduce_or(!shards.own_shards().empty());
  if (!job.world.is_root()) return;
  if (const io::Json stored = io::read_json_if_sound(run.cpus()); !stored.is_null() && adds_to_others) {
    for (const std::string earlier : stored["instruction_sets"]) sets.push_back(earlier);
  }
  sets = sorted_set(std::move(sets));
  io::write_json(run.cpus(), {{"instruction_sets", sets}});
  if (sets.size() == 1) return;
  job.warn(
      fmt::format("features are extracted on CPUs with different instruction sets ({}). OpenCV and ONNX Runtime round "
                  "differently on "
                  "each, so results may depend on which node took an image. Ask for one kind of node, as with "
                  "submit.sh --constraint; "
                  "or, without a network, name the sets that some lack in OPENCV_CPU_DISABLE",
                  io::join(sets, " and ")));
}

}  // namespace imk
