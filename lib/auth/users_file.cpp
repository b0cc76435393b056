#include "lib/auth/users_file.hpp"

#include <argon2.h>
#include <crypt.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/crypto.h>
#include <sys/file.h>

#include "lib/base/ip.hpp"
#include "lib/base/names.hpp"
#include "lib/base/secret.hpp"
#include "lib/base/text.hpp"

namespace waypost {
namespace {

bool is_argon2(std::string_view hash) {
    return hash.starts_with("$argon2id$") || hash.starts_with("$argon2i$");
}

// Only hashes that name their method, since a password in the clear could pass for a DES hash.
bool is_crypt(std::string_view hash) {
    const int verdict = crypt_checksalt(std::string(hash).c_str());
    return hash.starts_with('$') && std::ranges::count(hash, '$') >= 3 && hash.size() - hash.rfind('$') > 22 &&
           (!hash.starts_with("$2") || hash.size() == 60) && verdict != CRYPT_SALT_INVALID &&
           verdict != CRYPT_SALT_METHOD_DISABLED;
}

// Dovecot puts {SCHEME} before the hash and more fields after it. A comment may also follow.
std::string_view hash_in(std::string_view fields) {
    const auto field = trim(fields.substr(0, fields.find_first_of(":#")));
    return field.starts_with('{') ? split_once(field, '}').second : field;
}

template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
    for (std::size_t number = 1; !text.empty(); ++number) {
        const auto [line, rest] = split_once(text, text.find('\n') == std::string_view::npos ? '\r' : '\n');
        const auto content = trim(line);
        visit(number, line, content.starts_with('#') ? "" : content);
        text = rest;
    }
}

}  // namespace

std::string canonical_login(std::string_view name) {
    return fold_case(printable(trim(name), 256));
}

std::string_view without_domain(std::string_view login) {
    return trim(login.substr(login.find('\\') + 1));
}

std::string checked_login(std::string_view name) {
    auto login = canonical_login(name);
    if (login.empty() || login != fold_case(name) || login.find_first_of(":#*/\\ ") != std::string::npos ||
        Ip::parse(login))
        throw std::invalid_argument(
            "a name has at most 256 bytes, is no IP address, and has no space or any of : # * / \\");
    return login;
}

void check_password(std::string_view password) {
    constexpr std::size_t longest = 1000;
    if (password.empty() || password.size() > longest ||
        password.find_first_of(std::string_view("\0\n", 2)) != std::string::npos)
        throw std::invalid_argument(fmt::format("a password has 1 to {} bytes of UTF-8, on one line", longest));
}

PasswordHashes parse_users(std::string_view text) {
    PasswordHashes users;
    for_each_line(text, [&](std::size_t number, std::string_view /*line*/, std::string_view content) {
        if (content.empty()) return;
        const auto login = canonical_login(split_once(content, ':').first);
        const auto hash = hash_in(split_once(content, ':').second);
        if (login.empty() || !(is_argon2(hash) || is_crypt(hash)))
            throw std::runtime_error(
                fmt::format("line {} is not NAME:HASH with an Argon2, bcrypt, yescrypt, SHA-crypt or MD5-crypt hash, "
                            "as `waypost user add` writes it",
                            number));
        if (!users.emplace(login, hash).second)
            throw std::runtime_error(fmt::format("line {} names {} a second time", number, login));
    });
    return users;
}

PasswordHashes read_users(const Path& file) {
    if (!exists(file)) return {};
    const auto text = read_text_file(file);
    try {
        return parse_users(text);
    } catch (const std::runtime_error& failure) {
        throw std::runtime_error(fmt::format("{}: {}", file.string(), failure.what()));
    }
}

bool set_user(const Path& file, const std::string& login, const std::string& hash) {
    const File folder(file.parent_path(), O_RDONLY | O_DIRECTORY);
    if (::flock(folder.descriptor(), LOCK_EX) != 0) throw_file_error("lock", folder.path());
    const auto old = exists(file) ? read_text_file(file) : "";
    std::string text;
    bool existed = false;
    for_each_line(old, [&](std::size_t /*number*/, std::string_view line, std::string_view content) {
        const bool is_match = canonical_login(split_once(content, ':').first) == login;
        existed |= is_match;
        if (!is_match) text.append(line).append("\n");
    });
    if (!hash.empty()) text += fmt::format("{}:{}\n", login, hash);
    if (existed || !hash.empty()) replace_file(weakly_canonical(file), text);
    return existed;
}

// OWASP's minimum cost for Argon2id. Devices log in for each message, so a higher cost would limit throughput.
std::string hash_password(std::string_view password) {
    constexpr std::uint32_t passes = 2, kilobytes = 19 * 1024, hash_size = 32;
    const auto salt = random_bytes(16);
    std::array<char, 128> encoded{};
    const int result = argon2id_hash_encoded(passes, kilobytes, 1, password.data(), password.size(), salt.data(),
                                             salt.size(), hash_size, encoded.data(), encoded.size());
    if (result != ARGON2_OK) throw std::runtime_error(argon2_error_message(result));
    return encoded.data();
}

bool matches_hash(const std::string& password, const std::string& hash) {
    if (is_argon2(hash))
        return argon2_verify(hash.c_str(), password.data(), password.size(),
                             hash.starts_with("$argon2id$") ? Argon2_id : Argon2_i) == ARGON2_OK;
    const auto state = std::make_unique<crypt_data>();
    const char* computed = crypt_rn(password.c_str(), hash.c_str(), state.get(), sizeof(crypt_data));
    return computed != nullptr && password.find('\0') == std::string::npos &&
           CRYPTO_memcmp(computed, hash.data(), hash.size()) == 0;
}

}  // namespace waypost
