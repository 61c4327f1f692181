//! Tests of classifying user agents, and of naming their browser, system and device.

use super::*;

const WEBKIT: &str = "AppleWebKit/537.36 (KHTML, like Gecko)";

fn windows(products: &str) -> String {
    format!("Mozilla/5.0 (Windows NT 10.0; Win64; x64) {WEBKIT} {products}")
}

fn android(model: &str, app: &str) -> String {
    format!("Mozilla/5.0 (Linux; Android 14; {model}) {WEBKIT} Chrome/131.0.0.0 Mobile Safari/537.36 {app}")
}

fn apple(platform: &str, products: &str) -> String {
    format!("Mozilla/5.0 ({platform}) AppleWebKit/605.1.15 (KHTML, like Gecko) {products}")
}

fn iphone(products: &str) -> String {
    apple("iPhone; CPU iPhone OS 18_1 like Mac OS X", products)
}

fn assert_all(kind: Kind, user_agents: &[&str]) {
    for user_agent in user_agents {
        assert_eq!(Agent::of(user_agent).kind, kind, "{user_agent}");
    }
}

#[test]
fn programs_that_say_what_they_do_are_bots() {
    assert_all(
        Kind::Bot,
        &[
            "Mozilla/5.0 (compatible; Larkbot/2.1)",
            "Mozilla/5.0 (compatible; Heron/3.0)",
            "Heron/3.0 (+https://heron.example/about)",
            "Heron/3.0 (ops@heron.example)",
            "python-requests/2.32 (+https://heron.example)",
            "Acme Link Checker 4",
            "TinyFeeds/1.2 (14 subscribers)",
            &windows("HeadlessChrome/120.0.0.0 Safari/537.36"),
            &windows("Chrome/131.0.0.0 Safari/537.36 AcmeMonitor/2"),
            &android("Pixel 8", "(compatible; Heron/3.0)"),
            &android("CUBOT_X30", "HeronSpider"),
            &android("moto g", "Chrome-Lighthouse"),
        ],
    );
}

#[test]
fn libraries_and_nameless_programs_are_tools() {
    assert_all(
        Kind::Tool,
        &[
            "",
            "-",
            "curl/8.9.1",
            "Wget/1.24",
            "python-requests/2.32.3",
            "Python/3.12 aiohttp/3.10",
            "Go-http-client/2.0",
            "Apache-HttpClient/5.3 (Java/21.0.4)",
            "okhttp/4.12.0",
            "node",
            "node-fetch/1.0 (+https://github.com/bitinn/node-fetch)",
            "node-superagent/9.0",
            "Faraday v2.12.0",
            "Dart/3.5 (dart:io)",
            "hackney/1.20.1",
            "k6/0.54.0 (https://k6.io/)",
            "Mozilla/5.0 (Windows NT 10.0; Microsoft Windows 10.0.22631; en-US) PowerShell/7.4.5",
            "Mozilla/4.0 (compatible; Win32; WinHttp.WinHttpRequest.5)",
            "billing-backend/3.1",
        ],
    );
}

#[test]
fn a_phone_or_app_with_a_bot_word_in_its_name_is_a_person() {
    assert_all(
        Kind::Person,
        &[
            &android("CUBOT_X30", ""),
            &android("KingKong 9", "Instagram 350.0 Android (34/14; CUBOT; KingKong 9)"),
            &android("Pixel 8; wv", "ReceiptScanner/5.1"),
            &android("Pixel 8", "(Ecosia android@131.0.0.0)"),
            &iphone("Mobile/15E148 Shop.com/4.2 NewsFeed/7"),
            &iphone("Mobile/15E148 Abbott/2.0"),
            "Mozilla/5.0 (compatible; MSIE 10.0; Windows NT 6.2; Trident/6.0)",
            "Lynx/2.9.2 libwww-FM/2.14",
            "Recipes/12 CFNetwork/1568.200.51 Darwin/24.1.0",
        ],
    );
}

#[test]
fn the_most_specific_browser_system_and_device_are_named() {
    let safari = "Version/18.1 Safari/605.1.15";
    let cases = [
        (windows("Chrome/131.0.0.0 Safari/537.36"), "Chrome, Windows, Desktop"),
        (windows("Chrome/131.0.0.0 Safari/537.36 Edg/131.0"), "Edge, Windows, Desktop"),
        (apple("Macintosh; Intel Mac OS X 10_15_7", safari), "Safari, macOS, Desktop"),
        (apple("iPad; CPU OS 18_1 like Mac OS X", safari), "Safari, iOS, Tablet"),
        (iphone("CriOS/131.0 Mobile/15E148 Safari/604.1"), "Chrome, iOS, Mobile"),
        (iphone("Mobile/15E148 MicroMessenger/8.0.54"), "WeChat, iOS, Mobile"),
        (iphone("Mobile/15E148"), "iOS WebView, iOS, Mobile"),
        (android("K", "SamsungBrowser/27.0"), "Samsung Internet, Android, Mobile"),
        (android("K", "").replace("Mobile ", ""), "Chrome, Android, Tablet"),
        ("Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0".into(), "Firefox, Linux, Desktop"),
        (apple("Haiku R1", "WebPositive/1.3"), ", , Desktop"),
        ("[FBAN/FB4A;FBAV/450.0;FBLC/en_GB]".into(), "Facebook, , Mobile"),
        ("curl/8.9.1 (x86_64-pc-linux-gnu)".into(), ", , "),
    ];
    for (user_agent, expected) in cases {
        let agent = Agent::of(&user_agent);
        assert_eq!([agent.browser, agent.os, agent.device].join(", "), expected, "{user_agent}");
    }
}

#[test]
fn an_assistant_that_gives_only_its_name_is_a_bot_unlike_its_makers_apps_and_libraries() {
    let bare =
        ["ChatGPT-User", "Claude-User (cli/2.0)", "Perplexity-User", "Heron-User", "Claude-Web/1.0", "cohere-ai"];
    assert_all(Kind::Bot, &bare);
    assert_all(Kind::Bot, &[&windows("Chrome/131.0.0.0 Safari/537.36 ChatGPT-User")]);
    assert_all(Kind::Tool, &["OpenAI/Python 1.58.1", "Anthropic/JS 0.33.1", "billing-user-service/2"]);
    assert_all(
        Kind::Person,
        &[
            "ChatGPT/1.2025.21 (iOS 18.1; iPhone16,2)",
            &windows("Claude/0.9.3 Chrome/132.0.0.0 Electron/34.0.0 Safari/537.36"),
            &android("sdk_gphone-user 14", ""),
        ],
    );
}

fn television(platform: &str, products: &str) -> String {
    format!("Mozilla/5.0 ({platform}) {WEBKIT} Chrome/94.0.0.0 Safari/537.36{products}")
}

#[test]
fn a_television_is_a_person_unless_it_says_that_it_is_a_bot() {
    for user_agent in [
        television("Web0S; Linux/SmartTV", " LG Browser/8.00.00(LGE; 43UP); LG NetCast.TV-2013 Compatible (LGE, 43UP)"),
        television("Web0S; Linux/SmartTV", "; LG NetCast.TV-2013 Compatible"),
        television("DirectFB; Linux", " LG Browser/6.00.00(LGE; 47LM); LG NetCast.TV-2012"),
        television("SMART-TV; Linux; Tizen 6.5", " SmartMonitor/2022"),
        television("Linux armv7l", " HbbTV/1.5.1 (+DRM; Maker; 55X; 1.0; ; tv.maker.com;)"),
        television("X11; FreeBSD; U; Viera", ""),
        television("Linux; Android 12; Chromecast", ""),
        "HbbTV/1.2.1 (;Maker;40X;3.6;;)".into(),
        "AppleTV11,1/17.1".into(),
    ] {
        let agent = Agent::of(&user_agent);
        assert_eq!((agent.kind, agent.device), (Kind::Person, "TV"), "{user_agent}");
    }
    assert_all(Kind::Bot, &[&television("Web0S; Linux/SmartTV", " (compatible; Heronbot/2.1)")]);
}

#[test]
fn every_form_of_harmonyos_has_a_device() {
    for (platform, products, device) in [
        ("Linux; Android 12; HarmonyOS; ABC-W09", "HuaweiBrowser/16.0 Safari/537.36", "Tablet"),
        ("Linux; Android 12; HarmonyOS; ABC-AL00", "HuaweiBrowser/16.0 Mobile Safari/537.36", "Mobile"),
        ("Phone; OpenHarmony 5.0", "Safari/537.36 ArkWeb/4.1 Mobile", "Mobile"),
        ("Tablet; OpenHarmony 5.0", "Safari/537.36 ArkWeb/4.1", "Tablet"),
        ("PC; OpenHarmony 5.0", "Safari/537.36 ArkWeb/4.1", "Desktop"),
        ("PC; OpenHarmony 5.0; Windows NT 10.0", "Safari/537.36 ArkWeb/4.1", "Desktop"),
        ("TV; OpenHarmony 5.0", "Safari/537.36 ArkWeb/4.1", "TV"),
    ] {
        let agent = Agent::of(&format!("Mozilla/5.0 ({platform}) {WEBKIT} Chrome/114.0.0.0 {products}"));
        assert_eq!([agent.os, agent.device], ["HarmonyOS", device], "{platform}");
    }
}

#[test]
fn a_flood_of_user_agents_does_not_grow_the_cache() {
    let agents = AgentClassifier::default();
    for number in 0..3 * CACHE_ENTRIES {
        assert_eq!(agents.classify(&format!("bot/{number}")).kind, Kind::Bot);
    }
    assert!(agents.cache.len() <= CACHE_ENTRIES);
}

#[test]
fn an_overlong_user_agent_is_cut_between_characters() {
    let agents = AgentClassifier::default();
    for padding in ["", "a", "aa"] {
        let user_agent = android("K", &format!("{padding}{}", "好".repeat(MAX_BYTES)));
        assert_eq!(agents.classify(&user_agent).browser, "Chrome");
    }
    assert!(agents.cache.iter().all(|(key, _)| key.len() <= MAX_BYTES));
}
