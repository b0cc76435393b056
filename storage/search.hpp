// Translates filters, sort orders and limits to SQL. A user's text reaches SQLite only as a bound parameter.
#pragma once

#include <boost/json/object.hpp>

#include "lib/model/filter.hpp"
#include "lib/model/solution.hpp"
#include "lib/sqlite/database.hpp"

namespace waypost::storage {

using Row = boost::json::object;
using RowSink = std::function<bool(Row)>;  // false ends the search

struct SearchRequest {
    Filter filter;
    std::vector<Ordering> sort;
    std::size_t limit = SIZE_MAX;
};

// A table's fields, each with the SQL expression for its value.
class SqlView {
public:
    struct Column {
        FilterField field;
        std::string sql;  // for a list, in terms of `item`, which is each element of `list`
        std::string list;
        bool shown = true;  // false if the field is only for filters

        // For -eq with text: a condition with one parameter that can use an index, and that every match meets.
        std::string shortcut;
    };

    explicit SqlView(std::vector<Column> columns);

    // For the rows of a TempTable.
    static SqlView of_rows(std::vector<FilterField> fields);

    std::span<const FilterField> fields() const { return fields_; }
    const Column& column(std::size_t field) const { return columns_.at(field); }

    Filter where(std::string_view name, SqlValue value, Comparison comparison = Comparison::eq) const;
    std::vector<Ordering> descending(std::string_view name) const { return {{*find_field(fields_, name), true}}; }

    struct Condition {
        std::string sql;
        std::vector<SqlValue> parameters;

        // Prepares a statement that contains `sql`, and binds `parameters` and then `more`.
        template <class... More>
        SqlQuery query(Database& database, std::string_view statement, const More&... more) const {
            auto prepared = database.query(statement);
            for (const auto& parameter : parameters) prepared.bind(parameter);
            return std::move(prepared.bind(more...));
        }
    };
    Condition condition(const Filter& filter) const;
    std::string order_by(const std::vector<Ordering>& sort) const;  // ends with a comma unless it is empty

    std::string select_list() const;
    Row read_row(SqlQuery& query) const;

private:
    void compile(const Filter& filter, Condition& out) const;
    void compile_test(const Filter& test, Condition& out) const;

    std::vector<Column> columns_;
    std::vector<FilterField> fields_;
};

boost::json::value to_json(const SqlValue& value, FilterField::Type type);
boost::json::value to_json(Time time);  // null for `never`
boost::json::value to_json(const std::optional<Suspension>& suspension);
boost::json::array parse_array(std::string_view stored);  // empty if it is damaged

// Defines the SQL functions that a SqlView uses.
void prepare_for_search(Database& database);

// Rows in a temporary database that spills to disk, to filter data that is in no table and to sort across queries.
class TempTable {
public:
    explicit TempTable(std::span<const FilterField> fields);

    void add(const Row& row);
    void prune(const SearchRequest& search);  // drops the rows that sort beyond the limit
    void select(const SearchRequest& search, const RowSink& sink);
    void clear() { database_.run("DELETE FROM rows"); }

private:
    SqlView view_;
    Database database_;
};

// Merges the rows of several queries, each sorted and limited as the search asks, into one sink.
class RowMerger {
public:
    RowMerger(const SqlView& view, const SearchRequest& search, RowSink sink);

    // Call it after the query has ended, so that a slow sink holds no snapshot.
    void take(std::vector<Row> rows);
    std::size_t taken() const { return taken_; }
    bool wants_more() const { return left_ > 0; }
    std::int64_t limit() const;  // for the next query
    void finish();

private:
    const SearchRequest& search_;
    RowSink sink_;
    std::size_t left_, taken_ = 0;
    std::optional<TempTable> sorter_;
};

}  // namespace waypost::storage
