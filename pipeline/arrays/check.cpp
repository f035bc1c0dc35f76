#include "pipeline/arrays/check.hpp"

#include <stdexcept>
#include <string>

namespace imk {

void fail_check(const char* condition, const char* file, int line) {
  throw std::logic_error(std::string("a fault in imk itself: ") + condition + " does not hold at " + file + ":" +
                         std::to_string(line));
}

}  // namespace imk
