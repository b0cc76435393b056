// Reads the objects that Exchange's cmdlets return, as Export-Clixml or ConvertTo-Json saves them.
#pragma once

#include "lib/base/time.hpp"
#include "migration/importers.hpp"
#include "migration/record.hpp"

namespace waypost::migration::exchange {

enum class Kind {
    receive_connector,
    send_connector,
    accepted_domain,
    rule,
    journal_rule,
    permission,
    transport_config,
    transport_service,
    recipient,
    other
};

struct Export {
    std::map<Kind, std::vector<Record>> records;

    void read(const InputFile& file);  // throws InputError
    const std::vector<Record>& all(Kind kind) { return records[kind]; }
};

// The parts of the import. `domains` are the patterns of the accepted domains.
void convert_receive_connectors(Export& saved, Draft& draft);
void convert_send_connectors(Export& saved, Draft& draft);
void convert_rules(Export& saved, Draft& draft, const std::vector<std::string>& domains);

std::optional<Duration> time_span(const std::string& text);  // "2.00:00:00"

}  // namespace waypost::migration::exchange
