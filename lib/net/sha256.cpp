#include "lib/net/sha256.hpp"

#include <openssl/evp.h>

#include <array>

#include "lib/net/openssl.hpp"

namespace waypost::net {

Sha256::Sha256() : state_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
    static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);  // once, since it takes a lock
    if (!state_ || EVP_DigestInit_ex2(state_.get(), algorithm, nullptr) != 1) throw std::bad_alloc();
}

void Sha256::add(std::string_view bytes) {
    EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size());
}

std::string Sha256::finish() {
    std::string digest(32, '\0');
    EVP_DigestFinal_ex(state_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
    return digest;
}

std::string Sha256::of(std::string_view bytes) {
    Sha256 hash;
    hash.add(bytes);
    return hash.finish();
}

HmacSha256::HmacSha256(std::string_view secret) : state_(nullptr, EVP_MAC_CTX_free) {
    static EVP_MAC* const algorithm = EVP_MAC_fetch(nullptr, "HMAC", nullptr);
    std::string digest = "SHA256", key(secret);
    const std::array parameters{OSSL_PARAM_construct_utf8_string("digest", digest.data(), 0),
                                OSSL_PARAM_construct_end()};
    state_.reset(EVP_MAC_CTX_new(algorithm));
    if (!state_ || EVP_MAC_init(state_.get(), bytes_of(key), key.size(), parameters.data()) != 1)
        throw std::bad_alloc();
}

void HmacSha256::add(std::string_view bytes) {
    EVP_MAC_update(state_.get(), bytes_of(bytes), bytes.size());
}

std::string HmacSha256::finish() {
    std::string mac(32, '\0');
    EVP_MAC_final(state_.get(), reinterpret_cast<unsigned char*>(mac.data()), nullptr, mac.size());
    return mac;
}

std::string hmac_sha256(std::string_view secret, std::string_view bytes) {
    HmacSha256 mac(secret);
    mac.add(bytes);
    return mac.finish();
}

}  // namespace waypost::net
