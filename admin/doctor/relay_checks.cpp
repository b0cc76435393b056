// The open-relay check of `doctor`. It runs a listener's real checks for a stranger and for the widest trusted
// networks.
#include "admin/doctor/checks.hpp"
#include "categorizer/admission.hpp"
#include "categorizer/remote_directory.hpp"
#include "receive/client_policy.hpp"

namespace waypost::admin {
namespace {

// No organisation has more than an IPv4 /8 or an IPv6 /19, and few have more than a /20 or a /48.
CheckResult verdict_on(const IpNetwork& network) {
    if (network.is_private()) return ok;
    const bool v4 = network.base.is_v4() && network.bits >= 96;
    if (network.bits < (v4 ? 96 + 8 : 19)) return failed;
    return network.bits < (v4 ? 96 + 20 : 48) ? warning : ok;
}

Ip last_address_of(const IpNetwork& network) {
    Ip last = network.base;
    for (unsigned bit = network.bits; bit < 128; ++bit) last.bytes.at(bit / 8) |= 0x80U >> (bit % 8);
    return last;
}

class RelayCheck {
public:
    RelayCheck(const config::Config& config, const receive::ListenerConfig& listener)
        : config_(config), listener_(listener), categorizer_(config.queues.categorizer) {}

    std::vector<DoctorFinding> run() {
        try_wide_networks();
        try_stranger();
        if (findings_.empty()) add(ok, "does not relay for strangers");
        return std::move(findings_);
    }

private:
    void add(CheckResult verdict, std::string_view text) {
        findings_.push_back({verdict, "open relay", fmt::format("listener {} {}", listener_.name, text)});
    }

    // nullopt stands for a client that is in no address list.
    receive::ClientPolicy client_at(const std::optional<Ip>& ip) {
        receive::ClientPolicy client(limiter_, {});
        client.set_proxied_address(ip);
        trusted_ = client.identify(config_.submission, listener_).trusted;
        return client;
    }

    // Tries the null sender, which every client may use. Returns the top-level domain that it can relay to, if any.
    std::optional<std::string> relays_for(const std::optional<Ip>& ip) {
        const auto client = client_at(ip);
        for (const auto* top : {"com", "net", "org"}) {
            const auto outsider = *Address::parse(fmt::format("someone@not-a-domain-of-ours.{}", top));
            categorizer::MessageLookup lookup(*categorizer_.directory, nullptr, categorizer::LookupMode::cache_only);
            if (!client.check_envelope({}, outsider) &&
                admit(lookup, categorizer_.rewrites, {.trusted = trusted_}, {outsider}, wall_clock()).status.ok())
                return top;
        }
        return std::nullopt;
    }

    void try_wide_networks() {
        auto wide = listener_.relay_networks;
        for (const auto& client : config_.submission.policies.clients.all())
            std::ranges::copy(client.addresses, std::back_inserter(wide));
        std::erase_if(wide, [this](const IpNetwork& each) {
            return verdict_on(each) == ok || !(relays_for(each.base) || relays_for(last_address_of(each)));
        });
        std::ranges::copy(listener_.proxies, std::back_inserter(wide));  // a proxy can claim any client address
        const auto widest = std::ranges::max_element(wide, {}, verdict_on);
        if (widest == wide.end() || verdict_on(*widest) == ok) return;
        const auto verdict = verdict_on(*widest);
        add(verdict,
            fmt::format("{}: all of {} may send to any domain",
                        verdict == failed ? "is an open relay" : "trusts many public addresses", widest->text()));
    }

    void try_stranger() {
        if (const auto top = relays_for(std::nullopt))
            add(failed, fmt::format("is an open relay: a [[domain]] lets anyone send to all of .{}", *top));
        const auto stranger = client_at(std::nullopt);
        for (const auto& domain : categorizer_.directory->domains()) {
            const auto name = domain.name.text();
            const auto colleague = *Address::parse("someone@" + (name.starts_with('*') ? 'a' + name.substr(1) : name));
            if (stranger.check_envelope(colleague, colleague) || !passes_mail_on(domain, colleague.domain())) continue;
            const auto route = categorizer_.table.route({.domain = colleague.domain(), .sender = colleague});
            const auto* const hop = std::get_if<NextHop>(&route);
            if (hop == nullptr || !hop->transport->is_trusted_by_host || listener_.enforces(submission::Enforce::dmarc))
                continue;
            add(failed,
                fmt::format("lets any host send to {} under any name, through connector {}, whose host trusts this "
                            "server; set clients_only = true, or for an MX enforce = [\"dmarc\"]",
                            name, hop->transport->name));
        }
    }

    bool passes_mail_on(const categorizer::AcceptedDomain& domain, std::string_view name) const {
        return domain.type != categorizer::DomainType::authoritative ||
               std::ranges::any_of(categorizer_.directory->remotes_for(name),
                                   [](const auto* remote) { return remote->scope().store.empty(); });
    }

    const config::Config& config_;
    const receive::ListenerConfig& listener_;
    const categorizer::Categorizer& categorizer_;
    submission::RateLimiter limiter_;
    bool trusted_ = false;  // set by the last call of client_at()
    std::vector<DoctorFinding> findings_;
};

}  // namespace

std::vector<DoctorFinding> check_relaying(const config::Config& config, const receive::ListenerConfig& listener) {
    return RelayCheck(config, listener).run();
}

}  // namespace waypost::admin
