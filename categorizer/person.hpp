// What a directory says about a person, for signatures, and how the names of people are compared.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace waypost::categorizer {

struct PersonField {
    std::string_view placeholder, ldap, graph;  // several LDAP attributes are tried in order
};

inline constexpr std::array<PersonField, 8> person_fields{{{"name", "displayName cn", "displayName"},
                                                           {"first_name", "givenName", "givenName"},
                                                           {"last_name", "sn", "surname"},
                                                           {"title", "title", "jobTitle"},
                                                           {"department", "department ou", "department"},
                                                           {"company", "company o", "companyName"},
                                                           {"phone", "telephoneNumber", "businessPhones"},
                                                           {"mobile", "mobile", "mobilePhone"}}};

using Person = std::array<std::string, person_fields.size()>;  // the name comes first

// The ways in which a directory may spell a display name: without invisible characters and a remark in brackets, with
// Latin letters for those that look like them, and with the last name first or last. None for a single Latin word,
// such as "Support", which names nobody.
std::vector<std::string> spellings_of(std::string_view display_name);

}  // namespace waypost::categorizer
