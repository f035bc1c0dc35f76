#include "pipeline/arrays/large_array.hpp"

#include <sys/mman.h>

#include <new>

#include "pipeline/arrays/matrix.hpp"

namespace imk {
namespace {

constexpr std::size_t kCacheLine = 64, kHugePage = 2 << 20;

}  // namespace

void prefer_huge_pages(void* first, std::size_t bytes) {
  if (std::align(kHugePage, kHugePage, first, bytes) != nullptr) {
    madvise(first, bytes - bytes % kHugePage, MADV_HUGEPAGE);
  }
}

// The array starts on a huge page, so ranks that fill their arrays at the same pace reach each new page together.
// Otherwise some rank would be clearing a page in every round, while all others wait.
LargeArray::LargeArray(std::size_t count) {
  const std::size_t bytes = round_up(count * sizeof(float) + 1, kCacheLine);
  const std::size_t alignment = bytes < kHugePage ? kCacheLine : kHugePage;
  values_.reset(static_cast<float*>(std::aligned_alloc(alignment, round_up(bytes, alignment))));
  if (!values_) throw std::bad_alloc();
  prefer_huge_pages(values_.get(), bytes);
}

}  // namespace imk
