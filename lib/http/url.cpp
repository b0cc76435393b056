#include "lib/http/url.hpp"

#include <curl/curl.h>

#include <memory>

namespace waypost {

using CurlText = std::unique_ptr<char, void (*)(void*)>;

std::string url_escaped(std::string_view text) {
    if (text.empty()) return {};
    return CurlText(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free).get();
}

std::string url_unescaped(std::string_view text) {
    if (text.empty()) return {};  // for length 0, libcurl would call strlen()
    int size = 0;
    const CurlText plain(curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size), curl_free);
    return {plain.get(), static_cast<std::size_t>(size)};
}

std::string host_in_url(std::string_view url) {
    const auto rest = url.substr(url.find("//") + 2), authority = rest.substr(0, rest.find_first_of("/?#"));
    return std::string(authority.substr(authority.rfind('@') + 1));
}

std::string encode_form(const Form& form) {
    std::string text;
    for (const auto& [name, value] : form)
        text += (text.empty() ? "" : "&") + url_escaped(name) + '=' + url_escaped(value);
    return text;
}

Form form_in_url(std::string_view url) {
    std::string query(split_once(split_once(url, '?').second, '#').first);
    std::ranges::replace(query, '+', ' ');
    Form form;
    for (const auto pair : split(query, '&'))
        form[url_unescaped(split_once(pair, '=').first)] = url_unescaped(split_once(pair, '=').second);
    return form;
}

}  // namespace waypost
