#include "pipeline/outputs/versions.hpp"

#include <fmt/format.h>

#include <opencv2/core/utility.hpp>

#include "io/store/stored_file.hpp"
#include "mpi/world/world.hpp"
#include "pipeline/arrays/simd.hpp"
#include "pipeline/features/network/engine.hpp"
#include "pipeline/svm/precomputed.hpp"

namespace imk {

std::string dependency_versions() {
  return fmt::format("imk {}\n{}, HDF5 {}, OpenCV {}, libsvm {:.2f}, {}, {} kernels, file format {}", IMK_VERSION,
                     mpi::library_version(), io::hdf5_version(), cv::getVersionString(), libsvm_release() / 100.0,
                     engine_version(), instruction_set_name(), io::kNewestFormat);
}

}  // namespace imk
