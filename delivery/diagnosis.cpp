#include "delivery/diagnosis.hpp"

#include <fmt/format.h>

#include "delivery/connection.hpp"
#include "delivery/graph_delivery.hpp"
#include "delivery/tls_requirements.hpp"
#include "lib/graph/advice.hpp"

namespace waypost::delivery {
namespace {

constexpr Duration probe_timeout = 15s;

Async<> list_all(HostFinder& finder, DnsWalk& walk) {
    while (const auto target = co_await finder.next()) walk.hosts.push_back(target->label);
}

// Turns a handshake's transcript into ProbeSteps.
class ProbeTranscript {
public:
    ProbeTranscript(std::string host, const std::function<void(const ProbeStep&)>& on_step)
        : host_(std::move(host)), on_step_(on_step) {}

    void on_line(smtp::Direction direction, std::string_view line) {
        if (direction == smtp::Direction::sent) {
            const bool logs_in =
                line.starts_with("AUTH") || (stage_ == "login" && line != "QUIT" && !line.starts_with("MAIL"));
            stage_ = logs_in                                      ? "login"
                     : line == "STARTTLS"                         ? "tls"
                     : line == "QUIT" || line.starts_with("MAIL") ? ""
                                                                  : "ehlo";
        } else if (direction == smtp::Direction::received) {
            on_reply(line);
        } else if (line.starts_with("connecting")) {
            stage_ = "connect";
        } else if (line.starts_with("TLS")) {
            report("tls", true, line);
        } else if (line.starts_with("failed ")) {
            const bool about_tls = line.find("TLS") != std::string_view::npos;
            if (line.starts_with("failed at the greeting")) connected();
            report(line.starts_with("failed at AUTH") ? "login"
                   : about_tls                        ? "tls"
                                                      : stage_,
                   false,
                   trim(line.starts_with("failed at ") ? split_once(line, ':').second : split_once(line, ' ').second));
        }
    }

private:
    void connected() {
        if (stage_ != "connect") return;
        report("connect", true, "connected");
        stage_ = "banner";
    }

    void on_reply(std::string_view line) {
        connected();
        reply_.append(reply_.empty() ? "" : ", ").append(line.substr(std::min<std::size_t>(line.size(), 4)));
        if (line.size() > 3 && line[3] == '-') return;
        if (line.starts_with('2') && (stage_ == "banner" || stage_ == "ehlo" || stage_ == "login"))
            report(stage_, true, reply_);
        reply_.clear();
    }

    void report(const std::string& stage, bool ok, std::string_view detail) const {
        on_step_({host_, stage, ok, printable(detail)});
    }

    std::string host_, stage_, reply_;
    const std::function<void(const ProbeStep&)>& on_step_;
};

void report_sts(const StsAnswer& sts, const std::string& domain, const std::function<void(const ProbeStep&)>& on_step) {
    if (!sts.fetch_error.empty()) on_step({domain, "policy", false, "MTA-STS: " + sts.fetch_error});
    if (sts.policy)
        on_step(
            {domain, "policy", true,
             fmt::format("MTA-STS: mode {}, mx {}", name_of(sts.policy->mode), fmt::join(sts.policy->hosts, ", "))});
}

Async<> try_all(asio::io_context& context, const Settings& settings, const NextHop& hop, bool with_mail,
                const std::function<void(const ProbeStep&)>& on_step, bool& any_ready) {
    const auto resolver = std::make_shared<net::Resolver>(context, settings.dns);
    HostFinder finder(hop, resolver, settings);
    StsPolicies policies(StsPolicies::Use::probe);
    TlsRequirementFinder requirements(policies, resolver, settings, hop);
    std::optional<smtp::ClientCredentials> login;
    if (auto* account = settings.account_of(*hop.transport)) {
        auto fetched = account->login(wall_clock()).value_or(Error{"a token is just being fetched"});
        if (!fetched) co_return on_step({hop.text(), "login", false, fetched.error().text});
        login = std::move(*fetched);
    }
    bool any_host = false;
    finder.on_answer = [&](const std::string& name, net::DnsType type, const net::DnsAnswer& answer) {
        if (any_host && type == net::DnsType::aaaa && answer.empty() && answer.kind == net::DnsAnswer::Kind::answered)
            return;
        on_step({name, "dns", answer.kind == net::DnsAnswer::Kind::answered,
                 fmt::format("{}: {}", name_of(type), answer.text())});
    };
    while (auto target = co_await finder.next()) {
        any_host = true;
        const bool knew_sts = requirements.sts().has_value();
        auto requirement = co_await requirements.for_host(target->host);
        if (!knew_sts && requirements.sts()) report_sts(*requirements.sts(), hop.domain, on_step);
        if (!requirement) {
            on_step({target->label, "policy", false, requirement.error().text});
            continue;
        }
        target->requirement = std::move(*requirement);
        if (target->requirement) on_step({target->label, "policy", true, target->requirement->by + " requires TLS"});
        ProbeTranscript transcript(target->label, on_step);
        const auto connection = co_await SmtpConnection::open(
            context, settings, hop.transport, *target, std::bind_front(&ProbeTranscript::on_line, &transcript), login);
        if (!connection) continue;
        // A smart host may greet and yet answer 421 to all mail. Any other reply may be about the null sender alone.
        if (with_mail) {
            const auto reply = co_await (*connection)->exchange("MAIL FROM:<>\r\n", probe_timeout);
            if (!reply || reply->code == 421) {
                on_step({target->label, "mail", false, reply ? "said " + reply->status().line() : reply.error().text});
                continue;
            }
        }
        any_ready = true;
        on_step({target->label, "ready", true, "would take mail"});
        co_await (*connection)->quit();
    }
    if (!any_host) on_step({hop.text(), "dns", false, fmt::format("{}", fmt::join(finder.errors(), "; "))});
}

}  // namespace

DnsWalk walk_dns(const Settings& settings, const NextHop& hop) {
    asio::io_context context;
    DnsWalk walk;
    HostFinder finder(hop, std::make_shared<net::Resolver>(context, settings.dns), settings);
    finder.on_answer = [&](const std::string& name, net::DnsType type, const net::DnsAnswer& answer) {
        walk.queries.push_back({name, type, answer});
    };
    net::run_to_end(context, list_all(finder, walk));
    const auto failure = finder.permanent_failure();
    walk.permanent = failure.has_value();
    if (walk.hosts.empty())
        walk.problem = failure ? failure->text : fmt::format("{}", fmt::join(finder.errors(), "; "));
    return walk;
}

bool probe(const Settings& settings, const NextHop& hop, bool with_mail,
           const std::function<void(const ProbeStep&)>& report) {
    const std::function on_step = [&](const ProbeStep& step) {
        const auto advice = step.ok ? "" : graph::advice_on(step.detail);
        report({step.host, step.stage, step.ok,
                advice.empty() ? step.detail : fmt::format("{} ({})", advice, step.detail)});
    };
    if (hop.transport->type == DeliveryType::graph) return probe_graph(settings.graph.at(hop.transport->name), on_step);
    auto transport = std::make_shared<Transport>(*hop.transport);
    for (auto* timeout : {&transport->timeouts.connect, &transport->timeouts.command})
        *timeout = std::min(*timeout, probe_timeout);
    const NextHop probed_hop{transport, hop.domain};
    asio::io_context context;
    bool any_ready = false;
    net::run_to_end(context, try_all(context, settings, probed_hop, with_mail, on_step, any_ready));
    return any_ready;
}

}  // namespace waypost::delivery
