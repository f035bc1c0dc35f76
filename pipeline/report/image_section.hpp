#pragma once

#include "pipeline/report/html.hpp"

namespace imk {

// The report's pictures and files, from details.json. Each is empty if there is nothing to show.
Html copy_pictures(const io::Json& details);
Html mistake_pictures(const io::Json& details);
Html example_pictures(const io::Json& details);
Html point_pictures(const io::Json& details);
Html skipped_files(const io::Json& details);

}  // namespace imk
