#include "lib/net/certificate_file.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/store.h>
#include <openssl/ui.h>

namespace waypost::net {
namespace {

struct PasswordPrompt {
    std::string password;
    bool was_asked = false;

    static int answer(char* buffer, int size, int /*is_writing*/, void* prompt) {
        auto& self = *static_cast<PasswordPrompt*>(prompt);
        self.was_asked = true;
        return static_cast<int>(self.password.copy(buffer, static_cast<std::size_t>(size)));
    }
};

CertificateFile read_objects(const Path& file, const Secret& password, std::string_view role, bool needs_key) {
    const auto fail = [&](std::string_view why) {
        ERR_clear_error();
        throw std::runtime_error(fmt::format("cannot use {} as {}: {}", file.string(), role, why));
    };
    std::string bytes;
    try {
        bytes = read_file(file);
    } catch (const std::system_error& failure) {
        fail(failure.code().message());
    }
    PasswordPrompt prompt{password.read()};
    const auto source = reader_of(bytes);
    const Owned<UI_METHOD> asker(UI_UTIL_wrap_read_pem_callback(PasswordPrompt::answer, 0), UI_destroy_method);
    const Owned<OSSL_STORE_CTX> store(
        OSSL_STORE_attach(source.get(), "file", nullptr, nullptr, asker.get(), &prompt, nullptr, nullptr, nullptr),
        [](OSSL_STORE_CTX* own) { OSSL_STORE_close(own); });
    CertificateFile found;
    // A damaged object yields nothing, so the size bounds the rounds.
    for (auto rounds = bytes.size() / 100; store && OSSL_STORE_eof(store.get()) == 0 && rounds > 0; --rounds) {
        const Owned<OSSL_STORE_INFO> object(OSSL_STORE_load(store.get()), OSSL_STORE_INFO_free);
        const int type = object ? OSSL_STORE_INFO_get_type(object.get()) : 0;
        if (type == OSSL_STORE_INFO_CERT)
            found.certificates.emplace_back(OSSL_STORE_INFO_get1_CERT(object.get()), X509_free);
        if (type == OSSL_STORE_INFO_PKEY && !found.key) found.key.reset(OSSL_STORE_INFO_get1_PKEY(object.get()));
    }
    ERR_clear_error();
    std::size_t begun = 0;
    for (auto at = bytes.find("-----BEGIN CERTIFICATE-"); at != std::string::npos;
         at = bytes.find("-----BEGIN CERTIFICATE-", at + 1))
        ++begun;
    if (!needs_key && begun > found.certificates.size()) fail("one of its certificates is damaged or cut off");
    if (needs_key ? found.key != nullptr : !found.certificates.empty()) return found;
    fail(!prompt.was_asked ? "it has none in PEM, DER or PFX form"
         : password        ? "the password is wrong, or the file uses the obsolete RC2; export it with AES"
                           : "it has a password; name a file with that in `key_password_file`");
    return found;
}

}  // namespace

CertificateFile CertificateFile::with_certificate(const Path& file, const Secret& password, std::string_view role) {
    return read_objects(file, password, role, false);
}

CertificateFile CertificateFile::with_key(const Path& file, const Secret& password) {
    return read_objects(file, password, "the certificate's key", true);
}

std::string CertificateFile::pem() const {
    const auto out = empty_memory();
    for (const auto& each : certificates) PEM_write_bio_X509(out.get(), each.get());
    if (key) PEM_write_bio_PrivateKey(out.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    return text_in(out.get());
}

}  // namespace waypost::net
