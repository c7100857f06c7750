// What a type's name, as format_type() prints it, says about the type.
#pragma once

#include "ctl/common.h"

namespace idgen::ctl {

// In bytes, or 0 if it is not an integer type.
inline int integer_width(const std::string& type) {
    return type == "bigint" ? 8 : type == "integer" ? 4 : type == "smallint" ? 2 : 0;
}

inline bool is_integer(const std::string& type) { return integer_width(type) > 0; }

inline bool is_text(const std::string& type) {
    return type == "text" || (type.starts_with("character varying") && !type.ends_with("]"));
}

// Whether a value of this type can choose a shard.
inline bool can_be_key(const std::string& type) {
    return is_integer(type) || is_text(type) || type == "uuid";
}

}  // namespace idgen::ctl
