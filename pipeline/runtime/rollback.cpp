#include "pipeline/runtime/rollback.hpp"

#include "pipeline/runtime/stop.hpp"

namespace imk {

Rollback::Rollback(const std::vector<io::Path>& files) {
  for (const io::Path& file : files) {
    if (std::filesystem::exists(file)) texts_[file] = io::read_text(file);
  }
}

Rollback::~Rollback() {
  if (std::uncaught_exceptions() == 0 || stop_was_asked()) return;
  try {
    for (const auto& [file, text] : texts_) io::write_text(file, text);
  } catch (const std::exception&) {  // the failure that is under way is the one to report
  }
}

}  // namespace imk
