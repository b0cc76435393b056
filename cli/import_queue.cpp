// `waypost import queue`: hands the mail in another server's queue to the running server, once each.
#include <re2/re2.h>

#include "cli/actions.hpp"
#include "config/config.hpp"
#include "lib/net/child_process.hpp"
#include "migration/queued_mail.hpp"

namespace waypost::cli {
namespace {

using migration::QueuedMail;

constexpr auto largest_queued = 68_MB;  // in base64 it must fit into one request

// Postfix keeps its logs of deferrals, its sockets and its chroot beside the mail.
bool may_be_mail(const Path& file) {
    for (auto folder = absolute(file).parent_path(); folder.has_relative_path(); folder = folder.parent_path())
        if (is_directory(folder.parent_path() / "deferred") && is_directory(folder.parent_path() / "incoming"))
            return std::ranges::count(words("maildrop", "incoming", "active", "deferred", "hold", "corrupt"),
                                      folder.filename().string()) > 0;
    const auto extension = lower(file.extension().string());
    return extension != ".bdr" && extension != ".bdp";  // IIS's notes on a .bad file
}

Result<QueuedMail> read_through_postcat(const Path& file, const std::string& program) {
    std::string output;
    try {
        const auto exit = net::run_child({.words = {program, absolute(file).string()},
                                          .directory = std::filesystem::current_path(),
                                          .timeout = 2min,
                                          .input = [] { return std::string_view(); },
                                          .output = [&](std::string_view piece) { output += piece; }},
                                         {});
        if (exit.how != net::ChildExit::How::exited || exit.code != 0)
            return Error{"postcat failed: " + std::string(trim(exit.errors))};
    } catch (const std::system_error& failure) {
        throw CommandError(
            fmt::format("{}; name Postfix's program with --postcat, or import its saved output", failure.what()));
    }
    auto mail = QueuedMail::of_postcat(output);
    // Postfix marks a queue file as complete by making it executable.
    using std::filesystem::perms;
    if (mail && (std::filesystem::status(file).permissions() & perms::owner_exec) == perms::none &&
        file.parent_path().filename() == "incoming")
        return Error{"Postfix had not finished receiving it, so its sender will try again"};
    return mail;
}

Result<QueuedMail> read_queued(const Path& file, const std::string& postcat, bool trusts_headers) {
    if (file_size(file) > largest_queued)
        return Error{fmt::format("it is larger than {}; send it with `sendmail`", rough_size(largest_queued))};
    const auto bytes = read_file(file);
    if (bytes.starts_with("*** ENVELOPE RECORDS ")) return QueuedMail::of_postcat(bytes);
    // A queue file begins with a record of its size, or in maildrop of its time.
    if (RE2::PartialMatch(bytes.substr(0, 20), RE2(R"((?s)^[CT].[ \d]{8})", RE2::Latin1)) && !file.has_extension())
        return read_through_postcat(file, postcat);
    return QueuedMail::of_eml(file.filename().string(), bytes, trusts_headers);
}

// A stranger's mail must not be signed or rewritten as if it were ours.
bool is_trusted(const config::Config& config, const std::optional<Ip>& client) {
    return !client || std::ranges::any_of(config.receive.listeners, [&](const auto& each) {
        return each.trusts(*client) || config.submission.policies.clients.at(*client, each.name) != nullptr;
    });
}

}  // namespace

int import_queue(Invocation& call) {
    const auto config = config::load_config(call.config_file, config::KeyLoading::skip);
    const auto postcat =
        call.take("postcat").value_or(exists(Path("/usr/sbin/postcat")) ? "/usr/sbin/postcat" : "postcat");
    const bool trusts_headers = call.take("from_headers").has_value(), is_dry = call.take("dry_run").has_value();
    auto files = files_named(call, "paths");
    std::erase_if(files, std::not_fn(may_be_mail));
    call.arguments.clear();
    if (!is_dry && !fetch_if_running(call, {"GET", "caller"}))
        throw CommandError("the server is not running; start it first");

    json::array results;
    std::map<std::string, std::size_t> counts;
    for (const auto& file : files) {
        json::object result{
            {"file", printable(file.string())}, {"outcome", "imported"}, {"id", nullptr}, {"error", nullptr}};
        try {
            const auto mail = read_queued(file, postcat, trusts_headers);
            if (!mail) throw CommandError(mail.error().text);
            if (mail->recipients.empty()) result["outcome"] = "already_delivered";
            if (!mail->recipients.empty() && !is_dry) {
                call.arguments = {{"message", base64(mail->exported(is_trusted(config, mail->client)))},
                                  {"identity", printable(mail->identity)},
                                  {"suspend", mail->is_held}};
                const auto queued = fetch(call, {"POST", "messages/import"});
                result["id"] = queued.at("id");
                if (queued.at("repeated") == true) result["outcome"] = "already_imported";
            }
        } catch (const std::runtime_error& failure) {
            result["outcome"] = "failed";
            result["error"] = printable(failure.what());
            if (!call.as_json)
                fmt::print(stderr, "waypost: {}: {}\n", printable(file.string()), printable(failure.what()));
        }
        ++counts[text(result, "outcome")];
        results.push_back(std::move(result));
    }
    const int code = counts["failed"] > 0 ? 1 : 0;
    if (call.as_json) return answer_in_json(results, code);
    fmt::print(
        "{} {}; {} had been imported before, {} had no recipient left, and {} failed. The old files are unchanged.\n",
        is_dry ? "Would import up to" : "Imported", pluralize(counts["imported"], "message"),
        counts["already_imported"], counts["already_delivered"], counts["failed"]);
    return code;
}

}  // namespace waypost::cli
