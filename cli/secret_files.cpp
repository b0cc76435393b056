#include "cli/secret_files.hpp"

#include <unistd.h>

#include "lib/net/authority.hpp"
#include "server/privileges.hpp"

namespace waypost::cli {
namespace {

std::optional<SystemUser> owner_for(const Path& config_file) {
    try {
        return ::geteuid() == 0 ? server::service_user(config::ServerHome::of(config_file)) : std::nullopt;
    } catch (const config::ConfigError&) {
        return std::nullopt;  // a key may be generated before the configuration exists
    }
}

}  // namespace

Path write_oauth_certificate(const Path& file, const std::string& hostname, Time expires, const Path& config_file) {
    const auto [certificate, key] = net::make_oauth_certificate(hostname, expires);
    auto to_upload = Path(file).replace_extension(".cer");
    write_secret_file(file, certificate + key, config_file);
    replace_file(to_upload, certificate, 0644);
    return to_upload;
}

void write_secret_file(const Path& file, std::string_view text, const Path& config_file) {
    const auto owner = owner_for(config_file);
    replace_file(file, text);
    if (owner && ::lchown(file.c_str(), owner->id, owner->group) != 0) throw_file_error("change the owner of", file);
}

}  // namespace waypost::cli
