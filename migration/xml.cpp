#include "migration/xml.hpp"

#include <expat.h>
#include <fmt/format.h>

#include <memory>

#include "lib/base/text.hpp"

namespace waypost::migration {
namespace {

struct XmlTree {
    static constexpr std::size_t max_depth = 200, max_elements = 4'000'000;

    XML_Parser parser;
    std::vector<XmlElement> open{1};
    std::size_t count = 0;
    std::string error;

    static XmlTree& of(void* data) { return *static_cast<XmlTree*>(data); }

    void fail(std::string why) {
        error = std::move(why);
        XML_StopParser(parser, XML_FALSE);
    }

    void begin(const char* name, const char** attributes) {
        auto& element = open.emplace_back(XmlElement{name, "", XML_GetCurrentLineNumber(parser)});
        for (; *attributes != nullptr; attributes += 2) element.attributes.emplace(attributes[0], attributes[1]);
        if (open.size() > max_depth) fail(fmt::format("elements nest more than {} deep", max_depth));
        if (++count > max_elements) fail(fmt::format("it has more than {} elements", max_elements));
    }

    void end() {
        auto element = std::move(open.back());
        open.pop_back();
        if (!element.children.empty()) element.text = {};
        open.back().children.push_back(std::move(element));
    }
};

}  // namespace

std::string XmlElement::attribute(std::string_view wanted) const {
    const auto found = attributes.find(wanted);
    return found == attributes.end() ? "" : found->second;
}

const XmlElement* XmlElement::child(std::string_view wanted) const {
    const auto found = std::ranges::find(children, wanted, &XmlElement::name);
    return found == children.end() ? nullptr : &*found;
}

XmlElement parse_xml(const InputFile& file) {
    const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(XML_ParserCreate("UTF-8"),
                                                                              XML_ParserFree);
    XmlTree tree{parser.get()};
    XML_SetUserData(parser.get(), &tree);
    XML_SetElementHandler(
        parser.get(),
        [](void* data, const char* name, const char** attributes) { XmlTree::of(data).begin(name, attributes); },
        [](void* data, const char*) { XmlTree::of(data).end(); });
    XML_SetCharacterDataHandler(parser.get(), [](void* data, const char* text, int size) {
        XmlTree::of(data).open.back().text.append(text, static_cast<std::size_t>(size));
    });
    XML_SetStartDoctypeDeclHandler(parser.get(), [](void* data, const char*, const char*, const char*, int) {
        XmlTree::of(data).fail("it has a DOCTYPE, which no export has");
    });
    const auto text =
        std::string_view(file.text).substr(std::min(file.text.find_first_not_of(" \t\r\n"), file.text.size()));
    if (XML_Parse(parser.get(), text.data(), static_cast<int>(text.size()), XML_TRUE) != XML_STATUS_OK)
        throw InputError(
            fmt::format("{}:{}: is not valid XML: {}", file.name, XML_GetCurrentLineNumber(parser.get()),
                        tree.error.empty() ? XML_ErrorString(XML_GetErrorCode(parser.get())) : tree.error));
    return std::move(tree.open.front().children.front());
}

}  // namespace waypost::migration
