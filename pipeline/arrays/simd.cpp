#include "pipeline/arrays/simd.hpp"

#include <hwy/targets.h>

#include <algorithm>
#include <new>

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace imk {
namespace {

constexpr std::align_val_t kVectorAlignment{64};

}  // namespace

std::int64_t available_instruction_sets() {
  const std::int64_t sets = hwy::SupportedTargets() & HWY_TARGETS;
  hwy::GetChosenTarget().Update(sets);
  return sets;
}

void use_instruction_sets(std::int64_t sets) {
  hwy::SetSupportedTargetsForTest(sets);
  hwy::GetChosenTarget().Update(hwy::SupportedTargets());
}

std::string instruction_set_name() {
  const std::int64_t sets = available_instruction_sets();
  return hwy::TargetName(sets & -sets);
}

#ifdef __SSE__
FlushDenormals::FlushDenormals() : saved_(_mm_getcsr()) { _mm_setcsr(saved_ | 0x8040U); }  // results and operands
FlushDenormals::~FlushDenormals() { _mm_setcsr(saved_); }
#else
FlushDenormals::FlushDenormals() = default;  // other processors handle denormals at full speed
FlushDenormals::~FlushDenormals() = default;
#endif

Scratch::~Scratch() { ::operator delete(data_, kVectorAlignment); }

float* Scratch::floats(std::size_t count) {
  if (count > capacity_) {
    auto* larger = static_cast<float*>(::operator new(count * sizeof(float), kVectorAlignment));
    std::fill_n(larger, count, 0.0F);
    ::operator delete(data_, kVectorAlignment);
    data_ = larger;
    capacity_ = count;
  }
  return data_;
}

}  // namespace imk
