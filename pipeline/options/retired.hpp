#pragma once

#include "pipeline/options/options.hpp"

// Values that releases have stored, and that nobody can ask for any more. A run folder or a model that has one keeps
// its text, since stored results are named by it. Whatever is still to be computed takes the successor.
namespace imk {

// The value itself, unless it is retired and has a successor.
std::string in_todays_terms(const std::string& option, const std::string& value);
bool is_retired(const std::string& option, const std::string& value);
// Throws InputError for a retired value that `stored` does not have.
void refuse_retired(const Settings& settings, const Settings& stored);

}  // namespace imk
