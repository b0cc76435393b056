// `waypost storage`. These commands open the data folder directly, because a server must not open its database in a
// second way, and because they are needed most when the server cannot start.
#include <sys/stat.h>
#include <unistd.h>

#include "admin/api.hpp"
#include "cli/actions.hpp"
#include "cli/server_archive.hpp"
#include "storage/repair/backup.hpp"
#include "storage/repair/check.hpp"
#include "storage/repair/salvage.hpp"

namespace waypost::cli {
namespace {

storage::DataFolder folder_of(const Invocation& call) {
    ::umask(0077);
    return config::data_folder_of(call.config_file);
}

json::array texts(const std::vector<std::string>& all) {
    json::array list;
    for (const auto& each : all) list.emplace_back(printable(each));
    return list;
}

int report(const Invocation& call, const storage::DataFolder& folder, const storage::CheckReport& checked) {
    const int code = checked.healthy() ? 0 : 1;
    const auto path = printable(folder.root.string());
    json::array damaged;
    for (const auto& [id, queue, damage] : checked.damaged)
        damaged.push_back({{"id", printable(id)}, {"queue", printable(queue)}, {"damage", printable(damage)}});
    if (call.as_json)
        return answer_in_json({{"healthy", checked.healthy()},
                               {"path", path},
                               {"message_count", checked.messages},
                               {"problems", texts(checked.problems)},
                               {"damaged", std::move(damaged)}},
                              code);

    for (const auto& problem : checked.problems) fmt::print("{}\n", printable(problem));
    for (const auto& [id, queue, damage] : checked.damaged)
        fmt::print("{}\n", printable(fmt::format("{} in {}: {}", id, queue, damage)));
    if (checked.healthy()) {
        fmt::print("{} is sound, and holds {}.\n", path, pluralize(checked.messages, "message"));
    } else if (checked.problems.empty()) {
        fmt::print("The database in {} is sound, but these messages are not, and go to Poison when their turn comes.\n",
                   path);
    } else {
        fmt::print("The database in {} is damaged. Stop the server, and run `waypost storage salvage`.\n", path);
    }
    return code;
}

int back_up_server(const Invocation& call, const storage::DataFolder& folder, const Path& archive) {
    if (exists(symlink_status(archive))) throw CommandError(archive.string() + " exists; name a new file");
    const auto config = config::load_config(call.config_file, config::KeyLoading::skip);
    const Path staging = archive.string() + ".unfinished-" + random_hex(4);
    const auto clean_up = [](const Path* path) {
        std::error_code ignored;
        remove_all(*path, ignored);
    };
    const std::unique_ptr<const Path, decltype(clean_up)> guard(&staging);
    storage::back_up(folder, {staging / "data"});
    const auto checked = storage::check({staging / "data"});
    const auto files = write_server_archive(config, staging, archive);
    audit(call, folder, "with_config=true file=" + archive.string(), "done");
    if (!call.as_json) {
        for (const auto& file : files) fmt::print("/{}\n", printable(file));
        fmt::print("With those files it holds keys and passwords, so keep it as safe as the server.\n");
    }
    return report(call, {archive}, checked);
}

}  // namespace

int check_storage(Invocation& call) {
    const auto given = call.take("dir");
    const auto folder = given ? storage::DataFolder{*given} : folder_of(call);
    if (is_regular_file(folder.root))
        throw CommandError(
            "that is a file; `waypost storage restore FILE --root DIR` unpacks a backup, whose data folder can then be "
            "checked");
    if (!exists(folder.bodies()) && !exists(folder.database()))
        throw CommandError(fmt::format("there is no queue in {}", folder.root.string()));
    return report(call, folder, storage::check(folder));
}

int back_up_storage(Invocation& call) {
    const auto folder = folder_of(call);
    const storage::DataFolder copy{absolute(Path(*call.take("dir")) / "").lexically_normal().parent_path()};
    if (call.take("with_config")) return back_up_server(call, folder, copy.root);
    const auto detail = "dir=" + copy.root.string();
    try {
        storage::back_up(folder, copy);
    } catch (const std::runtime_error& failure) {
        if (exists(folder.audit())) audit(call, folder, detail, fmt::format("failed: {}", failure.what()));
        throw;
    }
    audit(call, folder, detail, "done");
    return report(call, copy, storage::check(copy));
}

int restore_server(Invocation& call) {
    const bool is_trial = call.arguments.contains("root");
    const auto [config_file, data_dir, files] =
        restore_server_archive(absolute(Path(*call.take("file"))), absolute(Path(call.take("root").value_or("/"))));
    const auto config = printable(config_file.string()), data = printable(data_dir.string());
    return print_result(
        call, {{"config", config}, {"data_dir", data}, {"files", texts(files)}}, "Restored {} and {}.\n{}\n", data,
        pluralize(files.size(), "file"),
        is_trial
            ? fmt::format("`waypost --config {} message list` shows its queue. Starting it would send that mail again.",
                          shell_word(config))
            : fmt::format("Run `waypost --config {} doctor`, and then start the server.", shell_word(config)));
}

int salvage_storage(Invocation& call) {
    const auto folder = folder_of(call);
    const auto saved = storage::salvage(folder, wall_clock());
    remove(folder.instance());  // or holders of shadow copies would treat the lost mail as delivered
    const auto outcome = fmt::format("{} saved, {} of them damaged; {} known to be lost",
                                     pluralize(saved.messages, "message"), saved.damaged.size(), saved.lost.size());
    audit(call, folder,
          saved.lost.empty() ? "" : fmt::format("{}{}", storage::lost_ids_prefix, fmt::join(saved.lost, ",")), outcome);
    const auto old_files = printable(saved.old_files.string());
    if (call.as_json)
        return answer_in_json({{"message_count", saved.messages},
                               {"damaged", texts(saved.damaged)},
                               {"lost", texts(saved.lost)},
                               {"loose_bodies", saved.loose_bodies},
                               {"warnings", texts(saved.warnings)},
                               {"old_files", old_files}});

    for (const auto& id : saved.damaged) fmt::print("damaged: {}\n", id);
    for (const auto& id : saved.lost) fmt::print("lost: {}\n", id);
    for (const auto& warning : saved.warnings) fmt::print("warning: {}\n", warning);
    fmt::print("{}. The old database is in {}.\n", outcome, old_files);
    if (!saved.lost.empty()) fmt::print("`waypost track --id ID` shows the sender and recipients of a lost message.\n");
    if (saved.loose_bodies > 0)
        fmt::print("Bodies without a message are there too, as {}.\n", pluralize(saved.loose_bodies, ".eml file"));
    fmt::print("The server can be started now.\n");
    return 0;
}

std::string own_login() {
    return admin::login_of({::geteuid(), ::getpid()});
}

void audit(const Invocation& call, const storage::DataFolder& folder, std::string_view detail,
           std::string_view result) {
    try {
        admin::AuditLog(folder.audit()).add(wall_clock(), own_login(), call.command.name, detail, result);
    } catch (const std::system_error& failure) {
        fmt::print(stderr, "waypost: warning: the audit log cannot be written: {}\n", printable(failure.what()));
    }
}

}  // namespace waypost::cli
