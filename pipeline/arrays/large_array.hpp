#pragma once

#include <cstdlib>
#include <memory>

namespace imk {

// Asks for huge pages, which spare most of the faults and TLB misses of an array that is used far apart.
void prefer_huge_pages(void* first, std::size_t bytes);

// Uninitialized floats from the start of a cache line, on huge pages. A page takes memory only once it is written.
class LargeArray {
 public:
  LargeArray() = default;
  explicit LargeArray(std::size_t count);

  [[nodiscard]] float* data() const { return values_.get(); }

 private:
  struct Free {
    void operator()(float* values) const { std::free(values); }
  };
  std::unique_ptr<float, Free> values_;
};

}  // namespace imk
