ALTER TABLE articles
    -- The sums of all the article's saved days. SQL cannot estimate them from the sketches.
    ADD saved_views bigint NOT NULL DEFAULT 0,
    ADD saved_pv    bigint NOT NULL DEFAULT 0,
    -- When its totals last changed, in Unix seconds. The default stands until that time is known.
    ADD changed_at  bigint NOT NULL DEFAULT 9223372036854775807;
-- The first start adds the days that are not folded.
UPDATE articles SET saved_views = folded_views, saved_pv = folded_pv;
CREATE INDEX articles_by_change ON articles (site, changed_at);

-- The other names of articles, from merges. No `article` is also a `name`.
CREATE TABLE aliases (
    site    integer NOT NULL,
    name    text COLLATE "C" NOT NULL,
    article text COLLATE "C" NOT NULL,
    PRIMARY KEY (site, name)
);
CREATE INDEX aliases_by_article ON aliases (site, article);
