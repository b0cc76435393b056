#include "storage/search.hpp"

#include <fmt/format.h>

#include "lib/base/ip.hpp"
#include "lib/base/json.hpp"
#include "lib/base/text.hpp"

namespace waypost::storage {
namespace {

// In a filter, only * is a wildcard.
std::string like_pattern(std::string_view text) {
    std::string pattern;
    for (const char c : text) {
        if (c == '%' || c == '_' || c == '\\') pattern += '\\';
        pattern += c == '*' ? '%' : c;
    }
    return pattern;
}

// SQLite's parser stack has 100 entries. An open parenthesis takes one, and a pending left operand two more.
std::size_t stack_needed(const Filter& filter) {
    std::size_t most = 0, second = 0;
    for (const auto& operand : filter.operands) {
        const auto needed = stack_needed(operand);
        second = std::max(second, std::min(most, needed));
        most = std::max(most, needed);
    }
    return 1 + std::max(most, second == 0 ? 0 : second + 2);
}

std::int64_t sql_limit(std::size_t limit) {
    return static_cast<std::int64_t>(std::min<std::size_t>(limit, INT64_MAX));
}

}  // namespace

SqlView::SqlView(std::vector<Column> columns) : columns_(std::move(columns)) {
    for (const auto& column : columns_) fields_.push_back(column.field);
}

SqlView SqlView::of_rows(std::vector<FilterField> fields) {
    std::vector<Column> columns;
    for (auto& field : fields) {
        Column column{.sql = fmt::format("row ->> '{}'", field.name)};
        if (field.type == FilterField::Type::time) column.sql = fmt::format("milliseconds({})", column.sql);
        if (field.type == FilterField::Type::list) column.list = std::exchange(column.sql, "item.value");
        column.field = std::move(field);
        columns.push_back(std::move(column));
    }
    return SqlView(std::move(columns));
}

Filter SqlView::where(std::string_view name, SqlValue value, Comparison comparison) const {
    return {.kind = Filter::Kind::test,
            .field = *find_field(fields_, name),
            .comparison = comparison,
            .value = std::move(value)};
}

SqlView::Condition SqlView::condition(const Filter& filter) const {
    Condition out;
    compile(filter, out);
    return out;
}

// "IS NOT TRUE" rather than NOT, so that a negated test on a NULL value is true.
void SqlView::compile(const Filter& filter, Condition& out) const {
    const bool negated = filter.kind == Filter::Kind::negation ||
                         (filter.kind == Filter::Kind::test &&
                          (filter.comparison == Comparison::ne || filter.comparison == Comparison::notlike));
    out.sql += '(';
    if (filter.kind == Filter::Kind::test) {
        compile_test(filter, out);
    } else if (filter.operands.empty()) {
        out.sql += filter.kind == Filter::Kind::all ? "1" : "0";
    }
    const auto deepest = std::ranges::max_element(filter.operands, {}, stack_needed);  // first, to save parser stack
    if (deepest != filter.operands.end()) compile(*deepest, out);
    for (const auto& operand : filter.operands) {
        if (&operand == &*deepest) continue;
        out.sql += filter.kind == Filter::Kind::all ? " AND " : " OR ";
        compile(operand, out);
    }
    out.sql += negated ? ") IS NOT TRUE" : ")";
}

void SqlView::compile_test(const Filter& test, Condition& out) const {
    static constexpr std::array operators{"=", "=", ">", ">=", "<", "<=", "LIKE", "LIKE"};
    const Column& column = columns_.at(test.field);
    const auto* op = operators.at(static_cast<std::size_t>(test.comparison));
    const auto* text = std::get_if<std::string>(&test.value);
    const bool like = test.comparison >= Comparison::like;

    if (text != nullptr && test.comparison <= Comparison::ne && column.field.name == "client_ip" && !Ip::parse(*text) &&
        IpNetwork::parse(*text)) {
        out.sql += fmt::format("in_network(coalesce({}, ''), ?)", column.sql);
        out.parameters.emplace_back(*text);
        return;
    }
    if (text != nullptr && test.comparison == Comparison::eq && !column.shortcut.empty()) {
        out.sql += column.shortcut + " AND ";
        out.parameters.emplace_back(*text);
    }
    std::string sql;
    if (std::holds_alternative<std::nullptr_t>(test.value)) {
        sql = fmt::format("coalesce({}, '') = ''", column.sql);
    } else if (text == nullptr) {
        sql = fmt::format("({}) {} ?", column.sql, op);
        out.parameters.push_back(test.value);
    } else {
        // For ASCII, SQLite's own case folding is much faster than fold().
        sql = fmt::format("{}(coalesce({}, '')) {} ? {}", is_ascii(*text) ? "" : "fold", column.sql, op,
                          like ? "ESCAPE '\\'" : "COLLATE NOCASE");
        out.parameters.emplace_back(like ? like_pattern(fold_case(*text)) : fold_case(*text));
    }
    out.sql += column.list.empty()
                   ? sql
                   : fmt::format("EXISTS (SELECT 1 FROM json_each({}) AS item WHERE {})", column.list, sql);
}

std::string SqlView::order_by(const std::vector<Ordering>& sort) const {
    std::string sql;
    for (const auto& [field, descending] : sort)
        sql += fmt::format("({}) COLLATE NOCASE {} NULLS LAST, ", columns_.at(field).sql, descending ? "DESC" : "ASC");
    return sql;
}

std::string SqlView::select_list() const {
    std::string sql;
    for (const auto& column : columns_)
        if (column.list.empty()) sql += (sql.empty() ? "" : ", ") + column.sql;
    return sql;
}

Row SqlView::read_row(SqlQuery& query) const {
    Row row;
    row.reserve(columns_.size());
    for (const auto& column : columns_)
        if (column.list.empty()) row[column.field.name] = to_json(query.value(), column.field.type);
    return row;
}

json::value to_json(const SqlValue& value, FilterField::Type type) {
    if (const auto* text = std::get_if<std::string>(&value))
        return json::string(is_utf8(*text) ? *text : printable(*text));
    const auto* number = std::get_if<std::int64_t>(&value);
    if (number == nullptr) return nullptr;
    if (type == FilterField::Type::time) return json::string(rfc3339(Time(Duration(*number))));
    return *number;
}

json::value to_json(Time time) {
    return time == never ? json::value() : json::value(rfc3339(time));
}

json::value to_json(const std::optional<Suspension>& suspension) {
    if (!suspension) return nullptr;
    const auto reason = suspension->reason.empty() ? json::value() : json::value(printable(suspension->reason));
    return Row{{"by", printable(suspension->by)}, {"at", to_json(suspension->at)}, {"reason", reason}};
}

json::array parse_array(std::string_view stored) {
    auto list = JsonFields::parse(stored);
    return list.is_array() ? std::move(list.get_array()) : json::array();
}

void prepare_for_search(Database& database) {
    database.define("fold", [](const auto& arguments) { return fold_case(arguments.at(0)); });
    database.define("domain_of", [](const auto& arguments) {
        return lower(arguments.at(0).substr(arguments.at(0).rfind('@') + 1));
    });
    database.define("in_network", [](const auto& arguments) {
        const auto ip = Ip::parse(arguments.at(0));
        const auto network = IpNetwork::parse(arguments.at(1));
        return std::int64_t{ip && network && network->contains(*ip)};
    });
    database.define("milliseconds", [](const auto& arguments) -> SqlValue {
        const auto time = parse_time(arguments.at(0));
        if (!time) return nullptr;
        return time->time_since_epoch().count();
    });
}

TempTable::TempTable(std::span<const FilterField> fields)
    : view_(SqlView::of_rows({fields.begin(), fields.end()})), database_("", Database::Access::write) {
    prepare_for_search(database_);
    database_.execute("PRAGMA journal_mode = OFF; CREATE TABLE rows (row TEXT); BEGIN");
}

void TempTable::add(const Row& row) {
    database_.run("INSERT INTO rows VALUES (?)", json::serialize(row));
}

void TempTable::prune(const SearchRequest& search) {
    database_.run(fmt::format("DELETE FROM rows WHERE rowid NOT IN (SELECT rowid FROM rows ORDER BY {} rowid LIMIT ?)",
                              view_.order_by(search.sort)),
                  sql_limit(search.limit));
}

void TempTable::select(const SearchRequest& search, const RowSink& sink) {
    const auto condition = view_.condition(search.filter);
    const auto sql = fmt::format("SELECT row FROM rows WHERE {} ORDER BY {} rowid LIMIT ?", condition.sql,
                                 view_.order_by(search.sort));
    auto query = condition.query(database_, sql, sql_limit(search.limit));
    while (query.step() && sink(std::move(json::parse(query.text()).as_object()))) {
    }
}

RowMerger::RowMerger(const SqlView& view, const SearchRequest& search, RowSink sink)
    : search_(search), left_(search.limit) {
    sink_ = [&view, next = std::move(sink)](Row row) {
        for (std::size_t field = 0; field < view.fields().size(); ++field)
            if (!view.column(field).shown) row.stable_erase(view.fields()[field].name);
        return next(std::move(row));
    };
    if (!search.sort.empty()) sorter_.emplace(view.fields());
}

std::int64_t RowMerger::limit() const {
    return sql_limit(left_);
}

void RowMerger::take(std::vector<Row> rows) {
    constexpr std::size_t worth_pruning = 1000;
    taken_ += rows.size();
    for (auto& row : rows) {
        if (sorter_) {
            sorter_->add(row);
        } else if (left_ > 0) {
            left_ = sink_(std::move(row)) ? left_ - 1 : 0;
        }
    }
    if (sorter_ && !rows.empty() && search_.limit <= worth_pruning) sorter_->prune(search_);
}

void RowMerger::finish() {
    if (sorter_) sorter_->select({.sort = search_.sort, .limit = search_.limit}, sink_);
}

}  // namespace waypost::storage
