#include "lib/net/authority.hpp"

#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "lib/base/ip.hpp"
#include "lib/net/openssl.hpp"

namespace waypost::net {
namespace {

using Extensions = std::vector<std::pair<int, std::string>>;

void check(bool worked) {
    if (!worked) throw std::runtime_error("OpenSSL cannot make the certificate");
}

std::string pem_of(const std::function<int(BIO*)>& write) {
    const auto memory = empty_memory();
    check(memory && write(memory.get()) == 1);
    return text_in(memory.get());
}

// The subject has no Common Name, since etcd's gateway refuses a client that has one once authentication is enabled.
// Without an issuer the certificate is self-signed.
PemPair make(const std::string& unit, const Extensions& extensions, Time expires, const SSL_CTX* issuer,
             bool needs_rsa = false) {
    const Owned<EVP_PKEY> key(needs_rsa ? EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", std::size_t{3072})
                                        : EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
                              EVP_PKEY_free);
    const Owned<X509> made(X509_new(), X509_free);
    const Owned<BIGNUM> serial(BN_new(), BN_free);
    check(key && made && serial && BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1);
    X509* const signer = issuer != nullptr ? SSL_CTX_get0_certificate(issuer) : made.get();
    const auto add_to_subject = [&](const char* field, const std::string& text) {
        check(X509_NAME_add_entry_by_txt(X509_get_subject_name(made.get()), field, MBSTRING_UTF8, bytes_of(text), -1,
                                         -1, 0) == 1);
    };
    add_to_subject("O", "Waypost");
    add_to_subject("OU", unit.substr(0, 64));  // RFC 5280 appendix A.1
    check(X509_set_version(made.get(), X509_VERSION_3) == 1 && X509_set_pubkey(made.get(), key.get()) == 1 &&
          X509_set_issuer_name(made.get(), X509_get_subject_name(signer)) == 1 &&
          BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made.get())) != nullptr &&
          X509_gmtime_adj(X509_getm_notBefore(made.get()), -3600) != nullptr &&  // for a clock that is behind
          ASN1_TIME_set(X509_getm_notAfter(made.get()), expires.time_since_epoch() / 1s) != nullptr);
    X509V3_CTX context{};
    X509V3_set_ctx(&context, signer, made.get(), nullptr, nullptr, 0);
    for (const auto& [kind, value] : extensions) {
        const Owned<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()),
                                              X509_EXTENSION_free);
        check(extension && X509_add_ext(made.get(), extension.get(), -1) == 1);
    }
    check(X509_sign(made.get(), issuer != nullptr ? SSL_CTX_get0_privatekey(issuer) : key.get(), EVP_sha256()) > 0);
    return {pem_of([&](BIO* out) { return PEM_write_bio_X509(out, made.get()); }), pem_of([&](BIO* out) {
                return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
            })};
}

}  // namespace

PemPair make_authority(Time expires) {
    return make("Authority of " + rfc3339(wall_clock()),
                {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                 {NID_key_usage, "critical,keyCertSign,cRLSign"},
                 {NID_subject_key_identifier, "hash"}},
                expires, nullptr);
}

PemPair make_oauth_certificate(const std::string& hostname, Time expires) {
    return make(hostname, {{NID_basic_constraints, "critical,CA:FALSE"}, {NID_key_usage, "critical,digitalSignature"}},
                expires, nullptr, true);
}

PemPair issue_certificate(const KeyPair& authority, const std::vector<std::string>& names, Time expires) {
    std::vector<std::string> typed;
    typed.reserve(names.size());
    for (const auto& name : names) typed.push_back((Ip::parse(name) ? "IP:" : "DNS:") + name);
    const auto issuer = TlsContext::for_server({&authority, 1});
    return make(names.front(),
                {{NID_basic_constraints, "critical,CA:FALSE"},
                 {NID_key_usage, "critical,digitalSignature"},
                 {NID_ext_key_usage, "serverAuth,clientAuth"},
                 {NID_authority_key_identifier, "keyid"},
                 {NID_subject_alt_name, fmt::to_string(fmt::join(typed, ","))}},
                expires, issuer.handle.get());
}

}  // namespace waypost::net
