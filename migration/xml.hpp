// Reads an XML document into a tree.
#pragma once

#include <map>
#include <vector>

#include "migration/importers.hpp"

namespace waypost::migration {

struct XmlElement {
    std::string name, text;
    std::uint64_t line = 0;
    std::map<std::string, std::string, std::less<>> attributes;
    std::vector<XmlElement> children;

    std::string attribute(std::string_view wanted) const;  // empty if it is missing
    const XmlElement* child(std::string_view wanted) const;
};

// Throws InputError. A document type is refused, so there are no entities to expand or fetch.
XmlElement parse_xml(const InputFile& file);

}  // namespace waypost::migration
