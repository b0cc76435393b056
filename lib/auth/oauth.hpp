// Fetches access tokens from an OAuth 2.0 server (RFC 6749). Calls block, and throw std::runtime_error with
// a message that contains no secret.
#pragma once

#include "lib/base/names.hpp"
#include "lib/base/secret.hpp"
#include "lib/base/time.hpp"
#include "lib/net/tls.hpp"

namespace waypost {

BOOST_DEFINE_ENUM_CLASS(OauthGrant, client_credentials, service_account, refresh_token)

struct OauthSettings {
    OauthGrant grant = OauthGrant::refresh_token;
    std::string connector, user;
    std::string token_url, authorize_url, redirect_uri = "http://localhost", scope;
    std::string client_id;
    Secret client_secret;
    net::KeyPair certificate;   // instead of the secret
    Path service_account_file;  // Google's key in JSON
    Path refresh_token_file;
    Path ca_file;
};

struct AccessToken {
    std::string value;
    Duration lifetime{};
};

// If the server rotates the refresh token, the new one is stored before this returns.
AccessToken fetch_token(const OauthSettings& settings, Time now);

// The signed JWT with which a service account requests a token (RFC 7523).
std::string service_account_assertion(const OauthSettings& settings, Time now);

// The signed JWT with which an application proves that it has its certificate's key (RFC 7523 section 2.2).
std::string client_assertion(const OauthSettings& settings, Time now);

// The authorization code flow with PKCE (RFC 6749 section 4.1, RFC 7636). The browser may be on any machine.
class OauthConsent {
public:
    explicit OauthConsent(const OauthSettings& settings);

    std::string url() const;
    void redeem(const std::string& redirected_to) const;  // stores the refresh token

private:
    const OauthSettings& settings_;
    std::string verifier_, state_;
};

}  // namespace waypost
