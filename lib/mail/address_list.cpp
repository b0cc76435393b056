#include "lib/mail/address_list.hpp"

#include "lib/base/text.hpp"
#include "lib/mail/encoded_words.hpp"
#include "lib/mail/header_tokens.hpp"

namespace waypost {
namespace {

struct ListItem {
    std::string_view address;  // as written in the header
    bool in_brackets = false;
    bool has_unquoted_name = false;
};

// Consumes the text up to the next comma or semicolon, skipping a group's name.
ListItem take_item(std::string_view& rest) {
    ListItem item;
    for (bool closed = false; !rest.empty();) {
        const auto token = rest.substr(0, token_length(rest));
        rest.remove_prefix(token.size());
        if (token == "," || token == ";") break;
        if (token == ":" && !item.in_brackets) {
            item = {};
        } else if (token == "<") {
            item = {{}, true, !item.address.empty() && !item.address.starts_with('"')};
            closed = false;
        } else if (token == ">") {
            closed = true;
        } else if (!closed && !token.starts_with('(') && !trim(token).empty()) {
            item.address = {item.address.empty() ? token.begin() : item.address.begin(), token.end()};
        }
    }
    return item;
}

std::vector<std::string_view> written_addresses(std::string_view value) {
    std::vector<std::string_view> written;
    const auto is_surname = [](std::string_view word) {
        return word.find('@') == std::string_view::npos && (word.front() < 'a' || word.front() > 'z');
    };
    while (!value.empty()) {
        const auto item = take_item(value);
        // In "Lee, Ann <ann@example.com>", Lee is part of the name. A lower-case word such as root is an address.
        while (item.has_unquoted_name && !written.empty() && is_surname(written.back())) written.pop_back();
        if (!item.address.empty()) written.push_back(item.address);
    }
    return written;
}

// Some libraries encode a name and its address as one word (against RFC 2047 section 5). That is not a local part.
std::optional<Address> address_from(std::string_view written, std::string_view default_domain) {
    return Address::parse(written, has_encoded_word(written) ? "" : default_domain);
}

std::string for_header(const Address& address) {
    return address.ascii().value_or(address.text());
}

// Also removes the white space that RFC 5322 section 4.4 allows around dots. An unclosed quote or comment is kept.
std::string without_quotes_and_comments(std::string_view value) {
    const std::string padded = std::string(value) + "  ";
    std::string plain;
    for (std::string_view rest = padded; !rest.empty();) {
        const auto token = rest.substr(0, token_length(rest));
        rest.remove_prefix(token.size());
        const bool after_sign = plain.empty() || plain.ends_with('.') || plain.ends_with('@') || plain.ends_with(' ');
        if (token == "." && plain.ends_with(' ')) plain.pop_back();
        if (trim(token).empty()) {
            if (!after_sign) plain += ' ';
        } else if (rest.empty() || !(token.starts_with('"') || token.starts_with('('))) {
            plain += token;
        }
    }
    return plain;
}

}  // namespace

std::vector<Address> addresses_in_header(std::string_view value, std::string_view default_domain) {
    std::vector<Address> addresses;
    for (const auto written : written_addresses(value))
        if (auto address = address_from(written, default_domain)) addresses.push_back(std::move(*address));
    return addresses;
}

std::vector<Address> encoded_addresses_in(std::string_view value) {
    std::vector<Address> addresses;
    for (const auto written : written_addresses(value))
        if (has_encoded_word(written) && !Address::parse(written))
            std::ranges::move(addresses_in_header(decode_header(written), ""), std::back_inserter(addresses));
    return addresses;
}

std::vector<std::string> possible_domains_in(std::string_view value, std::size_t limit) {
    const auto fits = [](char c) {
        return is_letter_or_digit(c) || c == '.' || c == '-' || c == '_' || (c & 0x80) != 0;
    };
    const auto plain = without_quotes_and_comments(value);
    std::vector<std::string> domains;
    for (const auto rest : split(split_once(plain, '@').second, '@')) {
        std::string_view name(rest.begin(), std::ranges::find_if_not(rest, fits));
        name = name.substr(0, name.find_last_not_of('.') + 1);
        name.remove_prefix(name.size() - std::min<std::size_t>(name.size(), 255));
        while (!name.empty() && !canonical_domain(name)) name = split_once(name, '.').second;
        if (const auto domain = canonical_domain(name); domain && std::ranges::count(domains, *domain) == 0)
            domains.push_back(*domain);
        if (domains.size() == limit) break;
    }
    return domains;
}

std::string_view mistyped_address_in(std::string_view value) {
    for (const auto written : written_addresses(value))
        if (written.find('@') != std::string_view::npos && addresses_in_header(written, "").empty() &&
            encoded_addresses_in(written).empty())
            return written;
    return {};
}

std::optional<std::string> with_addresses_replaced(std::string_view value, std::string_view default_domain,
                                                   const AddressChange& replace) {
    std::string changed;
    const auto* copied = value.begin();
    for (const auto written : written_addresses(value)) {
        const auto old = address_from(written, default_domain);
        const auto next = old ? replace(*old).value_or(*old) : Address{};
        if (!old || (next == *old && written.find('@') != std::string_view::npos)) continue;
        changed.append(copied, written.begin()).append(for_header(next));
        copied = written.end();
    }
    if (changed.empty()) return std::nullopt;
    return changed.append(copied, value.end());
}

std::string display_name_in(std::string_view value) {
    const auto bracket = value.rfind('<'), comment = value.find('(');
    auto name = decode_header(bracket != std::string_view::npos   ? value.substr(0, bracket)
                              : comment != std::string_view::npos ? split_once(value.substr(comment + 1), ')').first
                                                                  : "");
    std::erase_if(name, [](char c) { return c == '"' || c == '\\'; });
    return std::string(trim(name));
}

std::string as_one_mailbox(std::string_view value, const Address& address) {
    const auto bracket = value.rfind('<');
    const bool unnamed = bracket == std::string_view::npos && value.find('@') != std::string_view::npos;
    std::string name(unnamed ? "" : trim(value.substr(0, bracket)));
    if (name.empty()) return for_header(address);
    const bool is_quoted = name.starts_with('"') && token_length(name + ' ') == name.size();
    if (!is_quoted && name.find_first_of("()<>[]:;@\\,\"") != std::string::npos) {
        std::erase_if(name, [](char c) { return c == '"' || c == '\\'; });
        name = '"' + name + '"';
    }
    return name + " <" + for_header(address) + '>';
}

bool may_have_bare_name(std::string_view value) {
    return std::ranges::count(value, '@') <= std::ranges::count(value, ',') + std::ranges::count(value, ';');
}

}  // namespace waypost
