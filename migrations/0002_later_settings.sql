-- The settings that release 0.1.0 does not know. A replica of it may still be running during an
-- upgrade, and it refuses a `settings` that holds any other.
ALTER TABLE sites ADD later_settings jsonb NOT NULL DEFAULT '{}';
