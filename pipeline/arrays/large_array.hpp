#pragma once

#include <cstdlib>
#include <memory>

namespace imk {

// Asks for huge pages, which avoid most page faults and TLB misses when accesses to an array are scattered.
void prefer_huge_pages(void* first, std::size_t bytes);

// Uninitialized floats, aligned to a cache line, on huge pages. A page takes memory only once it is written.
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
