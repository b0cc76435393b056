// What a directory says about a person, for signatures, and how the names of people are compared.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace waypost::categorizer {

struct PersonField {
    std::string_view placeholder, ldap, graph;  // several LDAP attributes are tried in order
};

inline constexpr auto person_fields = std::to_array<PersonField>({
    {"name", "displayName cn", "displayName"},
    {"first_name", "givenName", "givenName"},
    {"last_name", "sn", "surname"},
    {"title", "title", "jobTitle"},
    {"department", "department ou", "department"},
    {"company", "company o", "companyName"},
    {"phone", "telephoneNumber", "businessPhones"},
    {"mobile", "mobile", "mobilePhone"},
    {"fax", "facsimileTelephoneNumber", "faxNumber"},
    {"office", "physicalDeliveryOfficeName", "officeLocation"},
    {"street", "streetAddress street", "streetAddress"},
    {"postal_code", "postalCode", "postalCode"},
    {"city", "l", "city"},
    {"state", "st", "state"},
    {"country", "co c", "country"},
});

using Person = std::array<std::string, person_fields.size()>;  // the name comes first

// The ways in which a directory may spell a display name: without invisible characters, a remark in brackets, a title,
// initials and accents, with Latin letters for those that look like them, and with the last name first or last. None
// for a single Latin word, such as "Support", which names nobody.
std::vector<std::string> spellings_of(std::string_view display_name);

}  // namespace waypost::categorizer
