#include "mpi/communicator/serialization.hpp"

namespace imk {

void append_raw(Bytes& bytes, std::span<const std::byte> more) { bytes.insert(bytes.end(), more.begin(), more.end()); }

}  // namespace imk
