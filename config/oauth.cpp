#include "config/oauth.hpp"

#include "lib/http/url.hpp"

namespace waypost::config {
namespace {

BOOST_DEFINE_ENUM_CLASS(OauthProvider, microsoft, google)

ValueType<std::string> https_url() {
    const auto parse = [](const std::string& text) {
        return istarts_with(text, "https://") && printable(text) == text ? std::optional(text) : std::nullopt;
    };
    return from_text<std::string>("a URL that begins with https://", parse, std::identity{});
}

void set_provider_defaults(Section& section, OauthSettings& oauth, OauthProvider provider) {
    if (provider == OauthProvider::google) {
        oauth.token_url = "https://oauth2.googleapis.com/token";
        oauth.authorize_url = "https://accounts.google.com/o/oauth2/v2/auth";
        oauth.scope = "https://mail.google.com/";
        return;
    }
    const auto base = "https://login.microsoftonline.com/" + section.require("tenant", name());
    oauth.token_url = base + "/oauth2/v2.0/token";
    oauth.authorize_url = base + "/oauth2/v2.0/authorize";
    const bool as_application = oauth.grant == OauthGrant::client_credentials;
    if (const auto graph = oauth.scope; !graph.empty()) {
        oauth.scope = as_application ? graph + "/.default"
                                     : fmt::format("{0}/Mail.Send {0}/Mail.ReadWrite offline_access", graph);
    } else {
        oauth.scope = as_application ? "https://outlook.office365.com/.default"
                                     : "https://outlook.office.com/SMTP.Send offline_access";
    }
}

void read_oauth(Section& section, Config& config, OauthSettings& oauth, KeyLoading keys) {
    const auto provider = section.require("provider", word<OauthProvider>());
    oauth.client_secret = read_secret_key(section, config, "client_secret", keys);
    if (!oauth.scope.empty() && provider != OauthProvider::microsoft)
        section.fail("provider", "must be \"microsoft\" for Graph");
    const bool has_certificate = section.has("certificate") || section.has("key");
    if (has_certificate) {
        section.refuse("client_secret client_secret_file", "cannot go with a certificate");
        oauth.certificate = read_key_pair(section, config, "OAuth of " + oauth.connector);
        if (keys != KeyLoading::skip) section.load("certificate", [&] { client_assertion(oauth, wall_clock()); });
    }
    if (provider == OauthProvider::microsoft && (oauth.client_secret || has_certificate))
        oauth.grant = OauthGrant::client_credentials;
    if (section.has("service_account_file")) oauth.grant = OauthGrant::service_account;
    section.read("grant", oauth.grant, word<OauthGrant>());
    set_provider_defaults(section, oauth, provider);
    section.read("token_url", oauth.token_url, https_url());
    section.read("scope", oauth.scope, text());
    oauth.ca_file = section.find("ca_file", path(section.folder())).value_or("");
    if (oauth.grant == OauthGrant::service_account) {
        oauth.service_account_file = section.require("service_account_file", path(section.folder()));
        config.secret_files.push_back(oauth.service_account_file);
        if (keys == KeyLoading::all)
            section.load("service_account_file", [&] { service_account_assertion(oauth, wall_clock()); });
        return;
    }
    oauth.client_id = section.require("client_id", text());
    if (oauth.grant == OauthGrant::client_credentials && !oauth.client_secret && !has_certificate)
        section.fail("client_secret_file", "or certificate must be given for client_credentials");
    if (oauth.grant != OauthGrant::refresh_token) return;
    section.read("authorize_url", oauth.authorize_url, https_url());
    section.read("redirect_uri", oauth.redirect_uri, text());
    oauth.refresh_token_file = config.folder.oauth() / oauth.connector;
}

}  // namespace

std::shared_ptr<SmartHostAccount> read_oauth_account(Section& owner, Config& config, OauthSettings oauth,
                                                     KeyLoading keys) {
    owner.table("oauth",
                "provider grant tenant client_id client_secret client_secret_file certificate key key_password "
                "key_password_file "
                "service_account_file scope token_url authorize_url redirect_uri ca_file",
                [&](Section& section) { read_oauth(section, config, oauth, keys); });
    return std::make_shared<SmartHostAccount>(oauth);
}

graph::Endpoint read_graph_endpoint(Section& owner, Config& config, OauthSettings oauth, KeyLoading keys) {
    graph::Endpoint endpoint{.ca_file = owner.find("ca_file", path(owner.folder())).value_or("")};
    owner.read("api_url", endpoint.url, https_url());
    while (endpoint.url.ends_with('/')) endpoint.url.pop_back();
    oauth.scope = "https://" + host_in_url(endpoint.url);
    endpoint.account = read_oauth_account(owner, config, std::move(oauth), keys);
    return endpoint;
}

}  // namespace waypost::config
