// What an ONNX Runtime session needs on a CPU, and on a GPU. Only a build with that engine may include this file.
#pragma once

#include <onnxruntime_cxx_api.h>

#include "pipeline/features/network/engine.hpp"

namespace imk {

// Registers fast kernels for the functions of the domain "imk", which jobs/get_network/own_operators.py puts in the
// file. Without the kernels, ONNX Runtime would run the functions' bodies, which compute the same more slowly.
void add_custom_operators(Ort::SessionOptions& options);

// Loads the GPU provider, and puts the session on the device that `place` chooses. Returns the name of that device.
// Throws std::invalid_argument, with the fix, if the provider, its driver or a device is missing.
std::string add_gpu(Ort::Env& environment, std::size_t place, Ort::SessionOptions& options);

}  // namespace imk
