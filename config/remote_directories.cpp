// Reads [[directory]].
#include "categorizer/entra_directory.hpp"
#include "categorizer/socketmap_directory.hpp"
#include "config/oauth.hpp"
#include "config/parts.hpp"

namespace waypost::config {
namespace {

using categorizer::DirectoryScope;
using categorizer::LdapDirectory;
using categorizer::RemoteDirectory;

constexpr std::string_view ldap_keys =
    "servers base tls bind_dn password password_file referrals connections page_size filter "
    "address_attributes member_attributes forward_attributes group_classes";

BOOST_DEFINE_ENUM_CLASS(LdapTls, verify, none)

ValueType<LdapServer> ldap_server() {
    return from_text<LdapServer>(
        "a server such as \"ldaps://dc1.example.com\" or \"ldap://192.0.2.1:389\"",
        [](std::string_view url) { return LdapServer::parse(std::string(trim(url))); }, &LdapServer::text);
}

LdapSettings read_connection(Section& section, Config& config, KeyLoading keys) {
    LdapSettings access;
    section.read_list("servers", access.servers, ldap_server());
    if (access.servers.empty()) section.fail("servers", "must name at least " + ldap_server().expected);
    auto tls = LdapTls::verify;
    section.read("tls", tls, word<LdapTls>());
    access.start_tls = tls == LdapTls::verify;
    access.ca_file = section.find("ca_file", path(section.folder())).value_or("");
    if (!access.ca_file.empty() && keys == KeyLoading::all)
        section.load("ca_file", [&] { net::TlsContext::for_verifying_client(access.ca_file); });
    access.bind_dn = section.find("bind_dn", text()).value_or("");
    access.password = read_secret_key(section, config, "password", keys);
    if (access.bind_dn.empty() == static_cast<bool>(access.password))
        section.fail("bind_dn", "goes with a password that is not empty, or else a password_file");
    section.read_list("referrals", access.referral_hosts, pattern(Pattern::Extent::whole));
    section.read("timeout", access.timeout, duration());
    section.read("connections", access.connections, number(1, 64));
    section.read("page_size", access.page_size, number(1, 100'000));
    return access;
}

categorizer::LdapSchema read_schema(Section& section) {
    auto schema = categorizer::LdapSchema::of(section.require("preset", word<categorizer::LdapPreset>()));
    section.read("filter", schema.filter, text());
    if (!schema.filter.starts_with('(')) schema.filter = '(' + schema.filter + ')';
    if ((schema.filter.find("%s") == std::string::npos && schema.filter.find("%u") == std::string::npos) ||
        !is_valid_filter(schema.filter_for_members()))
        section.fail("filter", "must be an LDAP filter in which %s stands for the address, such as \"(mail=%s)\"");
    section.read_list("address_attributes", schema.address_attributes, name());
    if (schema.address_attributes.empty()) section.fail("address_attributes", "needs at least one attribute");
    section.read_list("member_attributes", schema.member_attributes, name());
    section.read_list("forward_attributes", schema.forward_attributes, name());
    section.read_list("group_classes", schema.group_classes, name());
    return schema;
}

std::shared_ptr<RemoteDirectory> read_ldap(Section& section, Config& config, const categorizer::Directory& directory,
                                           DirectoryScope scope, KeyLoading keys) {
    LdapDirectory::Settings settings{std::move(scope), section.require("base", text()),
                                     read_connection(section, config, keys), read_schema(section)};
    section.read("resolve", settings.resolve, flag());
    if (!settings.resolve && section.has("store")) section.fail("store", "has no effect with resolve = false");
    section.read("cache", settings.cache, duration(0ms));
    section.read("negative_cache", settings.negative_cache, duration(0ms));
    for (const auto& domain : directory.domains()) settings.accepted_domains.push_back(domain.name);
    return std::make_shared<LdapDirectory>(std::move(settings));
}

std::shared_ptr<RemoteDirectory> read_socketmap(Section& section, const Config& config, DirectoryScope scope) {
    section.refuse(fmt::format("preset ca_file resolve {}", ldap_keys), "cannot go with socketmap");
    categorizer::SocketmapDirectory::Settings settings{std::move(scope), read_service_address(section, "socketmap"),
                                                       config.delivery.dns};
    settings.map = settings.name;
    section.read("map", settings.map, name());
    settings.content = section.require("holds", word<categorizer::MapContent>());
    section.read("timeout", settings.timeout, duration());
    section.read("cache", settings.cache, duration(0ms));
    section.read("negative_cache", settings.negative_cache, duration(0ms));
    return std::make_shared<categorizer::SocketmapDirectory>(std::move(settings));
}

std::shared_ptr<RemoteDirectory> read_entra(Section& section, Config& config, DirectoryScope scope, KeyLoading keys) {
    section.refuse(fmt::format("store cache negative_cache {}", ldap_keys), "has no effect with Entra ID");
    section.require("preset", text());
    const auto name = scope.name;
    categorizer::EntraDirectory::Settings settings{
        std::move(scope), read_graph_endpoint(section, config, {.connector = "directory " + name}, keys),
        config.folder.directory_copies() / (name + ".json")};
    if (settings.endpoint.account->oauth()->grant != OauthGrant::client_credentials)
        section.fail("preset", "needs [directory.oauth] with a certificate or a client secret");
    settings.endpoint.timeout = 30s;
    section.read("timeout", settings.endpoint.timeout, duration());
    section.read("refresh", settings.refresh, duration(1s));
    section.read("resolve", settings.resolve, flag());
    return std::make_shared<categorizer::EntraDirectory>(std::move(settings));
}

}  // namespace

void read_remote_directories(Section& top, Config& config, categorizer::Directory& directory, KeyLoading keys) {
    TakenNames names;
    const auto read_one = [&](Section& section) {
        DirectoryScope scope{unique_name(section, names)};
        section.read_list("domains", scope.domains, domains());
        if (section.has("store")) scope.store = read_store(section, config);
        if (!section.has("socketmap")) section.refuse("map holds", "has no effect without socketmap");
        const bool is_entra = section.texts_of("preset") == std::vector<std::string>{"entra"};
        if (!is_entra) section.refuse("api_url oauth refresh", "needs preset = \"entra\"");
        directory.remotes.push_back(section.has("socketmap") ? read_socketmap(section, config, std::move(scope))
                                    : is_entra               ? read_entra(section, config, std::move(scope), keys)
                                               : read_ldap(section, config, directory, std::move(scope), keys));
        const auto is_served = [&](const categorizer::AcceptedDomain& domain) {
            return domain.type != categorizer::DomainType::external_relay;
        };
        if (std::ranges::none_of(directory.domains(), is_served) && !top.has("auth"))
            config.warnings.push_back(section.place_of("name") +
                                      " has no effect without an authoritative or internal-relay [[domain]]");
    };
    top.each("directory",
             fmt::format("name domains store timeout cache negative_cache preset ca_file resolve socketmap map holds "
                         "api_url oauth refresh {}",
                         ldap_keys),
             read_one);
}

}  // namespace waypost::config
