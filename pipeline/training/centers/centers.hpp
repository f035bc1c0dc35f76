#pragma once

#include "pipeline/training/centers/center_search.hpp"
#include "pipeline/training/fit_context.hpp"

namespace imk {

struct Centers {
  std::vector<CenterSet> sets;  // one, or one for each class
  // Discriminative centers depend on labels, so each inner fold is evaluated with centers that were chosen without it.
  DiscriminativeCenters discriminative;
};

// Collective. The first step of a fit: finds each feature type's normalization and centers.
Centers find_centers(const FitContext& fit);

}  // namespace imk
