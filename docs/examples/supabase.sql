-- A table behind a JSON API with row security. Run idgen.sql first.

-- Ids in the layout js53 are exact as JSON numbers.
CREATE TABLE public.posts (
    id bigint PRIMARY KEY DEFAULT idgen.next_shard_id(5, 'js53'),
    author uuid NOT NULL DEFAULT auth.uid(),
    body text);

ALTER TABLE public.posts ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON public.posts TO authenticated USING (author = auth.uid());

-- A client that could write the id could take one that idgen will issue later.
REVOKE INSERT, UPDATE ON public.posts FROM anon, authenticated;
GRANT INSERT (body), UPDATE (body) ON public.posts TO authenticated;
