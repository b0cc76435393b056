#include "delivery/command_store.hpp"

#include <fmt/format.h>
#include <re2/re2.h>
#include <sysexits.h>

#include "delivery/maildir.hpp"
#include "lib/net/child_process.hpp"

namespace waypost::delivery {
namespace {

using Placeholders = std::map<std::string, std::string>;

Placeholders placeholders_for(const Message& message, const Recipient& recipient) {
    const auto local_part = recipient.address.local_part();
    const auto [user, extension] = split_once(local_part, '+');
    return {{"sender", message.sender.text()},
            {"recipient", recipient.address.text()},
            {"original", (recipient.given.is_null() ? recipient.address : recipient.given).text()},
            {"user", fold_case(user)},
            {"extension", std::string(extension)},
            {"domain", recipient.address.domain()},
            {"id", message.id}};
}

// One pass, so that a placeholder within an address stays text.
std::string with_values(std::string_view word, const Placeholders& values) {
    static const RE2 next(R"((?s)(.*?)\{([a-z_]+)\})");
    std::string filled, before, name;
    re2::StringPiece rest(word);
    while (RE2::Consume(&rest, next, &before, &name)) {
        const auto found = values.find(name);
        if (found == values.end())
            throw std::runtime_error(
                fmt::format("{{{}}} is none of {{sender}}, {{recipient}}, {{original}}, {{user}}, "
                            "{{extension}}, {{domain}} and {{id}}",
                            name));
        filled += before + found->second;
    }
    return filled + std::string(rest);
}

// Only the statuses that blame the message or the recipient return mail. A crash or a broken set-up must not.
Status status_of_exit(const net::ChildExit& exit, std::string_view output) {
    using enum net::ChildExit::How;
    const auto said = printable(trim(exit.errors.empty() ? output : exit.errors), 400);
    if (exit.how == timed_out) return {451, "4.3.0", "the command did not end in time"};
    if (exit.how != exited) return {451, "4.3.0", fmt::format("the command was ended by signal {}", exit.code)};
    if (exit.code == EX_OK) return {250, "2.0.0", "delivered to a command"};
    const auto text = fmt::format("the command ended with {}{}{}", exit.code, said.empty() ? "" : ": ", said);
    switch (exit.code) {
    case EX_DATAERR: return {554, "5.6.0", text};
    case EX_NOUSER: return {550, "5.1.1", text};
    case EX_NOHOST: return {550, "5.1.2", text};
    case EX_UNAVAILABLE: return {554, "5.3.0", text};
    case EX_CANTCREAT: return {550, "5.2.0", text};
    case EX_PROTOCOL: return {554, "5.5.0", text};
    case EX_NOPERM: return {550, "5.7.0", text};
    default: return {451, "4.3.0", text};
    }
}

Result<std::vector<std::string>, Status> words_for(const Transport& store, const Recipient& recipient,
                                                   const Placeholders& values) {
    if (store.command.empty()) {
        const auto found = store.alias_commands.find(recipient.mailbox);
        if (found == store.alias_commands.end()) return Status{451, "4.3.5", "its alias has no command any more"};
        if (found->second.empty()) return Status{250, "2.0.0", "discarded, since its alias leads to /dev/null"};
        return std::vector<std::string>{"/bin/sh", "-c", found->second};
    }
    std::vector<std::string> all;
    for (const auto& word : store.command) {
        const auto& filled = all.emplace_back(with_values(word, values));
        const auto count = [](std::string_view text, char c) { return std::ranges::count(text, c); };
        const bool is_path = word.find('/') != std::string::npos;
        if ((filled.starts_with('-') && !word.starts_with('-')) ||
            (is_path && (count(filled, '/') != count(word, '/') ||
                         (filled.find("..") != std::string::npos && word.find("..") == std::string::npos))))
            return Status{553, "5.1.3", "the command could mistake the address for an option or a path"};
    }
    return all;
}

Status run_for(const BlockingDelivery& job, const Recipient& recipient) {
    const auto values = placeholders_for(job.message, recipient);
    auto words = words_for(job.transport, recipient, values);
    if (!words) return words.error();
    storage::MessageReader reader(job.bodies.folder(), job.message);
    std::string piece, output;
    const auto input = [&, is_first = true]() mutable -> std::string_view {
        if (std::exchange(is_first, false)) return piece = delivery_headers(job.message, recipient);
        for (piece.clear(); piece.empty(); std::erase(piece, '\r')) {
            const auto next = job.bodies.read(reader);
            if (!next) throw storage::UnreadableBody(next.error());
            if (next->empty()) break;
            piece = *next;
        }
        return piece;
    };
    net::ChildCommand command{
        std::move(*words), {}, job.transport.path, job.transport.timeouts.data_end, input, [&](std::string_view more) {
            output += more.substr(0, 1_KB - output.size());
        }};
    // The names that Postfix sets for the commands of aliases.
    for (const auto& [variable, name] : {std::pair{"SENDER", "sender"},
                                         {"RECIPIENT", "recipient"},
                                         {"ORIGINAL_RECIPIENT", "original"},
                                         {"LOCAL", "user"},
                                         {"EXTENSION", "extension"},
                                         {"DOMAIN", "domain"},
                                         {"WAYPOST_ID", "id"}})
        command.environment.push_back(fmt::format("{}={}", variable, values.at(name)));
    const auto exit = net::run_child(command, job.interrupted);
    return status_of_exit(exit, output);
}

}  // namespace

void check_placeholders(const std::vector<std::string>& command) {
    const auto values = placeholders_for({}, {});
    for (const auto& word : command) with_values(word, values);
    if (with_values(command.front(), values) != command.front())
        throw std::runtime_error("mail must not choose the program");
}

queues::DeliveryResult deliver_to_command(const BlockingDelivery& job) {
    auto result = job.failure("");
    try {
        for (std::size_t i = 0; i < job.recipients.size() && !result.interrupted; ++i) {
            result.verdicts[i] = {Outcome{run_for(job, job.recipients[i])}};
            result.interrupted = job.stopping;
        }
    } catch (const storage::UnreadableBody& fault) {
        (fault.damaged ? result.damage : result.failure) = fault.what();
    } catch (const std::system_error& failure) {
        result.failure = failure.what();
    }
    return result;
}

}  // namespace waypost::delivery
