#include "migration/draft.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/base/text.hpp"
#include "lib/net/authority.hpp"

namespace waypost::migration {

Block& Block::set(std::string_view name, json::value value, std::string remark, std::optional<Origin> own) {
    // As an address pattern, a single word could be a user too.
    const auto qualify = [](json::value& each) {
        if (each.is_string() && each.get_string().find_first_of("@.[*</") == json::string::npos)
            each.get_string().insert(0, "*@");
    };
    if (name.ends_with("sender") || name.ends_with("recipient") || name == "senders" ||
        (name == "address" && kind == "rewrite")) {
        qualify(value);
        if (value.is_array()) std::ranges::for_each(value.get_array(), qualify);
    }
    Key* key = find(name);
    (key != nullptr ? *key : keys.emplace_back()) = {std::string(name), std::move(value), std::move(remark),
                                                     std::move(own)};
    return *this;
}

Block& Block::set(std::string_view name, const std::vector<std::string>& list, std::string remark) {
    return list.empty() ? *this : set(name, json::value(json_list(list)), std::move(remark));
}

Block& Block::set_all(const json::object& values) {
    for (const auto& [name, value] : values) set(name, value);
    return *this;
}

Block::Key* Block::find(std::string_view name) {
    const auto found = std::ranges::find(keys, name, &Key::name);
    return found == keys.end() ? nullptr : &*found;
}

Draft::Draft(Target machine, std::string origin_text) : target(std::move(machine)), source(std::move(origin_text)) {
    auto& top = table("").set("hostname", target.hostname.c_str()).set("data_dir", target.data_dir.c_str());
    if (!target.run_as.empty()) top.set("run_as", target.run_as.c_str());
    for (const auto reserved :
         words("submission", "unreachable", "poison", "removed", "delivered", "handover", "publicfolders", "aliases"))
        unique_name("queue", reserved);
    for (const auto reserved : words("sendmail", "pickup", "api", "organization")) unique_name("listener", reserved);
    unique_name("file", target.file.filename().string());
}

Block& Draft::table(std::string_view kind) {
    const auto found = std::ranges::find(blocks, kind, &Block::kind);
    return found != blocks.end() ? *found : blocks.emplace_back(std::string(kind));
}

Block& Draft::add(std::string_view kind, const Origin& origin, std::string comment) {
    return blocks.emplace_back(std::string(kind), true, origin, std::move(comment));
}

Block& Draft::add_named(std::string_view kind, std::string_view wish, const Origin& origin, std::string comment) {
    const auto name = unique_name(kind == "connector" || kind == "store" ? "queue" : kind, wish);
    return add(kind, origin, std::move(comment)).set("name", name.c_str());
}

std::string Draft::name_of(const Block& block) {
    return std::string(block.keys.front().value.as_string());
}

std::string Draft::unique_name(std::string_view scope, std::string_view wish) {
    std::string name;
    for (const char c : lower(wish).substr(0, 48)) {
        if (is_letter_or_digit(c) || (c == '.' && !name.empty())) {
            name += c;
        } else if (!name.empty() && name.back() != '-') {
            name += '-';
        }
    }
    name.erase(name.find_last_not_of("-.") + 1);
    if (name.empty()) name = scope;
    const auto earlier = uses_[fmt::format("{} {}", scope, name)]++;
    if (earlier == 0) return name;
    const auto dot = scope == "file" ? std::min(name.rfind('.'), name.size()) : name.size();
    name.insert(dot, fmt::format("-{}", earlier + 1));
    return uses_[fmt::format("{} {}", scope, name)]++ == 0 ? name : unique_name(scope, wish);
}

std::string Draft::add_file(std::string_view wish, SideFile file) {
    auto name = unique_name("file", wish);
    files[name] = std::move(file);
    return name;
}

void Draft::add_self_signed_certificate(const std::string& hostname, const std::string& comment) {
    const auto [certificate, key] = net::make_oauth_certificate(hostname, wall_clock() + std::chrono::days(365));
    auto& tls = table("tls").set("certificate", add_file("self-signed.pem", {certificate + key, true, true}).c_str());
    tls.comment = comment;
}

Networks Draft::safe_to_trust(Networks networks, const Origin& origin) {
    auto rest = networks;
    const auto open = take_open(rest);
    if (open.empty()) return networks;
    report.unsupported(origin,
                       fmt::format("lets {}{} relay, which is an open relay, so only this machine may; list the "
                                   "clients' own networks (`waypost compare` finds them in the logs)",
                                   open.front().text(), open.size() > 1 ? " and more" : ""));
    // The small pieces of "all except these" are no more trustworthy than the large ones.
    return common(networks, loopback_networks());
}

}  // namespace waypost::migration
