-- The id of the installation that a restore has replaced, by which its servers know to start again.
ALTER TABLE installation ADD restored_over text;
