#include "lib/net/tls.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "lib/base/expiring_cache.hpp"
#include "lib/net/certificate_file.hpp"

namespace waypost::net {
namespace {

void require(long result, std::string_view what, const Path& file) {
    if (result == 1) return;
    const char* reason = ERR_reason_error_string(ERR_get_error());
    ERR_clear_error();
    throw std::runtime_error(
        fmt::format("cannot use {} as {}: {}", file.string(), what, reason != nullptr ? reason : "it does not fit"));
}

void trust(const SSL_CTX* context, const Path& authorities) {
    for (const auto file = CertificateFile::with_authorities(authorities); const auto& each : file.certificates)
        require(X509_STORE_add_cert(SSL_CTX_get_cert_store(context), each.get()), "certificate authorities",
                authorities);
}

TlsContext make_context(const SSL_METHOD* method) {
    TlsContext context{{SSL_CTX_new(method), SSL_CTX_free}};
    if (!context.handle) throw std::bad_alloc();
    SSL_CTX_set_min_proto_version(context.handle.get(), TLS1_2_VERSION);  // RFC 8996
    // SMTP has its own end markers, so a missing close_notify cannot hide a truncation.
    SSL_CTX_set_options(context.handle.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    return context;
}

// OpenSSL parses a certificate's extensions at first use. Doing so now avoids a race between two handshakes.
void preload_ca_extensions(const SSL_CTX* context) {
    const auto* objects = X509_STORE_get0_objects(SSL_CTX_get_cert_store(context));
    for (int i = 0; i < sk_X509_OBJECT_num(objects); ++i)
        if (X509* const authority = X509_OBJECT_get0_X509(sk_X509_OBJECT_value(objects, i)))
            X509_check_purpose(authority, -1, 0);
    ERR_clear_error();
}

// An anonymous cipher has no certificate, and so would pass every check of one.
std::string without_null_ciphers(const std::string& list) {
    return list + ":!aNULL:!eNULL";
}

bool matches_host(const TlsContext& context, const char* name) {
    return X509_check_host(SSL_CTX_get0_certificate(context.handle.get()), name, 0, 0, nullptr) == 1;
}

// RFC 6066 section 3. Changing the connection's context instead would undo the listener's choice of versions.
// OpenSSL keeps one certificate for each type of key, and takes the best that the client can use.
int choose_certificate(SSL* connection, int* /*alert*/, void* argument) {
    const auto& all = *static_cast<const std::vector<TlsContext>*>(argument);
    const char* name = SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name);
    const bool is_known =
        name != nullptr && std::ranges::any_of(all, [&](auto& each) { return matches_host(each, name); });
    const auto leaf_of = [](const TlsContext& context) { return SSL_CTX_get0_certificate(context.handle.get()); };
    SSL_certs_clear(connection);
    for (const auto& context : all) {
        if (is_known ? !matches_host(context, name)
                     : X509_subject_name_cmp(leaf_of(context), leaf_of(all.front())) != 0)
            continue;
        STACK_OF(X509)* chain = nullptr;
        SSL_CTX_get0_chain_certs(context.handle.get(), static_cast<void*>(&chain));
        if (SSL_use_cert_and_key(connection, leaf_of(context), SSL_CTX_get0_privatekey(context.handle.get()), chain,
                                 0) != 1)
            ERR_clear_error();  // an earlier certificate has this key type
    }
    return SSL_TLSEXT_ERR_OK;
}

}  // namespace

void TlsOptions::apply_to(SSL* connection) const {
    SSL_set_min_proto_version(connection, TLS1_VERSION + static_cast<int>(oldest));
    SSL_set_max_proto_version(connection, TLS1_VERSION + static_cast<int>(newest));
    if (oldest < TlsVersion::v1_2) SSL_set_security_level(connection, 0);  // TLS 1.0 and 1.1 sign with SHA-1
    if (!ciphers.empty()) SSL_set_cipher_list(connection, without_null_ciphers(ciphers).c_str());
}

bool TlsOptions::are_ciphers(const std::string& list) {
    const auto context = make_context(TLS_method());
    const bool is_valid = SSL_CTX_set_cipher_list(context.handle.get(), without_null_ciphers(list).c_str()) == 1;
    ERR_clear_error();
    return is_valid;
}

void CertificateCheck::apply_to(SSL* connection) const {
    SSL_set_verify(connection, SSL_VERIFY_PEER, nullptr);
    if (!tlsa.empty()) {
        if (SSL_dane_enable(connection, names.front().c_str()) <= 0) throw std::logic_error("no context for DANE");
        SSL_dane_set_flags(connection, DANE_FLAG_NO_DANE_EE_NAMECHECKS);  // RFC 7672 section 3.1.1
    }
    bool any_usable = tlsa.empty();
    for (const auto& [usage, selector, matching, data] : tlsa)
        any_usable |= SSL_dane_tlsa_add(connection, usage, selector, matching, bytes_of(data), data.size()) > 0;
    ERR_clear_error();
    // Without a usable TLSA record OpenSSL would fall back to the authorities, which the domain does not trust.
    if (!any_usable) SSL_set0_verify_cert_store(connection, X509_STORE_new());
    SSL_set1_host(connection, nullptr);
    for (const auto& name : names) SSL_add1_host(connection, name.c_str());
    // MTA-STS accepts only DNS names (RFC 8461 section 4.2); DANE also a Common Name (RFC 7672 section 3.2.3).
    SSL_set_hostflags(connection,
                      X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | (tlsa.empty() ? X509_CHECK_FLAG_NEVER_CHECK_SUBJECT : 0));
}

void TlsContext::present(const KeyPair& pair) const {
    const auto& [certificate, key, password] = pair;
    const auto chain = CertificateFile::with_certificate(certificate, password).certificates;
    require(SSL_CTX_use_certificate(handle.get(), chain.front().get()), "a certificate", certificate);
    for (const auto& each : std::span(chain).subspan(1))
        require(SSL_CTX_ctrl(handle.get(), SSL_CTRL_CHAIN_CERT, 1, each.get()), "a certificate", certificate);
    require(SSL_CTX_use_PrivateKey(handle.get(), CertificateFile::with_key(key, password).key.get()),
            "the certificate's key", key);
    require(SSL_CTX_check_private_key(handle.get()), "the certificate's key", key);
}

TlsContext TlsContext::for_server(std::span<const KeyPair> pairs) {
    const auto all = std::make_shared<std::vector<TlsContext>>();
    for (const auto& pair : pairs) all->emplace_back(make_context(TLS_server_method())).present(pair);
    SSL_CTX* const first = all->front().handle.get();
    SSL_CTX_set_num_tickets(first, 1);
    if (pairs.size() > 1) {
        SSL_CTX_set_tlsext_servername_callback(first, choose_certificate);
        SSL_CTX_set_tlsext_servername_arg(first, all.get());
    }
    return {{all, first}};
}

CertificateInfo CertificateInfo::of(const KeyPair& pair, const std::string& name) {
    const auto chain = CertificateFile::with_certificate(pair.certificate, pair.password).certificates;
    X509* const leaf = chain.front().get();
    std::tm end{};
    ASN1_TIME_to_tm(X509_get0_notAfter(leaf), &end);
    return {Time(std::chrono::seconds(::timegm(&end))), X509_check_host(leaf, name.c_str(), 0, 0, nullptr) == 1,
            X509_self_signed(leaf, 0) == 1, chain.size() > 1};
}

// Holds copies, because OpenSSL invalidates the session of a connection that ends without close_notify.
struct TlsContext::Sessions : ExpiringCache<std::shared_ptr<SSL_SESSION>> {
    Sessions() : ExpiringCache(2000) {}

    static std::shared_ptr<SSL_SESSION> copy_of(const SSL_SESSION* session) {
        return {SSL_SESSION_dup(session), SSL_SESSION_free};
    }
};

void TlsContext::resume(SSL* connection, const std::string& peer) const {
    if (const auto known = sessions->find(peer, wall_clock()))
        SSL_set_session(connection, Sessions::copy_of(known->get()).get());
}

void TlsContext::remember(const SSL* connection, const std::string& peer) const {
    const SSL_SESSION* session = SSL_get_session(connection);
    if (session == nullptr || SSL_SESSION_is_resumable(session) == 0) return;
    if (auto copy = Sessions::copy_of(session)) sessions->put(peer, std::move(copy), wall_clock(), 1h);
}

TlsContext TlsContext::for_client() {
    auto context = make_context(TLS_client_method());
    context.sessions = std::make_shared<Sessions>();
    return context;
}

// No session is resumed, so each connection presents a certificate that is currently valid.
TlsContext TlsContext::mutual(const Path& authorities, const KeyPair& own) {
    auto context = make_context(TLS_method());
    context.sessions = std::make_shared<Sessions>();
    auto* handle = context.handle.get();
    SSL_CTX_set_min_proto_version(handle, TLS1_3_VERSION);
    SSL_CTX_set_num_tickets(handle, 0);
    SSL_CTX_set_verify(handle, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    X509_VERIFY_PARAM_set_hostflags(SSL_CTX_get0_param(handle), exact_names);
    trust(handle, authorities);
    preload_ca_extensions(handle);
    context.present(own);
    return context;
}

TlsContext TlsContext::for_peer_checks(const Path& authorities, bool verifies_all) {
    auto context = for_verifying_client(authorities);
    if (!verifies_all) SSL_CTX_set_verify(context.handle.get(), SSL_VERIFY_NONE, nullptr);
    if (SSL_CTX_dane_enable(context.handle.get()) <= 0) throw std::bad_alloc();
    return context;
}

TlsContext TlsContext::for_verifying_client(const Path& authorities) {
    auto context = for_client();
    auto* handle = context.handle.get();
    SSL_CTX_set_verify(handle, SSL_VERIFY_PEER, nullptr);
    if (authorities.empty()) require(SSL_CTX_set_default_verify_paths(handle), "certificate authorities", authorities);
    if (!authorities.empty()) trust(handle, authorities);
    preload_ca_extensions(handle);
    return context;
}

}  // namespace waypost::net
