// SHA-256 and HMAC-SHA-256, through OpenSSL.
#pragma once

#include <memory>
#include <string>

struct evp_mac_ctx_st;
struct evp_md_ctx_st;

namespace waypost::net {

class Sha256 {
public:
    Sha256();
    void add(std::string_view bytes);
    std::string finish();  // 32 bytes

    static std::string of(std::string_view bytes);

private:
    std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> state_;
};

class HmacSha256 {
public:
    explicit HmacSha256(std::string_view secret);
    void add(std::string_view bytes);
    std::string finish();  // 32 bytes

private:
    std::unique_ptr<evp_mac_ctx_st, void (*)(evp_mac_ctx_st*)> state_;
};

std::string hmac_sha256(std::string_view secret, std::string_view bytes);

}  // namespace waypost::net
