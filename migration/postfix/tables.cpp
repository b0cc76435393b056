#include "migration/postfix/tables.hpp"

#include <fmt/format.h>

#include "lib/base/pattern.hpp"
#include "migration/postfix/syntax.hpp"

namespace waypost::migration::postfix {
namespace {

class TableReader {
public:
    TableReader(Table& table, const Origin& user, Report& report) : table_(table), user_(user), report_(report) {}

    void read(std::string_view text, const std::string& file, bool is_aliases) {
        for (const auto& line : logical_lines(text)) {
            origin_ = {file, line.numbers[0]};
            add_line(line.text, is_aliases);
        }
    }

    void read_inline(std::string_view text) {
        for (const auto item : words_of(without_braces(text))) {
            origin_ = user_;
            if (table_.kind == Table::Kind::keys) {
                add_pair(without_braces(item), "=");
            } else {
                add_line(without_braces(item), false);
            }
        }
    }

private:
    void add_line(std::string_view line, bool is_aliases) {
        if (table_.kind == Table::Kind::keys) return add_pair(line, is_aliases ? ":" : " \t");
        if (table_.kind == Table::Kind::ldap) return add_pair(line, "=");
        const auto first = lower(line.substr(0, line.find_first_of(" \t/!")));
        if (first == "endif") {
            depth_ -= depth_ > 0 ? 1 : 0;
        } else if (first == "if") {
            if (depth_++ == 0)
                leave_out(line, "if ... endif has no counterpart; write each line of it as one expression");
        } else if (depth_ == 0) {
            table_.kind == Table::Kind::networks ? add_network(line) : add_expression(line);
        }
    }

    void add_pair(std::string_view line, std::string_view separators) {
        const auto end = line.find_first_of(separators, line.starts_with('"') ? line.find('"', 1) : 0);
        // The line is not shown, since it may be a password.
        if (end == std::string_view::npos)
            return leave_out("", "is not a key and a value, so Postfix ignores it too", Outcome::not_needed);
        auto key = fold_case(trim(line.substr(0, end)));
        if (table_.index.contains(key) && table_.kind == Table::Kind::keys)
            return leave_out(key, "repeats a key, and Postfix takes the first", Outcome::not_needed);
        table_.index[key] = table_.entries.size();
        add(std::move(key), trim(line.substr(end + 1)));
    }

    void add_network(std::string_view line) {
        if (line.starts_with('!'))
            return leave_out(line, "a negated network has no counterpart here; use a rule with not_client");
        const auto end = std::min(line.find_first_of(" \t"), line.size());
        std::string key(line.substr(0, end));
        std::erase_if(key, [](char c) { return c == '[' || c == ']'; });
        add(std::move(key), trim(line.substr(end)));
    }

    void add_expression(std::string_view line) {
        const auto expression = leading_expression(line);
        if (!expression) return leave_out(line, "is not of the form /expression/ result");
        if (expression->pattern.empty())
            return leave_out(line, "RE2 cannot read this expression; it has no look-around, back references or x flag");
        add(expression->pattern, expression->rest);
        table_.entries.back().is_negated = expression->is_negated;
        if (expression->is_negated && origin_ != user_) table_.entries.back().origin.name.insert(0, "!");
    }

    void add(std::string key, std::string_view value) {
        if (origin_ != user_) origin_.name = printable(key, 100);
        table_.entries.push_back({std::move(key), std::string(value), origin_});
    }

    void leave_out(std::string_view line, const std::string& why, Outcome outcome = Outcome::unsupported) {
        if (origin_ != user_) origin_.name = line.empty() ? origin_.file : printable(line, 100);
        report_.add(origin_, outcome, why);
        table_.is_whole &= outcome == Outcome::not_needed;
    }

    Table& table_;
    const Origin& user_;
    Report& report_;
    Origin origin_;
    std::size_t depth_ = 0;
};

Table::Kind kind_of_type(std::string_view type) {
    using enum Table::Kind;
    if (std::ranges::count(words("hash", "btree", "lmdb", "cdb", "dbm", "sdbm", "texthash", "inline"), type) > 0)
        return keys;
    if (type == "regexp" || type == "pcre") return expressions;
    if (type == "cidr") return networks;
    return type == "ldap" ? ldap : unreadable;
}

// System accounts are left out, since nobody reads their mail.
std::vector<Table::Entry> users_in(std::string_view passwd, const Origin& user) {
    std::vector<Table::Entry> users;
    for (const auto line : split(passwd, '\n')) {
        const auto [name, rest] = split_once(line, ':');
        const auto id = parse_number<std::uint32_t>(split_once(split_once(rest, ':').second, ':').first);
        if (id == 0U || (id >= 1000U && id != 65534U)) users.push_back({lower(name), "", user});
    }
    return users;
}

}  // namespace

const Table::Entry* Table::find(const std::string& key) const {
    if (kind == Kind::constant) return &entries.front();
    if (kind != Kind::expressions) {
        const auto found = index.find(fold_case(key));
        return found == index.end() ? nullptr : &entries[found->second];
    }
    const auto found = std::ranges::find_if(entries, [&](const Entry& each) {
        return Pattern::parse(each.key, Pattern::Extent::part)->matches(key) != each.is_negated;
    });
    return found == entries.end() ? nullptr : &*found;
}

std::string Table::value_of(const std::string& key) const {
    const auto* entry = find(key);
    return entry != nullptr ? entry->value : "";
}

Table read_table(const std::string& name, const Origin& user, Report& report, const FileReader& read) {
    const auto [type, rest] = split_once(std::string_view(name).substr(name.starts_with("proxy:") ? 6 : 0), ':');
    // An inline or static table may hold a password.
    Table table{rest.starts_with('{') || type == "static" ? fmt::format("the {} table", type) : name,
                kind_of_type(type)};
    if (type == "static") {
        table.kind = Table::Kind::constant;
        table.entries.push_back({"*", std::string(without_braces(rest)), user});
    } else if (type == "socketmap" && rest.rfind(':') != std::string_view::npos) {
        table.kind = Table::Kind::socketmap;
        const auto colon = rest.rfind(':');
        table.entries.push_back({std::string(rest.substr(0, colon)), std::string(rest.substr(colon + 1)), user});
    } else if (type == "unix" && rest == "passwd.byname") {
        table.kind = Table::Kind::passwd;
        table.entries = users_in(read("/etc/passwd").value_or(""), user);
    } else if (!table.is_readable() || (table.kind == Table::Kind::ldap && !rest.starts_with('/'))) {
        table.kind = Table::Kind::unreadable;
        report.unsupported(user,
                           fmt::format("{} cannot be read; export it as a hash table and import again, or serve it "
                                       "as a socketmap",
                                       table.name));
    } else if (rest.starts_with('{')) {
        TableReader(table, user, report).read_inline(rest);
    } else if (const auto text = read(rest)) {
        TableReader(table, user, report).read(*text, Path(rest).filename().string(), user.name == "alias_maps");
    } else {
        table.kind = Table::Kind::unreadable;
    }
    return table;
}

}  // namespace waypost::migration::postfix
