#pragma once

#include "pipeline/report/html.hpp"

namespace imk {

// The report's mistakes, doubtful labels, points and skipped files, from details.json.
Html image_section(const io::Json& details);

}  // namespace imk
