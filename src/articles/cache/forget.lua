-- Drops running totals from the cache. ARGV: the articles.

for _, article in ipairs(ARGV) do forget_total(article) end
return 0
