-- Recognizing the calls of idgen's generators.

CREATE FUNCTION idgen_private.without_comments(source text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN regexp_replace(source COLLATE "C",
        $$('[^']*'|"[^"]*")|--[^\n]*|/\*(?:[^*]|\*+[^*/])*\*+/$$, '\1', 'g');
COMMENT ON FUNCTION idgen_private.without_comments(text) IS 'SQL text, less its comments';

-- The catalogs record neither a call's arguments nor what a function's body calls, so this reads
-- text: a body, or an expression as pg_get_expr() prints it. It drops the comments, cuts the text
-- before each call, and looks at how each piece begins. An argument that is computed comes out null.
-- is_whole says of an expression that its value is the call's, with nothing done to it.
CREATE FUNCTION idgen_private.generator_calls(source text)
    RETURNS TABLE (generator text, shard integer, layout text, counter text, is_whole boolean)
    LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 1
    BEGIN ATOMIC
        SELECT name, number[1]::integer,
            CASE WHEN number[2] = ')' AND arguments !~* '^\(\s*layout\M'
                    OR name = 'next_node_id' AND arguments ~ '^\(\s*\)' THEN 'default'
                ELSE coalesce(substring(arguments FROM $$^\([^()']*\(?$$ || layout_constant),
                    substring(arguments FROM layout_constant || '\)$')) END,
            CASE WHEN name ^@ 'next_ticket' THEN replace(substring(arguments
                FROM $$^\(\s*(?:name\s*(?:=>|:=)\s*)?'((?:[^']|'')*)'(?:::text)?\s*[,)]$$), $$''$$, $$'$$)
                END,
            place = 2 AND pieces[1] ~ '^ (((?:"[^"]*")+|\w+)\.)?$'
        FROM regexp_split_to_array(' ' || idgen_private.without_comments(source) COLLATE "C",
                '\m(?=next_(?:shard_ids?|node_id|ticket|ticket_batch)"?\s*\()', 'i') pieces,
            -- The SQL edition's is printed as ('js53'::text)::id_layout.
            (VALUES ($$'([^']*)'(?:::text\))?::\s*(?:(?:(?:"[^"]*")+|\w+)\.)?id_layout$$))
                pattern (layout_constant),
            unnest(pieces) WITH ORDINALITY p (piece, place),
            lower(substring(piece FROM '^\w+')) name,
            substring(piece FROM '\(.*') arguments,
            regexp_match(CASE WHEN name ^@ 'next_shard' THEN arguments END,
                $$^\((?:[^()]*\mshard\s*(?:=>|:=))?[\s(']*(-?[0-9]{1,9})'?(?:\)?::\w+)*\s*([,)])$$,
                'i') number
        WHERE place > 1;
    END;
COMMENT ON FUNCTION idgen_private.generator_calls(text)
    IS 'the calls of generators in an expression or in a function''s body';
