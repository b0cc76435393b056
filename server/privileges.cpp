#include "server/privileges.hpp"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace waypost::server {

namespace fs = std::filesystem;

std::optional<SystemUser> service_user(const config::ServerHome& home) {
    auto user = home.run_as;
    struct stat folder{};
    if (!user && ::stat(home.folder.root.c_str(), &folder) == 0)
        user = SystemUser::with_id(folder.st_uid)
                   .value_or(SystemUser{user_name(folder.st_uid), folder.st_uid, folder.st_gid});
    return user && user->id != 0 ? user : std::nullopt;
}

void make_data_folder(const config::ServerHome& home) {
    const Path& root = home.folder.root;
    const auto& user = home.run_as;
    if (!user || ::geteuid() != 0) return;
    if (!exists(root.parent_path())) {
        const auto mask = ::umask(0022);
        create_directories(root.parent_path());
        ::umask(mask);
        ::sync();
    }
    make_folders(root);
    if (is_empty(root) && ::chown(root.c_str(), user->id, user->group) != 0)
        throw_file_error("change the owner of", root);
    struct stat folder{};
    if (::stat(root.c_str(), &folder) == 0 && folder.st_uid != user->id)
        throw std::runtime_error(fmt::format("{0} belongs to {1}, but `run_as` is {2}; run `chown -R {2}: {0}`",
                                             shell_word(root.string()), user_name(folder.st_uid), user->name));
}

void become(const SystemUser& user) {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> own{};
    ::syscall(SYS_capget, &header, own.data());
    const auto kept = own[0].permitted & CAP_TO_MASK(CAP_NET_BIND_SERVICE);
    own = {{{.effective = kept, .permitted = kept}}};
    if (::prctl(PR_SET_KEEPCAPS, 1) != 0 || ::initgroups(user.name.c_str(), user.group) != 0 ||
        ::setresgid(user.group, user.group, user.group) != 0 || ::setresuid(user.id, user.id, user.id) != 0 ||
        ::syscall(SYS_capset, &header, own.data()) != 0 || ::prctl(PR_SET_KEEPCAPS, 0) != 0)
        throw_file_error("become the user", user.name);
}

config::Config check_config_as_user(const Path& config_file) {
    const auto text = config::read_config(config_file);
    const Path file = absolute(config_file);
    std::optional<SystemUser> user;
    std::string caveat;
    try {
        user = service_user(config::ServerHome::in(text, config_file));
    } catch (const config::ConfigError& unknown_user) {
        caveat = unknown_user.what();  // the file may be meant for another machine
    }
    const bool drops_root = user && ::geteuid() == 0;
    if (drops_root) become(*user);
    if (user && user->id != ::geteuid())
        caveat = fmt::format("the server runs as {}; to read its files as that user, run this as root", user->name);
    if (drops_root && ::access(file.c_str(), R_OK) != 0)
        caveat = fmt::format("the server's user {} cannot read {}, so a reload will fail", user->name, file.string());
    try {
        auto config = config::parse_config(text, config_file, config::KeyLoading::all);
        if (!caveat.empty()) config.warnings.push_back(caveat);
        return config;
    } catch (const std::runtime_error& failure) {
        const std::string what = failure.what();
        if (!drops_root || what.find("Permission denied") == std::string::npos) throw config::ConfigError(what);
        throw config::ConfigError(fmt::format("{}; the server reads it as the user {}", what, user->name));
    }
}

void link_data_folder(const config::ServerHome& home, const Path& config_file) {
    const Path root = home.folder.root, link = config::link_to_data(config_file);
    const bool needed = root != config::default_data_dir &&
                        (status(config_file).permissions() & fs::perms::others_read) == fs::perms::none;
    std::error_code read_only;  // errors are ignored; `waypost doctor` reports a missing link
    if (read_symlink(link, read_only) == root) return;
    if (is_symlink(link, read_only)) remove(link, read_only);
    if (needed) create_directory_symlink(root, link, read_only);
}

}  // namespace waypost::server
