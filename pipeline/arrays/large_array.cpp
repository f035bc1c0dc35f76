#include "pipeline/arrays/large_array.hpp"

#include <sys/mman.h>

#include <new>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

void prefer_huge_pages(void* first, std::size_t bytes) {
  constexpr std::size_t kHugePage = 2 << 20;
  if (std::align(kHugePage, kHugePage, first, bytes) != nullptr) {
    madvise(first, bytes - bytes % kHugePage, MADV_HUGEPAGE);
  }
}

LargeArray::LargeArray(std::size_t count) {
  constexpr std::size_t kCacheLine = 64;
  const std::size_t bytes = round_up(count * sizeof(float) + 1, kCacheLine);
  values_.reset(static_cast<float*>(std::aligned_alloc(kCacheLine, bytes)));
  if (!values_) throw std::bad_alloc();
  prefer_huge_pages(values_.get(), bytes);
}

}  // namespace imk
