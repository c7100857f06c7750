// Making sure that every id and sequence value that the shards issue is greater than the source's.
#pragma once

#include "ctl/import/import.h"

namespace idgen::ctl {

class OldIds {
public:
    explicit OldIds(const Import& import);

    // Notes the greatest values among these rows of the table, a FROM clause for the source.
    void observe(const SourceTable& table, const std::string& rows);

    // A sentence for each observed value that the shards' new values could not exceed.
    Strings obstacles() const;

    // Advances the nodes' generators and the shards' sequences past the observed values, and past
    // the source's own sequences and horizon.
    void advance_shards() const;

private:
    // A column that the shards fill from the generator or from a sequence.
    struct Column {
        const SourceTable* table;
        std::string name;
        std::string layout;                            // for the generator
        std::map<std::string, std::string> sequences;  // for sequences: node -> oid[]
        std::string source_sequences;
        int64_t greatest = 0;
    };

    int64_t greatest(const Column& column) const;
    std::string cutoff() const;

    const Import& import_;
    std::vector<Column> columns_;
};

}  // namespace idgen::ctl
