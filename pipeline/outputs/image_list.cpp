#include "pipeline/outputs/image_list.hpp"

#include <fmt/format.h>

#include "io/store/joint_file.hpp"
#include "io/text/csv.hpp"

namespace imk {

void write_image_list(const Job& job, const io::Path& path, const io::Entries& entries, const Dataset* dataset,
                      const std::vector<std::optional<StoredFacts>>& facts) {
  const auto line_of = [&](std::size_t i) {
    const io::Entry& entry = entries[i];
    std::string status = "ok", reason = entry.problem, points = "0", copy_group;
    if (entry.label.empty()) {
      status = "unlabelled";
      if (dataset != nullptr && facts[i]) points = std::to_string(facts[i]->points);
    } else if (!reason.empty()) {
      status = "skipped";
    } else if (dataset == nullptr || dataset->size() == 0) {
      points.clear();
    } else if (!dataset->takes(entry)) {
      status = "skipped";
      reason = "its class is smaller than --min-class-size";
    } else {
      if (facts[i].value().status == io::ImageStatus::kNoPoints) status = "no-points";
      points = std::to_string(facts[i]->points);
      const std::size_t group = dataset->copies.group_of(place_in(dataset->contents, entry.content));
      if (group > 0) copy_group = std::to_string(group);
    }
    return fmt::format("{},{},{},{},{},{}\n", io::csv_text(entry.path), io::csv_text(entry.label), status,
                       io::csv_text(reason), points, copy_group);
  };
  io::write_joint_text(job.world, path, "path,label,status,reason,points,copy_group\n", [&](const auto& add) {
    for (std::size_t i = 0; i < entries.size(); ++i) add(line_of(i));
  });
}

}  // namespace imk
