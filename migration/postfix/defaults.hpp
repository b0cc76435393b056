// What is known of Postfix's parameters besides their conversion.
#pragma once

#include <optional>
#include <string_view>

#include "migration/report.hpp"

namespace waypost::migration::postfix {

// As in postconf(5), for the parameters that the importer reads or that are often restated. Most others are empty.
std::optional<std::string_view> default_of(std::string_view name);

// For a parameter that has no counterpart: why none is needed, or what to do instead.
std::optional<Report::Finding> verdict_on(const std::string& name);

// Whether the importer converts the parameter when a service or a domain uses it.
bool is_converted_if_used(const std::string& name);

}  // namespace waypost::migration::postfix
