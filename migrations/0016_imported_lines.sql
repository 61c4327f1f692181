-- The lines of access logs are noted beside Umami's rows: see src/import/seen_rows.rs.
ALTER TABLE imported_rows
    ADD key_tag  bigint, -- tells which key made `ids`; null for Umami's, which have none
    ADD outlines bytea;  -- 4 bytes for each id, by which its line is known without that key
ALTER TABLE imported_rows ALTER outlines SET STORAGE EXTERNAL;
