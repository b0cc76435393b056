// Converts the SMTP server's certificates and logins.
#include <fmt/format.h>
#include <re2/re2.h>

#include "migration/postfix/listeners.hpp"
#include "migration/postfix/syntax.hpp"

namespace waypost::migration::postfix {
namespace {

struct OldCertificate {
    std::string parameter;
    std::vector<std::string> files;  // the certificate first
};

std::vector<OldCertificate> certificates_of(const Parameters& smtpd) {
    std::vector<OldCertificate> all;
    // Each key comes before its chain.
    for (const auto& file : smtpd.list("smtpd_tls_chain_files")) {
        const bool has_key =
            smtpd.site.read(file, smtpd.origin("smtpd_tls_chain_files")).value_or("").find("PRIVATE KEY") !=
            std::string::npos;
        if (has_key || all.empty()) all.push_back({"smtpd_tls_chain_files"});
        all.back().files.insert(all.back().files.begin(), file);
    }
    for (const std::string kind : {"", "ec"})
        if (const auto name = fmt::format("smtpd_tls_{}cert_file", kind);
            !smtpd.get(name).empty() && smtpd.get(name) != "none")
            all.push_back({name, {smtpd.get(name), smtpd.get(fmt::format("smtpd_tls_{}key_file", kind))}});
    for (const auto* table : smtpd.tables("tls_server_sni_maps"))
        for (const auto& entry : table->entries) {
            const auto files = words_of(entry.value);
            all.push_back({"tls_server_sni_maps", {files.rbegin(), files.rend()}});
        }
    return all;
}

// A server that stays root, or the user who imports, can go on reading the files that are renewed.
bool set_certificate(Block& block, const Parameters& smtpd, const OldCertificate& old) {
    auto& site = smtpd.site;
    const auto is_in_place = [&](const std::string& file) {
        return site.locate(file) == Path(file) && site.read(file, smtpd.origin(old.parameter));
    };
    if (site.draft.target.run_as.empty() && !old.files.empty() && old.files.size() <= 2 &&
        std::ranges::all_of(old.files, is_in_place)) {
        block.set("certificate", old.files.front().c_str()).set("key", old.files.back().c_str());
        return true;
    }
    const auto copy = usable_key_file(smtpd, old.parameter, old.files, "certificate.pem");
    if (copy)
        block.set("certificate", copy->c_str(),
                  "a copy, with its key; see TLS in reference/configuration.md for renewals");
    return copy.has_value();
}

}  // namespace

void add_certificate(const Parameters& smtpd) {
    Draft& draft = smtpd.site.draft;
    smtpd.converted(
        "smtpd_tls_cert_file smtpd_tls_key_file smtpd_tls_eccert_file smtpd_tls_eckey_file smtpd_tls_chain_files "
        "tls_server_sni_maps",
        "[tls]");
    auto& tls = draft.table("tls");
    const bool is_first = tls.keys.empty();
    const auto all = certificates_of(smtpd);
    for (const auto& each : all) {
        Block own{"tls.sni", true, smtpd.origin(each.parameter)};
        if (!set_certificate(own, smtpd, each)) continue;
        const auto is_same = [&](Block& other) {
            return other.kind.starts_with("tls") && other.find("certificate") != nullptr &&
                   other.find("certificate")->value == own.find("certificate")->value;
        };
        if (std::ranges::any_of(draft.blocks, is_same)) continue;
        if (tls.keys.empty()) {
            tls.keys = own.keys;
            tls.origin = own.origin;
        } else {
            draft.blocks.push_back(std::move(own));
        }
    }
    if (!is_first || !tls.keys.empty()) return;
    if (all.empty())
        draft.report.needs_file(smtpd.origin("smtpd_tls_cert_file"),
                                "TLS is on, but no certificate is named; put yours under [tls]");
    draft.add_self_signed_certificate(
        smtpd.site.derived.at("myhostname"),
        "The old certificate was not found. This one is self-signed; name the real one and its key before the switch.");
}

void add_logins(const Parameters& smtpd) {
    Draft& draft = smtpd.site.draft;
    auto& auth = draft.table("auth");
    smtpd.converted("smtpd_sasl_type smtpd_sasl_path", "[auth]");
    if (!auth.keys.empty()) return;
    auth.origin = smtpd.origin("smtpd_sasl_auth_enable");
    if (smtpd.get("smtpd_sasl_type") == "dovecot") {
        auth.set("dovecot", smtpd.service_address(smtpd.get("smtpd_sasl_path")).c_str(),
                 "Waypost's user must reach it; see Dovecot in jobs/logins.md");
        return;
    }
    auth.set("users_file", draft.add_file("imported-users", {"", true, true}).c_str());
    draft.report.needs_file(auth.origin,
                            "Cyrus SASL's passwords cannot be read; add each login with `waypost user add`, or name a "
                            "[[directory]] under [auth]");
}

void add_sender_owners(const Parameters& smtpd) {
    constexpr auto name = "smtpd_sender_login_maps";
    Draft& draft = smtpd.site.draft;
    smtpd.converted(name, "[[user]] entries with senders");
    if (std::ranges::count(draft.blocks, "user", &Block::kind) > 0) return;
    std::map<std::string, std::vector<std::string>> owned;
    bool owns_own_name = false;
    for (const auto* table : smtpd.tables(name)) {
        owns_own_name |= table->kind != Table::Kind::keys;
        if (table->kind > Table::Kind::expressions && table->is_readable())
            smtpd.unsupported(
                name, table->name + " cannot be listed, so each login may send only as itself; add [[user]] entries");
        for (const auto& entry : table->entries) {
            if (table->kind == Table::Kind::expressions &&
                !RE2::FullMatch(entry.key + entry.value, R"(/\^?\(\.[*+]\)\$?/\$[{(]?1[})]?)"))
                draft.report.unsupported(entry.origin,
                                         "each login may send only as itself; add [[user]] entries with senders");
            for (const auto login : words_of(table->kind == Table::Kind::keys ? std::string_view(entry.value) : ""))
                std::ranges::copy(address_patterns(entry.key, {smtpd.site.derived.at("myorigin")}),
                                  std::back_inserter(owned[lower(login)]));
        }
    }
    for (const auto& [login, senders] : owned)
        if (!senders.empty())
            draft.add("user", smtpd.origin(name)).set("name", login.c_str()).set("senders", senders).limits_relaying =
                true;
    auto& others = draft.add("user", smtpd.origin(name), "Every other login.").set("name", "*");
    owns_own_name ? others.set("own_address", true) : others.set("senders", "<>");
}

}  // namespace waypost::migration::postfix
