-- Which counts have been erased and when, so that those which were then in a spool do not come back.
CREATE TABLE erasures (
    site      integer NOT NULL,
    series    smallint NOT NULL,
    erased_at bigint NOT NULL, -- Unix microseconds
    -- For each of the counter's labels, keyed hashes of the erased values. An empty list takes in all.
    labels    jsonb NOT NULL
);
CREATE INDEX erasures_by_time ON erasures (site, erased_at);
