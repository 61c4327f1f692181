-- What SQL may read. Programs are written against these names and columns, so they only ever gain
-- columns, at the end. A later migration uses CREATE OR REPLACE, which keeps what has been granted.

CREATE VIEW traffic_hourly AS
SELECT sites.name AS site, to_timestamp(bucket) AS start, pv, uv, ip
FROM points JOIN sites ON sites.id = points.site
WHERE step = 4;

CREATE VIEW traffic_daily AS
SELECT sites.name AS site, to_timestamp(bucket) AS start, pv, uv, ip
FROM points JOIN sites ON sites.id = points.site
WHERE step = 5;

-- The default collation lets `article_id` be joined to a column of any other.
CREATE VIEW article_totals AS
SELECT sites.name AS site, article COLLATE "default" AS article_id,
       base_views + saved_views AS views, base_pv + saved_pv AS pv
FROM articles JOIN sites ON sites.id = articles.site
WHERE base_views > 0 OR base_pv > 0 OR saved_pv > 0;

CREATE VIEW counter_counts AS
WITH known AS (
    -- The built-in counters have a row only once they are changed, and no change touches these three fields.
    SELECT sites.id AS site_id, sites.name AS site, built_in.*
    FROM sites, (VALUES ('usage', 100::smallint, ARRAY['user', 'action']),
                        ('sources', 101::smallint, ARRAY['src_ip'])) built_in (counter, series, names)
    UNION
    SELECT sites.id, sites.name, counters.name, (100 + (definition ->> 'number')::integer)::smallint,
           ARRAY(SELECT jsonb_array_elements_text(definition -> 'labels'))
    FROM counters JOIN sites ON sites.name = counters.site
)
SELECT known.site, counter,
       CASE step WHEN 0 THEN '1m' WHEN 1 THEN '5m' WHEN 4 THEN 'hour'
                 WHEN 5 THEN 'day' WHEN 6 THEN 'month' WHEN 7 THEN 'year' END AS step,
       to_timestamp(bucket) AS start,
       -- src/counters/labels.rs has the encoding of the key.
       (SELECT coalesce(jsonb_object_agg(name, replace(replace(split_part(key, E'\x01', place::integer),
                                                               E'\x02\x02', E'\x01'), E'\x02\x03', E'\x02')), '{}')
        FROM unnest(names) WITH ORDINALITY label (name, place)) AS labels,
       count
FROM known JOIN tallies ON tallies.site = known.site_id AND tallies.series = known.series;
