#include "lib/auth/oauth.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <sys/file.h>

#include "lib/base/json.hpp"
#include "lib/http/url.hpp"
#include "lib/http/web_client.hpp"
#include "lib/net/certificate_file.hpp"
#include "lib/net/sha256.hpp"

namespace waypost {
namespace {

std::string base64url(std::string_view bytes) {
    auto text = base64(bytes);
    std::erase(text, '=');
    std::ranges::replace(text, '+', '-');
    std::ranges::replace(text, '/', '_');
    return text;
}

json::object object_in(std::string_view text) {
    json::error_code error;
    auto value = json::parse(text, error);
    return value.is_object() ? std::move(value.get_object()) : json::object();
}

std::string field(const json::object& object, std::string_view name) {
    const auto* value = object.if_contains(name);
    if (value == nullptr || value->is_null()) return "";
    return value->is_string() ? std::string(value->get_string()) : serialize(*value);
}

// Signs by the header's RS256 or PS256 (RFC 7518 section 3). Returns an empty string if the key is unusable.
std::string signed_jwt(const json::object& header, const json::object& claims, EVP_PKEY* key) {
    const auto text = base64url(serialize(header)) + '.' + base64url(serialize(claims));
    const net::Owned<EVP_MD_CTX> signer(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    EVP_PKEY_CTX* options = nullptr;
    if (key == nullptr || EVP_PKEY_is_a(key, "RSA") != 1 ||
        EVP_DigestSignInit(signer.get(), &options, EVP_sha256(), nullptr, key) != 1)
        return "";
    if (header.at("alg") == "PS256") {
        EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING);
        EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST);
    }
    std::array<unsigned char, 2048> signature{};
    std::size_t size = signature.size();
    if (EVP_DigestSign(signer.get(), signature.data(), &size, net::bytes_of(text), text.size()) != 1) return "";
    return text + '.' + base64url(std::string(signature.begin(), signature.begin() + size));
}

json::object request(const OauthSettings& settings, Form form) {
    if (!settings.client_id.empty()) form["client_id"] = settings.client_id;
    if (settings.client_secret) form["client_secret"] = trim(settings.client_secret.read());
    if (!settings.certificate.certificate.empty()) {
        form["client_assertion_type"] = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
        form["client_assertion"] = client_assertion(settings, wall_clock());
    }
    const auto answer = WebClient({.ca_file = settings.ca_file}).post(settings.token_url, encode_form(form));
    if (!answer) throw std::runtime_error(fmt::format("{}: {}", settings.token_url, answer.error().text));
    auto fields = object_in(answer->body);
    if (answer->status == 200 && !field(fields, "access_token").empty()) return fields;

    const auto error = field(fields, "error");  // RFC 6749 section 5.2
    auto detail = error.empty() ? "no token" : error + ' ' + field(fields, "error_description");
    for (const auto* name : {"client_secret", "client_assertion", "refresh_token", "assertion", "code"})
        detail = with_secret_hidden(std::move(detail), form[name]);
    const bool needs_consent = error == "invalid_grant" && settings.grant == OauthGrant::refresh_token;
    throw std::runtime_error(
        fmt::format("{} answered {} with {}{}", settings.token_url, answer->status, printable(trim(detail), 400),
                    needs_consent ? fmt::format("; run `waypost oauth login {}`", settings.connector) : ""));
}

// The server and the CLI could otherwise both use a single-use refresh token.
File lock_folder_of(const Path& token_file) {
    const Path folder = token_file.parent_path();
    make_folders(folder);
    chown_to_folder_owner(folder.parent_path(), folder);
    File lock(folder, O_RDONLY | O_DIRECTORY);
    if (::flock(lock.descriptor(), LOCK_EX) != 0) throw_file_error("lock", folder);
    return lock;
}

json::object refresh(const OauthSettings& settings) {
    const auto lock = lock_folder_of(settings.refresh_token_file);
    if (!exists(settings.refresh_token_file))
        throw std::runtime_error(
            fmt::format("nobody has signed in yet; run `waypost oauth login {}`", settings.connector));
    const auto stored = read_secret(settings.refresh_token_file);
    auto fields = request(settings, {{"grant_type", "refresh_token"}, {"refresh_token", stored}});
    if (const auto next = field(fields, "refresh_token"); !next.empty() && next != stored)
        replace_file(settings.refresh_token_file, next + '\n');
    return fields;
}

json::object request_token(const OauthSettings& settings, Time now) {
    if (settings.grant == OauthGrant::refresh_token) return refresh(settings);
    if (settings.grant == OauthGrant::client_credentials)
        return request(settings, {{"grant_type", "client_credentials"}, {"scope", settings.scope}});
    return request(settings, {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                              {"assertion", service_account_assertion(settings, now)}});
}

}  // namespace

AccessToken fetch_token(const OauthSettings& settings, Time now) {
    const auto fields = request_token(settings, now);
    const auto seconds = parse_number<std::uint32_t>(field(fields, "expires_in")).value_or(600);  // an optional field
    return {field(fields, "access_token"), std::chrono::seconds(std::max(seconds, 1U))};
}

std::string service_account_assertion(const OauthSettings& settings, Time now) {
    const auto account = object_in(read_text_file(settings.service_account_file));
    const auto issued = now.time_since_epoch() / 1s;
    const json::object claims{{"iss", field(account, "client_email")},
                              {"sub", settings.user},
                              {"scope", settings.scope},
                              {"aud", settings.token_url},
                              {"iat", issued},
                              {"exp", issued + 3600}};
    const auto pem = field(account, "private_key");
    const net::Owned<EVP_PKEY> key(
        PEM_read_bio_PrivateKey(
            net::reader_of(pem).get(), nullptr, [](char*, int, int, void*) { return 0; }, nullptr),
        EVP_PKEY_free);
    auto token = signed_jwt({{"alg", "RS256"}, {"typ", "JWT"}}, claims, key.get());
    if (token.empty() || field(account, "client_email").empty())
        throw std::runtime_error(settings.service_account_file.string() +
                                 " is not a service account's key in JSON, with client_email and an RSA private_key");
    return token;
}

std::string client_assertion(const OauthSettings& settings, Time now) {
    const auto& [certificate, key_file, password] = settings.certificate;
    const auto leaf = std::move(net::CertificateFile::with_certificate(certificate, password).certificates.front());
    const auto key = net::CertificateFile::with_key(key_file, password).key;
    const auto der = net::empty_memory();
    i2d_X509_bio(der.get(), leaf.get());
    const auto issued = now.time_since_epoch() / 1s;
    const json::object claims{{"aud", settings.token_url},
                              {"iss", settings.client_id},
                              {"sub", settings.client_id},
                              {"jti", random_hex(16)},
                              {"iat", issued},
                              {"nbf", issued - 60},
                              {"exp", issued + 540}};
    auto token = signed_jwt(
        {{"alg", "PS256"}, {"typ", "JWT"}, {"x5t#S256", base64url(net::Sha256::of(net::text_in(der.get())))}}, claims,
        key.get());
    if (token.empty() || X509_check_private_key(leaf.get(), key.get()) != 1)
        throw std::runtime_error(fmt::format("{} must be the RSA key of {}", key_file.string(), certificate.string()));
    return token;
}

OauthConsent::OauthConsent(const OauthSettings& settings)
    : settings_(settings), verifier_(base64url(random_bytes(32))), state_(base64url(random_bytes(16))) {}

std::string OauthConsent::url() const {
    // Google issues a refresh token only with the last two parameters, and Microsoft tolerates them.
    return settings_.authorize_url + '?' +
           encode_form({{"response_type", "code"},
                        {"client_id", settings_.client_id},
                        {"redirect_uri", settings_.redirect_uri},
                        {"scope", settings_.scope},
                        {"login_hint", settings_.user},
                        {"state", state_},
                        {"code_challenge", base64url(net::Sha256::of(verifier_))},
                        {"code_challenge_method", "S256"},
                        {"access_type", "offline"},
                        {"prompt", "consent"}});
}

void OauthConsent::redeem(const std::string& redirected_to) const {
    auto given = form_in_url(redirected_to);
    if (given.contains("error"))
        throw std::runtime_error(printable("the sign-in failed: " + given["error"] + ' ' + given["error_description"]));
    if (!given.contains("code")) throw std::runtime_error("that address has no `code`; paste all of it");
    if (given["state"] != state_) throw std::runtime_error("that address belongs to another sign-in; start again");
    const auto lock = lock_folder_of(settings_.refresh_token_file);
    const auto token = field(request(settings_, {{"grant_type", "authorization_code"},
                                                 {"code", given["code"]},
                                                 {"redirect_uri", settings_.redirect_uri},
                                                 {"code_verifier", verifier_}}),
                             "refresh_token");
    if (token.empty()) throw std::runtime_error("the server gave no refresh token; `scope` may lack offline_access");
    replace_file(settings_.refresh_token_file, token + '\n');
}

}  // namespace waypost
