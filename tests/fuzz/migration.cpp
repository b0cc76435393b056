// The readers of other servers' files. The input's first line names one.
#include <fcntl.h>
#include <unistd.h>

#include "config/config.hpp"
#include "lib/mail/charset.hpp"
#include "migration/importers.hpp"
#include "migration/input.hpp"
#include "migration/logs/observation.hpp"
#include "migration/queued_mail.hpp"
#include "migration/relay_ip_list.hpp"
#include "migration/result.hpp"
#include "receive/file_mail.hpp"
#include "tests/fuzz/rules.hpp"
#include "tests/fuzz/targets.hpp"

namespace waypost::fuzz {
namespace {

// Input may be refused, but once there is a draft, a valid file must come of it, and no open relay.
void require_import(const std::function<migration::Draft(const migration::Target&)>& importer) {
    std::optional<migration::Draft> draft;
    try {
        draft = importer({"/nonexistent/waypost.toml", "data", "relay.example.com"});
    } catch (const migration::InputError&) {
        return;
    }
    const auto imported = migration::finish(std::move(*draft));
    for (const auto& warning : imported.warnings)
        require(warning.find("send mail anywhere") == std::string::npos || warning.find("proxies") != std::string::npos,
                "an import is no open relay", warning);
    for (const auto& [origin, finding] : imported.report.findings()) require_printable(finding.note, "a note");
}

// main.cf, master.cf and a table, with a form feed between them.
void postfix_files(std::string_view input) {
    const Path folder = std::filesystem::temp_directory_path() / ("waypost-fuzz-" + std::to_string(::getpid()));
    create_directories(folder);
    for (const auto* name : {"main.cf", "master.cf", "table"}) {
        const auto [text, rest] = split_once(input, '\f');
        File(folder / name, O_WRONLY | O_CREAT | O_TRUNC).write(text);
        input = rest;
    }
    require_import(std::bind_front(migration::import_postfix, folder));
    remove_all(folder);
}

void exchange_export(std::string_view input) {
    require_import([&](const auto& target) {
        return migration::import_exchange({{"export", saved_text_to_utf8(input)}}, target);
    });
}

void metabase(std::string_view input) {
    require_import(
        [&](const auto& target) { return migration::import_iis({"MetaBase.xml", saved_text_to_utf8(input)}, target); });
}

void relay_list(std::string_view input) {
    if (const auto list = migration::RelayIpList::parse(input))
        require(list->granted.size() <= input.size() / 8, "each address takes four bytes");
}

void old_log(std::string_view input) {
    const auto observer = [&](const migration::Observation& seen) {
        require(seen.session.sender.size() <= 256 && seen.session.client.size() <= 256, "what is kept is bounded");
        require(seen.refusal.size() <= input.size(), "a reply is a part of the log");
    };
    for (const auto& reader : {migration::postfix_log_reader(observer), migration::windows_log_reader(observer)})
        for (const auto line : split(input, '\n')) reader->read(line);
}

void queued_mail(std::string_view input) {
    for (const auto& mail :
         {migration::QueuedMail::of_postcat(input), migration::QueuedMail::of_eml("a.eml", input, true)}) {
        const auto parsed =
            mail ? receive::MailFileParser{"relay.example.com"}.saved(mail->exported(false), Source::replay) : Error{};
        if (parsed) require(!parsed->solution.message.trusted, "a stranger's mail stays one");
    }
}

}  // namespace

void old_servers(std::string_view input) {
    static constexpr std::array readers{Target{"postfix", postfix_files}, Target{"exchange", exchange_export},
                                        Target{"iis", metabase},          Target{"relay", relay_list},
                                        Target{"log", old_log},           Target{"queue", queued_mail}};
    const auto [name, rest] = split_once(input, '\n');
    for (const auto& reader : readers)
        if (reader.name == name) reader.run(rest);
}

}  // namespace waypost::fuzz
