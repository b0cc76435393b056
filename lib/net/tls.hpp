// TLS contexts and certificate checks, through OpenSSL. The default minimum is TLS 1.2, and 1.3 for mutual TLS.
#pragma once

#include <memory>

#include "lib/base/file.hpp"
#include "lib/base/secret.hpp"
#include "lib/base/tls_version.hpp"
#include "lib/net/dns_answer.hpp"

struct ssl_ctx_st;
struct ssl_st;

namespace waypost::net {

struct TlsOptions {
    TlsVersion oldest = TlsVersion::v1_2;  // RFC 8996
    TlsVersion newest = TlsVersion::v1_3;
    std::string ciphers;  // up to TLS 1.2, in OpenSSL's notation; its default if empty

    void apply_to(ssl_st* connection) const;
    static bool are_ciphers(const std::string& list);
};

struct KeyPair {
    Path certificate;  // with its chain
    Path key;
    Secret password;  // of either file
};

// Certificate requirements for one connection, which override those of its context.
struct CertificateCheck {
    std::vector<std::string> names;  // its certificate must have one of them; ".example.com" is any below it
    std::vector<TlsaRecord> tlsa;    // if not empty, these replace the certificate authorities (RFC 7672)

    void apply_to(ssl_st* connection) const;
    bool operator==(const CertificateCheck&) const = default;
};

// Shared by any number of connections and threads. The factories throw std::runtime_error if a file is unusable.
struct TlsContext {
    std::shared_ptr<ssl_ctx_st> handle;

    // Serves the first certificate that matches the client's SNI name, or else the first of all.
    static TlsContext for_server(std::span<const KeyPair> pairs);
    static TlsContext for_client();                                                 // accepts any certificate
    static TlsContext for_verifying_client(const Path& authorities);                // the system's, if empty
    static TlsContext for_peer_checks(const Path& authorities, bool verifies_all);  // for use with CertificateCheck
    // For client and server. Each needs a certificate from `authorities`; the system's authorities are not trusted.
    static TlsContext mutual(const Path& authorities, const KeyPair& own);
    void present(const KeyPair& pair) const;

    // For a client. A session is resumed only with the same peer and under the same checks.
    void resume(ssl_st* connection, const std::string& peer) const;
    void remember(const ssl_st* connection, const std::string& peer) const;

    struct Sessions;
    std::shared_ptr<Sessions> sessions;
};

struct CertificateInfo {
    Time expires;
    bool has_name = false, self_signed = false, has_chain = false;

    static CertificateInfo of(const KeyPair& pair, const std::string& name);  // throws like TlsContext
};

}  // namespace waypost::net
