#pragma once

#include <optional>

#include "pipeline/features/network/engine.hpp"

namespace imk::onnx {

// The network without the nodes that `outputs` do not need, since the engine runs all that it is given. Nothing if they
// need every node. The files must be ones that the engine has loaded.
std::optional<NetworkFiles> pruned_to(const NetworkFiles& files, const std::vector<std::string>& outputs);

}  // namespace imk::onnx
