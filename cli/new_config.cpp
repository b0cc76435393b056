#include "cli/new_config.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "config/config.hpp"
#include "server/privileges.hpp"

namespace waypost::cli {

std::string machine_name() {
    const Path mailname = "/etc/mailname";
    if (const auto name = exists(mailname) ? canonical_domain(trim(read_file(mailname))) : std::nullopt) return *name;
    utsname machine{};
    ::uname(&machine);
    return canonical_domain(machine.nodename).value_or("localhost");
}

std::string standard_data_dir() {
    return std::string(::geteuid() == 0 ? config::default_data_dir : "data");
}

std::string standard_user() {
    return ::geteuid() == 0 && SystemUser::named("waypost") ? "waypost" : "";
}

void refuse_to_replace(const Path& file, Invocation& call) {
    if (exists(file) && !call.take("force"))
        throw CommandError(fmt::format("{} exists; --force replaces it, and keeps it as {}.old", file.string(),
                                       file.filename().string()));
}

void write_new_config(const Path& file, std::string_view text) {
    ::umask(0022);
    create_directories(file.parent_path());
    if (exists(file)) copy_file(file, file.string() + ".old", std::filesystem::copy_options::overwrite_existing);
    replace_file(weakly_canonical(file), text, 0644);
}

}  // namespace waypost::cli
