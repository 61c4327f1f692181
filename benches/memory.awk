# Events with 30 properties of 2,000 bytes each, all different, as JSON Lines.
# Variables: events, visitors, names (`same` or `own`), and noise, a file with one long line of random text.
# With url, it prints a curl config that sends each without a key, from one of 250 addresses.
BEGIN {
    getline text <noise
    starts = length(text) - 2000
    quote = url ? "\\\"" : "\""
    for (n = 0; n < events; n++) {
        if (url) printf "next\nretry = 20\nurl = %s\nheader = \"X-Forwarded-For: 198.51.100.%d\"\ndata = \"", url, n % 250
        printf "{%s:%d,%s:%s,%s:%d,%s:1,%s:{", quoted("id"), n, quoted("name"), quoted(n < events / 2 ? "Begin" : "End"),
            quoted("visitor"), 1 + n % visitors, quoted("value"), quoted("props")
        for (p = 0; p < 30; p++) {
            name = names == "same" ? "p" p : n "-" p "-" piece(90)
            printf "%s%s:%s", p ? "," : "", quoted(name), quoted(n == 7 && p == 0 ? "needle" : piece(2000))
        }
        print url ? "}}\"" : "}}"
    }
}

function quoted(words) {
    return quote words quote
}

function piece(bytes) {
    return substr(text, 1 + int(rand() * starts), bytes)
}
