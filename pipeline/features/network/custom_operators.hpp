#pragma once

namespace Ort {  // NOLINT(readability-identifier-naming)
struct SessionOptions;
}

namespace imk {

// Gives the engine kernels for the functions of the domain "imk", which jobs/get_network/own_operators.py defines in
// the file. Without them it would run the functions' bodies, which compute the same more slowly.
void add_own_operators(Ort::SessionOptions& options);

}  // namespace imk
