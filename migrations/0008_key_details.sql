-- These are apart from `keys`, which a replica of an earlier release may still be reading with `*`, and
-- whose every change has all replicas read the catalog again.
CREATE TABLE key_details (
    key          text PRIMARY KEY REFERENCES keys ON DELETE CASCADE,
    name         text,
    last_used_at timestamptz,
    has_sites    boolean NOT NULL DEFAULT false, -- it opens those of key_sites, and no others
    labels       jsonb
);

CREATE TABLE key_sites (
    key  text NOT NULL REFERENCES keys ON DELETE CASCADE,
    site text NOT NULL REFERENCES sites ON DELETE CASCADE,
    PRIMARY KEY (key, site)
);
