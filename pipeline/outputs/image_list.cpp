#include "pipeline/outputs/image_list.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/csv.hpp"

namespace imk {

void write_image_list(const io::Path& path, const io::Entries& entries, const ShardInventory* store,
                      const std::vector<std::string>& dropped_classes) {
  io::TextFile file(path, "path,label,status,reason,points\n");
  for (const io::Entry& entry : entries) {
    std::string status = "ok", reason = entry.problem, points = "0";
    if (entry.label.empty()) {
      status = "unlabelled";
    } else if (!reason.empty()) {
      status = "skipped";
    } else if (std::binary_search(dropped_classes.begin(), dropped_classes.end(), entry.label)) {
      status = "skipped";
      reason = "its class is smaller than --min-class-size";
    } else if (store == nullptr) {
      points.clear();
    } else {
      if (store->status(entry.content) == io::ImageStatus::kNoPoints) status = "no-points";
      points = std::to_string(store->points(entry.content));
    }
    file.add(fmt::format("{},{},{},{},{}\n", io::csv_text(entry.path), io::csv_text(entry.label), status,
                         io::csv_text(reason), points));
  }
  file.commit();
}

}  // namespace imk
