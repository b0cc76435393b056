// `waypost dkim generate` and `waypost spf`. Neither needs a running server.
#include "admin/doctor/dns_records.hpp"
#include "cli/actions.hpp"
#include "cli/secret_files.hpp"
#include "config/config.hpp"
#include "config/entries.hpp"
#include "lib/mailauth/spf.hpp"
#include "lib/net/run_lookups.hpp"

namespace waypost::cli {

std::string domain_argument(std::string_view written) {
    const auto domain = canonical_domain(trim(written));
    if (!domain || domain->starts_with('[')) throw UsageError(fmt::format("'{}' is no domain", printable(written)));
    return *domain;
}

int generate_dkim_key(Invocation& call) {
    const auto domain = domain_argument(*call.take("domain"));
    const auto selector = canonical_domain(trim(*call.take("selector"))).value_or("");
    const auto name = dkim_record_name(selector, domain);
    if (!canonical_domain(name)) throw UsageError("--selector must be a name that can be part of a domain, such as s1");
    const auto type = named<DkimKeyType>(lower(call.take("type").value_or("rsa")));
    if (!type) throw UsageError("--type must be rsa or ed25519");
    const auto asked = call.take("bits");
    const int bits = asked ? parse_number<int>(*asked).value_or(0) : DkimKey::usual_bits;
    if (bits < DkimKey::fewest_bits || bits > DkimKey::most_bits || (asked && type != DkimKeyType::rsa))
        throw UsageError(
            fmt::format("--bits is for RSA, and must be {} to {}", DkimKey::fewest_bits, DkimKey::most_bits));
    const Path file = absolute(Path(*call.take("key")));
    if (exists(symlink_status(file)))
        throw CommandError(
            printable(file.string()) +
            " exists, and mail may be signed with it; `waypost doctor` prints the record of a key in use");

    const auto key = DkimKey::generate(*type, bits);
    write_secret_file(file, key.pem(), call.config_file);
    if (call.as_json)
        return answer_in_json({{"name", name}, {"record", key.record()}, {"file", printable(file.string())}});
    fmt::print("Wrote {}. Publish this record:\n\n{}\n\n", printable(file.string()),
               admin::DnsRecord{name, "TXT", key.record()}.zone_line());
    fmt::print("Then add this to the configuration, and run `waypost config reload`:\n\n");
    fmt::print("[[dkim]]\ndomain = \"{}\"\nselector = \"{}\"\nkey = {}\n", domain, selector,
               config::toml_value(json::string(file.string())));
    return 0;
}

int test_spf(Invocation& call) {
    const auto client = Ip::parse(trim(*call.take("ip")));
    if (!client) throw UsageError("--ip must be an IP address");
    const auto config = config::load_config(call.config_file, config::KeyLoading::skip);
    auto sender = call.take("sender").value_or("");
    if (sender.starts_with('<') && sender.ends_with('>')) sender = sender.substr(1, sender.size() - 2);
    const SpfQuestion question{*client, sender, call.take("helo").value_or(""), config.hostname, wall_clock()};
    if (sender.empty() && question.greeting.empty()) throw UsageError("the null sender needs --helo");

    SpfVerdict verdict;
    net::run_lookups_now(config.delivery.dns, [&](net::DnsLookups& dns) { verdict = check_spf(dns, question); });
    const int code = verdict.result == SenderResult::pass ? 0 : 1;
    if (call.as_json)
        return answer_in_json(
            {{"result", name_of(verdict.result)},
             {"domain", verdict.domain},
             {"reason", verdict.reason},
             {"explanation", verdict.explanation.empty() ? json::value() : json::string(verdict.explanation)}},
            code);
    print_details({{"Result", std::string(name_of(verdict.result))},
                   {"Reason", verdict.reason},
                   {"It says", verdict.explanation}});
    return code;
}

}  // namespace waypost::cli
