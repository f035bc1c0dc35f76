// The table of solvers.
#include "pipeline/training/solvers/solver.hpp"

namespace imk {

std::unique_ptr<Solver> make_gathered_solver();
std::unique_ptr<Solver> make_distributed_solver();
std::unique_ptr<Solver> make_nystrom_solver();

const std::vector<std::unique_ptr<Solver>>& solvers() {
  static const auto table = [] {
    std::vector<std::unique_ptr<Solver>> rows;
    rows.push_back(make_gathered_solver());
    rows.push_back(make_distributed_solver());
    rows.push_back(make_nystrom_solver());
    return rows;
  }();
  return table;
}

}  // namespace imk
