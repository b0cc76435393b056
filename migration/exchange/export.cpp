#include "migration/exchange/export.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/stream_parser.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include <charconv>

#include "lib/base/text.hpp"
#include "lib/mail/charset.hpp"
#include "migration/xml.hpp"

namespace waypost::migration::exchange {
namespace {

// Objects are told by their properties, since neither JSON nor Select-Object keeps the type.
std::optional<Kind> kind_of(const Record& record) {
    const auto has = [&](auto... names) { return (record.has(names) && ...); };
    if (has("Bindings", "RemoteIPRanges")) return Kind::receive_connector;
    if (has("AddressSpaces")) return Kind::send_connector;
    if (has("DomainName", "DomainType")) return Kind::accepted_domain;
    if (has("JournalEmailAddress")) return Kind::journal_rule;
    if (has("Priority", "State")) return Kind::rule;
    if (has("User", "ExtendedRights")) return Kind::permission;
    if (has("MaxReceiveSize", "MaxRecipientEnvelopeLimit")) return Kind::transport_config;
    if (has("MessageExpirationTimeout")) return Kind::transport_service;
    if (has("EmailAddresses")) return Kind::recipient;
    return has("Name") || has("Identity") ? std::optional(Kind::other) : std::nullopt;
}

// Returns false if the record is only a container.
bool add_record(Export& saved, Record record, const std::string& file, std::uint64_t line) {
    const auto kind = kind_of(record);
    record.origin = {file, line, printable(record.text(record.list("Name").empty() ? "Identity" : "Name"), 200)};
    if (record.origin.name.empty())
        record.origin.name = kind == Kind::accepted_domain ? record.text("DomainName") : "(no name)";
    if (kind) saved.records[*kind].push_back(std::move(record));
    return kind.has_value();
}

// [MS-PSRP] section 2.2.5.
class ClixmlReader {
public:
    ClixmlReader(Export& saved, const InputFile& file) : saved_(saved), file_(file.name), root_(parse_xml(file)) {
        if (root_.name != "Objs") throw InputError(file_ + " is XML, but not from Export-Clixml");
        index(root_);
    }

    void read(const XmlElement& element) {
        Record record;
        for (const auto* group : {element.child("Props"), element.child("MS")})
            for (std::size_t i = 0; group != nullptr && i < group->children.size(); ++i)
                record.add({group->children[i].attribute("N"), group->children[i].line, values_of(group->children[i])});
        if (add_record(saved_, std::move(record), file_, element.line)) return;
        for (const auto& child : element.children) read(child);
    }

    const XmlElement& root() const { return root_; }

private:
    void index(const XmlElement& element) {
        if (element.name == "Obj") by_id_[element.attribute("RefId")] = &element;
        for (const auto& child : element.children) index(child);
    }

    const XmlElement& resolved(const XmlElement& element) const {
        const auto found = element.name == "Ref" ? by_id_.find(element.attribute("RefId")) : by_id_.end();
        return found == by_id_.end() ? element : *found->second;
    }

    // Characters that XML cannot hold are written as _x000D_, in UTF-16.
    static std::string unescaped(std::string_view text) {
        std::string result, units;
        for (unsigned unit = 0; !text.empty();) {
            const bool is_escape = text.size() >= 7 && text.starts_with("_x") && text[6] == '_' &&
                                   std::from_chars(&text[2], &text[6], unit, 16).ptr == &text[6];
            if (is_escape) units += {static_cast<char>(unit >> 8U), static_cast<char>(unit)};
            if (!is_escape)
                result += (units.empty() ? "" : to_utf8(std::exchange(units, {}), "UTF-16BE")) + text.front();
            text.remove_prefix(is_escape ? 7 : 1);
        }
        return units.empty() ? result : result + to_utf8(units, "UTF-16BE");
    }

    std::string text_of(const XmlElement& written) {
        constexpr auto most_text = 256_MB;  // references can repeat a long text many times
        const auto& element = resolved(written);
        const XmlElement* shown = element.name == "Obj" ? element.child("ToString") : &element;
        // A credential's password is encrypted for one Windows account.
        if (const auto* inner = element.child("Props");
            inner != nullptr && !inner->children.empty() && inner->children.front().attribute("N") == "UserName")
            shown = &inner->children.front();
        if (shown == nullptr) shown = element.child("S");
        if (shown == nullptr || shown->name == "SS" || shown->name == "BA") return "";
        size_ += shown->text.size() + 32;
        if (size_ > most_text) throw InputError(file_ + " expands to too much text");
        return unescaped(shown->text);
    }

    std::vector<std::string> values_of(const XmlElement& written) {
        const auto& element = resolved(written);
        const auto* list = element.child("LST") != nullptr ? element.child("LST") : element.child("IE");
        if (list == nullptr) return {text_of(element)};
        std::vector<std::string> values;
        for (const auto& item : list->children) {
            values.push_back(text_of(item));
            if (values.back().empty()) values.back() = "(unreadable)";
        }
        return values;
    }

    Export& saved_;
    std::string file_;
    XmlElement root_;
    std::map<std::string, const XmlElement*> by_id_;
    std::uint64_t size_ = 0;
};

// ConvertTo-Json writes an object's properties where PowerShell would show its text.
std::string text_in_json(const json::value& value) {
    const JsonFields fields(value);
    if (value.is_null()) return "";
    if (!value.is_object()) return value.is_string() ? std::string(value.get_string()) : serialize(value);
    if (fields.has("Port") && fields.has("Address"))
        return fmt::format("{}:{}", text_in_json(fields.value("Address")), fields.number("Port"));
    if (fields.has("Cost"))
        return fmt::format("{}:{};{}", fields.text("Type"), fields.text("Address"), fields.number("Cost"));
    if (fields.flag("IsUnlimited")) return "Unlimited";
    for (const auto name :
         words("Value", "Expression", "IPAddressToString", "UserName", "RawIdentity", "Address", "Domain"))
        if (fields.value(name).is_string()) return fields.text(name);
    return "(unreadable)";
}

void read_json(Export& saved, const json::value& value, const std::string& file) {
    if (const auto* list = value.if_array())
        for (const auto& each : *list) read_json(saved, each, file);
    if (!value.is_object()) return;
    Record record;
    for (const auto& [name, member] : value.get_object()) {
        std::vector<std::string> values;
        // Windows PowerShell wraps some lists as {"value": [...], "Count": 2}.
        const auto& inner = JsonFields(member).value("value").is_array() ? member.at("value") : member;
        if (inner.is_array()) std::ranges::transform(inner.get_array(), std::back_inserter(values), text_in_json);
        if (!inner.is_array()) values.push_back(text_in_json(inner));
        record.add({name, 0, std::move(values)});
    }
    if (add_record(saved, std::move(record), file, 0)) return;
    for (const auto& member : value.get_object()) read_json(saved, member.value(), file);
}

}  // namespace

void Export::read(const InputFile& file) {
    auto text = trim(file.text);
    if (text.starts_with('<')) {
        ClixmlReader reader(*this, file);
        return reader.read(reader.root());
    }
    if (text.empty()) return;  // what ConvertTo-Json makes of no objects
    if (!text.starts_with('[') && !text.starts_with('{'))
        throw InputError(
            file.name +
            " is neither Clixml nor JSON. Format-List and Export-Csv cut lists short, so use Export-Clixml");
    while (!text.empty()) {
        json::stream_parser parser({}, {.max_depth = 100});
        json::error_code error;
        const auto length = parser.write_some(text, error);
        if (!error && !parser.done()) parser.finish(error);
        if (error)
            throw InputError(fmt::format("{}:{}: is not valid JSON: {}", file.name,
                                         1 + std::count(file.text.data(), text.data() + length, '\n'),
                                         error.message()));
        read_json(*this, parser.release(), file.name);
        text = trim(text.substr(length));
    }
}

std::optional<Duration> time_span(const std::string& text) {
    std::string days;
    int hours = 0, minutes = 0, seconds = 0;
    if (!RE2::FullMatch(text, R"((?:(\d{1,4})\.)?(\d\d):(\d\d):(\d\d)(?:\.\d+)?)", &days, &hours, &minutes, &seconds))
        return std::nullopt;
    return (parse_number<int>(days).value_or(0) * 24h) + (hours * 1h) + (minutes * 1min) + (seconds * 1s);
}

}  // namespace waypost::migration::exchange
