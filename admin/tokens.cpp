#include "admin/tokens.hpp"

#include "lib/base/text.hpp"
#include "lib/net/sha256.hpp"

namespace waypost::admin {
namespace {

std::optional<Token> token_of(const storage::ManagedEntry& entry) {
    const JsonFields fields(entry.value);
    const auto role = named<Role>(fields.text("role"));
    const auto created = parse_time(fields.text("created"));
    const auto expires = fields.text("expires") == "never" ? never : parse_time(fields.text("expires"));
    if (!role || !created || !expires) return std::nullopt;
    return Token{fields.text("name"), *role, *created, *expires};
}

}  // namespace

std::string new_secret() {
    return "waypost_" + random_hex(24);  // the prefix lets secret scanners recognise a leaked token
}

std::string hash_of_secret(std::string_view secret) {
    return hex(net::Sha256::of(secret));
}

std::vector<Token> tokens_in(const storage::ManagedEntries& entries) {
    std::vector<Token> tokens;
    for (const auto* each : entries.of(storage::EntryKind::token))
        if (auto token = token_of(each->second)) tokens.push_back(std::move(*token));
    std::ranges::sort(tokens, {}, &Token::name);
    return tokens;
}

std::optional<Token> find_token(const storage::ManagedEntries& entries, std::string_view secret) {
    const auto* entry = entries.find({storage::EntryKind::token, hash_of_secret(secret)});
    return entry != nullptr ? token_of(*entry) : std::nullopt;
}

std::optional<std::string> create_token(const storage::EntryFile& file, const Token& token, const std::string& user) {
    std::optional<std::string> secret;
    file.update([&](storage::ManagedEntries& entries) {
        if (std::ranges::count(tokens_in(entries), token.name, &Token::name) > 0) return;
        secret = new_secret();
        entries.set({storage::EntryKind::token, hash_of_secret(*secret)},
                    {{"name", token.name},
                     {"role", name_of(token.role)},
                     {"created", rfc3339(token.created)},
                     {"expires", token.expires == never ? "never" : rfc3339(token.expires)}},
                    storage::EntryChange::by(user, token.created));
    });
    return secret;
}

// Two servers may each have made a token of that name before they exchanged their entries.
bool remove_token(const storage::EntryFile& file, const std::string& name, const std::string& user) {
    bool found = false;
    file.update([&](storage::ManagedEntries& entries) {
        for (const auto* each : entries.of(storage::EntryKind::token)) {
            if (JsonFields(each->second.value).text("name") != name) continue;
            entries.set(each->first, {}, storage::EntryChange::by(user, wall_clock()));
            found = true;
        }
    });
    return found;
}

}  // namespace waypost::admin
