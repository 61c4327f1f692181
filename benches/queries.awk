# Hits from `first_second` to `last_second` in order of time, as JSON Lines or as rows for COPY: 50,000
# visitors, and 1,000 pages of which the nth is viewed in proportion to 1/n. Every hit draws its visitor
# afresh, which is the worst case for sketches.
BEGIN {
    srand(1)
    agents[0] = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
    agents[1] = "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Mobile Safari/537.36"
    agents[2] = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Mobile/15E148 Safari/604.1"
    agents[3] = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
    split("Chrome\tWindows\tdesktop,Chrome\tAndroid\tmobile,Safari\tiOS\tmobile,Firefox\tLinux\tdesktop", kinds, ",")
    for (hit = 0; hit < hits; hit++) {
        at = first_second + int(hit * (last_second - first_second) / hits)
        visitor = int(rand() * 50000)
        page = int(1001 ^ rand())
        referrer = int(rand() * 20)
        if (format == "json")
            printf "{\"at\":%d,\"ip\":\"198.18.%d.%d\",\"url\":\"/posts/%d\",\"referrer\":\"https://site%d.example/\",\"user_agent\":\"%s\"}\n",
                at, visitor / 256, visitor % 256, page, referrer, agents[visitor % 4]
        else
            printf "1\t%d\t%d\t198.18.%d.%d\t/posts/%d\tsite%d.example\t%s\n",
                at, visitor, visitor / 256, visitor % 256, page, referrer, kinds[visitor % 4 + 1]
    }
}
