#include "lib/net/renewing_tls.hpp"

#include "lib/base/log.hpp"

namespace waypost::net {

RenewingTls::RenewingTls(std::vector<KeyPair> pairs, std::function<TlsContext()> make)
    : pairs_(std::move(pairs)), make_(std::move(make)) {}

std::string RenewingTls::file_stamps() const {
    std::string all;
    for (const auto& [certificate, key, password] : pairs_)
        all += file_fingerprint(certificate) + file_fingerprint(key) + file_fingerprint(password.file);
    return all;
}

// Reloads only when the files are unchanged since the previous call, or a half-written chain might be served.
void RenewingTls::renew() {
    const auto before = std::exchange(seen_, file_stamps());
    if (seen_ != before || std::exchange(loaded_, seen_) == seen_) return;
    try {
        current_.set(std::make_shared<const TlsContext>(make_()));
        failure_.set(std::make_shared<const std::string>());
        log::info(log::server, "the certificate has changed, and was loaded again: {}",
                  pairs_.front().certificate.string());
    } catch (const std::runtime_error& failure) {
        failure_.set(std::make_shared<const std::string>(failure.what()));
        log::error(log::server, "the old certificate stays in use: {}", failure.what());
    }
}

}  // namespace waypost::net
