// Reads certificates and a private key from a file in PEM, DER or PKCS #12 (PFX). Failures throw std::runtime_error.
#pragma once

#include <vector>

#include "lib/base/secret.hpp"
#include "lib/net/openssl.hpp"

namespace waypost::net {

struct CertificateFile {
    std::vector<Owned<X509>> certificates;  // the leaf first
    Owned<EVP_PKEY> key{nullptr, EVP_PKEY_free};

    // `role` completes "cannot use FILE as ...".
    static CertificateFile with_certificate(const Path& file, const Secret& password,
                                            std::string_view role = "a certificate");
    static CertificateFile with_key(const Path& file, const Secret& password);
    static CertificateFile with_authorities(const Path& file) {
        return with_certificate(file, {}, "certificate authorities");
    }

    std::string pem() const;  // for libraries that read nothing else
};

}  // namespace waypost::net
