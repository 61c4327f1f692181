//! How much Redis holds.

use crate::harness::TestApp;

const COUNT_ENTRIES: &str = "
    local sizes, entries = { hash = 'HLEN', set = 'SCARD', list = 'LLEN', zset = 'ZCARD' }, 0
    for _, key in ipairs(redis.call('KEYS', '*')) do
      local size = sizes[redis.call('TYPE', key).ok]
      entries = entries + (size and redis.call(size, key) or 1)
    end
    return entries";

/// Every plain key, every field of a hash and every member of a collection.
pub async fn redis_entries(app: &TestApp) -> usize {
    app.redis().ask(&["EVAL", COUNT_ENTRIES, "0"]).await
}
