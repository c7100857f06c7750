#include "ctl/util/report.h"

#include <nlohmann/json.hpp>

namespace idgen::ctl {
namespace {

using Json = nlohmann::ordered_json;

std::string for_people(const std::string& value, Kind kind) {
    if (value.empty()) {
        return "-";
    }
    if (kind == Kind::boolean) {
        return value == "true" ? "yes" : "no";
    }
    return kind == Kind::bytes ? pretty_bytes(std::stoll(value)) : value;
}

Json for_programs(const std::string& value, Kind kind) {
    if (value.empty()) {
        return nullptr;
    }
    return kind == Kind::text ? Json(value) : Json::parse(value);
}

size_t characters(const std::string& text) {
    return static_cast<size_t>(std::ranges::count_if(
        text, [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }));
}

}  // namespace

std::string json_object(const Strings& names,
                        const std::vector<std::optional<std::string>>& values) {
    Json object = Json::object();
    for (size_t i = 0; i < values.size(); i++) {
        std::string name = names.at(i);
        while (object.contains(name)) {  // as in SELECT count(a), count(b)
            name += '_';
        }
        const std::optional<std::string>& value = values[i];
        object[name] = value ? Json(*value) : Json();
    }
    return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void print_table(const Table& table) {
    Strings lines(table.rows.size() + 1);
    for (size_t i = 0; i < table.fields.size(); i++) {
        const Field& field = table.fields[i];
        Strings cells = {field.kind == Kind::bytes ? replace_all(field.name, "bytes", "size")
                                                   : field.name};
        for (const std::vector<Text>& row : table.rows) {
            cells.push_back(for_people(row[i].value, field.kind));
        }
        const size_t width = characters(std::ranges::max(cells, {}, characters));
        const bool to_right = field.kind == Kind::number || field.kind == Kind::bytes;
        for (size_t j = 0; j < cells.size(); j++) {
            const std::string padding(width - characters(cells[j]), ' ');
            lines[j] += (to_right ? padding + cells[j] : cells[j] + padding) + "  ";
        }
    }
    for (const std::string& line : lines) {
        say(line.substr(0, line.find_last_not_of(' ') + 1));
    }
}

void print_json(const std::vector<Table>& tables) {
    Json report = Json::object();
    for (const Table& table : tables) {
        Json& array = report[table.name] = Json::array();
        for (const std::vector<Text>& row : table.rows) {
            Json& object = array.emplace_back(Json::object());
            for (size_t i = 0; i < table.fields.size(); i++) {
                object[table.fields[i].name] = for_programs(row[i].value, table.fields[i].kind);
            }
        }
    }
    say(report.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace idgen::ctl
