# Writes `lines` lines of a combined-format log for January 2025: a blog with 2,000 posts, a visitor
# for every 20 lines, 50 referrers, 200 browser versions, and its share of assets, bots and errors.

# A random integer below `limit`, skewed strongly toward small values.
function popular(limit) { return int(limit * rand() ^ 3) }

function browser(visitor,    version, kind) {
    version = 92 + int(visitor / 5) % 40
    kind = visitor % 5
    if (kind == 0) return "Mozilla/5.0 (X11; Linux x86_64; rv:" version ".0) Gecko/20100101 Firefox/" version ".0"
    if (kind == 1) return "Mozilla/5.0 (iPhone; CPU iPhone OS 17_" (version - 92) " like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.4 Mobile/15E148 Safari/604.1"
    if (kind == 2) return "Mozilla/5.0 (Linux; Android 10; K) " WEBKIT " Chrome/" version ".0.0.0 Mobile Safari/537.36"
    if (kind == 3) return "Mozilla/5.0 (Windows NT 10.0; Win64; x64) " WEBKIT " Chrome/" version ".0.0.0 Safari/537.36"
    return "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) " WEBKIT " Chrome/" version ".0.0.0 Safari/537.36"
}

BEGIN {
    srand(1)
    WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"
    split("css js png woff2", endings)
    for (line = 0; line < lines; line++) {
        if (rand() < 0.3 || line == 0) {
            visitor = int(rand() * lines / 20)
            address = "10." (int(visitor / 65536) % 256) "." (int(visitor / 256) % 256) "." (visitor % 256)
            agent = visitor % 13 ? browser(visitor) : "Mozilla/5.0 (compatible; Examplebot/2.1; +https://bot.example/)"
        }
        if (rand() < 0.4) {
            asset = popular(200)
            path = "/static/file-" asset "." endings[1 + asset % 4]
            referrer = "https://blog.example/"
        } else {
            path = "/posts/a-title-of-some-length-" popular(2000) "/"
            if (rand() < 0.05) path = path "?utm_source=letter-" popular(10) "&utm_medium=email"
            referrer = rand() < 0.5 ? "-" : "https://www.site-" popular(50) ".example/links"
        }
        chance = rand()
        second = int(line / lines * 31 * 86400)
        printf "%s - - [%02d/Jan/2025:%02d:%02d:%02d +0000] \"GET %s HTTP/1.1\" %d %d \"%s\" \"%s\"\n",
            address, 1 + int(second / 86400), int(second / 3600) % 24, int(second / 60) % 60, second % 60,
            path, (chance < 0.9 ? 200 : chance < 0.97 ? 304 : 404), 500 + int(rand() * 40000), referrer, agent
    }
}
