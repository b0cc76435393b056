// Percent-encoding, and the form encoding of URL queries and POST bodies.
#pragma once

#include <map>

#include "lib/base/text.hpp"

namespace waypost {

std::string url_escaped(std::string_view text);
std::string url_unescaped(std::string_view text);

std::string host_in_url(std::string_view url);  // with its port

using Form = std::map<std::string, std::string>;

std::string encode_form(const Form& form);
Form form_in_url(std::string_view url);  // empty if the URL has no query

}  // namespace waypost
