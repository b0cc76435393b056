// Reads [[milter]].
#include "config/parts.hpp"

namespace waypost::config {

void read_milters(Section& top, Config& config) {
    TakenNames names;
    top.each("milter", "name address timeout content_timeout on_failure listeners clients", [&](Section& section) {
        MilterSettings milter{unique_name(section, names)};
        auto [host, socket] = read_service_address(section, "address");
        milter.host = std::move(host);
        milter.socket = std::move(socket);
        section.read("timeout", milter.timeout, duration());
        section.read("content_timeout", milter.content_timeout, duration());
        section.read("on_failure", milter.on_failure, word<MilterFailure>());
        section.read_some("listeners", milter.listeners, listener_name(config, {"sendmail", "pickup", "api"}));
        section.read("clients", milter.clients, word<MilterClients>());
        config.submission.milters.push_back(std::move(milter));
    });
}

}  // namespace waypost::config
