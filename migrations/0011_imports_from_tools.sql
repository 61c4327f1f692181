-- Which rows of another tool's export have been counted. A row here is a chunk: the 8-byte hashes of
-- the ids of some rows of one hour.
CREATE TABLE imported_rows (
    site integer NOT NULL,
    hour bigint NOT NULL, -- its start, in Unix seconds
    ids  bytea NOT NULL
);
CREATE INDEX imported_rows_by_hour ON imported_rows (site, hour);
-- Hashes do not compress.
ALTER TABLE imported_rows ALTER ids SET STORAGE EXTERNAL;

-- Series 6 notes what imported days lack: see src/engine/imported.rs.
CREATE OR REPLACE VIEW traffic_hourly AS
SELECT sites.name AS site, to_timestamp(bucket) AS start, pv, uv,
       CASE WHEN NOT EXISTS (SELECT FROM tallies t WHERE t.site = points.site AND t.series = 6 AND t.step = 4
                             AND t.bucket = points.bucket) THEN ip END AS ip
FROM points JOIN sites ON sites.id = points.site
WHERE step = 4;

CREATE OR REPLACE VIEW traffic_daily AS
SELECT sites.name AS site, to_timestamp(bucket) AS start, pv, uv,
       CASE WHEN notes.keys = '{}' THEN ip END AS ip, 'totals' = ANY(notes.keys) AS imported
FROM points JOIN sites ON sites.id = points.site,
LATERAL (SELECT ARRAY(SELECT key FROM tallies t WHERE t.site = points.site AND t.series = 6 AND t.step = 5
                      AND t.bucket = points.bucket) AS keys) notes
WHERE step = 5;
