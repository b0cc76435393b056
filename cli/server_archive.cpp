#include "cli/server_archive.hpp"

#include <fcntl.h>
#include <re2/re2.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/entries.hpp"
#include "lib/net/child_process.hpp"

namespace waypost::cli {
namespace {

constexpr std::uint64_t archive_format = 1;

std::string run_tar(std::vector<std::string> words) {
    words.insert(words.begin(), {"tar", "--force-local"});
    std::string output;
    const auto exit = net::run_child({std::move(words),
                                      {},
                                      "/",
                                      std::chrono::days(7),
                                      [] { return std::string_view(); },
                                      [&](std::string_view piece) { output += piece; }},
                                     {});
    if (exit.how != net::ChildExit::How::exited || exit.code != 0)
        throw std::runtime_error(std::string(trim(exit.errors)));
    return output;
}

// Scripts of agents, stores and alerts that lie beside the configuration.
void add_scripts(const json::value& described, const Path& folder, std::set<Path>& paths) {
    if (const auto* list = described.if_array())
        for (const auto& each : *list) add_scripts(each, folder, paths);
    if (!described.is_object()) return;
    for (const auto& word : JsonFields(described).texts("command"))
        if (const auto path = (folder / word).lexically_normal(); path.native().starts_with((folder / "").native()))
            paths.insert(path);
    for (const auto& each : described.get_object()) add_scripts(each.value(), folder, paths);
}

std::vector<std::string> files_of_server(const config::Config& config) {
    auto paths = config.named_paths;
    for (const auto& source : config.sources) paths.insert(source.path());
    add_scripts(config.described, config.file.parent_path(), paths);
    paths.erase(config.log.file);
    std::set<std::string> files;
    for (const auto& path : paths)
        if (std::error_code too_long; is_regular_file(path, too_long))
            files.insert(absolute(path).lexically_normal().relative_path());
    return {files.begin(), files.end()};
}

}  // namespace

std::vector<std::string> write_server_archive(const config::Config& config, const Path& staging, const Path& archive) {
    // Unlike a copy of the queue, a rebuilt server must be able to log in where someone once signed in for it.
    if (exists(config.folder.oauth())) copy(config.folder.oauth(), storage::DataFolder{staging / "data"}.oauth());
    struct stat folder{};
    if (::stat(config.folder.root.c_str(), &folder) != 0) throw_file_error("read", config.folder.root);
    auto files = files_of_server(config);
    replace_file(staging / "backup.json", serialize(json::object{{"format", archive_format},
                                                                 {"config", config.file.lexically_normal().string()},
                                                                 {"data_dir", config.folder.root.string()},
                                                                 {"owner", user_name(folder.st_uid)},
                                                                 {"files", json_list(files)}}));
    const Path unfinished = staging / "archive.tar";
    std::vector<std::string> words{
        "--create",    "--dereference", "--hard-dereference", "--file", unfinished, "--directory", staging,
        "backup.json", "./data",        "--directory",        "/"};
    for (const auto& file : files) words.push_back("--add-file=" + file);
    run_tar(std::move(words));
    File(unfinished, O_RDONLY).sync();
    rename(unfinished, archive);
    sync_folder(archive.parent_path());
    return files;
}

RestoredServer restore_server_archive(const Path& archive, const Path& root) {
    json::value manifest;
    try {
        run_tar({"--list", "--file", archive});  // finds an archive that was cut short, before anything is written
        manifest =
            JsonFields::parse(run_tar({"--extract", "--to-stdout", "--occurrence", "--file", archive, "backup.json"}));
    } catch (const std::runtime_error& failure) {
        throw std::runtime_error(fmt::format("{} is no whole backup of `storage backup --with-config`:\n{}",
                                             archive.string(), failure.what()));
    }
    const JsonFields fields(manifest);
    if (fields.number("format") != archive_format)
        throw std::runtime_error(archive.string() + " was written by a later version of Waypost, or is damaged");
    const auto under_root = [&](std::string_view key) { return root / Path(fields.text(key)).relative_path(); };
    RestoredServer server{under_root("config"), under_root("data_dir"), fields.texts("files")};
    if (exists(server.data_dir) && !is_empty(server.data_dir))
        throw std::runtime_error(
            fmt::format("{} is not empty, and may hold mail; stop the server, and move that folder away",
                        server.data_dir.string()));
    const auto owner = SystemUser::named(fields.text("owner"));
    if (!owner && ::geteuid() == 0)
        throw std::runtime_error(fmt::format("this machine has no user {}; install the package, or add the user",
                                             printable(fields.text("owner"))));

    ::umask(0022);  // for the folders on the way; each file keeps its own mode
    create_directories(server.data_dir.parent_path());
    make_folders(server.data_dir);
    std::vector<std::string> words{
        "--extract", "--preserve-permissions", "--backup=numbered", "--no-wildcards", "--file", archive, "--directory",
        root};
    for (const auto& file : server.files) words.push_back("--add-file=" + file);
    run_tar({"--extract", "--strip-components=2", "--file", archive, "--directory", server.data_dir, "./data"});
    run_tar(std::move(words));
    // Or a command that is meant for the trial would reach the real server.
    auto text = read_file(server.config_file);
    if (re2::StringPiece line; root != "/" && RE2::PartialMatch(text, R"((?m)^[^#\n]*?(data_dir\s*=.*))", &line))
        replace_file(server.config_file,
                     text.replace(static_cast<std::size_t>(line.data() - text.data()), line.size(),
                                  "data_dir = " + config::toml_value(json::string(server.data_dir.string()))));
    if (::geteuid() == 0) {
        if (::chown(server.data_dir.c_str(), owner->id, owner->group) != 0)
            throw_file_error("change the owner of", server.data_dir);
        for (const auto& each : std::filesystem::recursive_directory_iterator(server.data_dir))
            if (::lchown(each.path().c_str(), owner->id, owner->group) != 0)
                throw_file_error("change the owner of", each.path());
    }
    ::sync();
    return server;
}

}  // namespace waypost::cli
