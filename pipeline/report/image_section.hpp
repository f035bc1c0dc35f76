#pragma once

#include "pipeline/report/html.hpp"

namespace imk {

// The parts of the report that show single images and files, from details.json.
Html copy_pictures(const io::Json& details);
Html mistake_pictures(const io::Json& details);
Html example_pictures(const io::Json& details);
Html point_pictures(const io::Json& details);
Html skipped_files(const io::Json& details);

}  // namespace imk
