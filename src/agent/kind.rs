//! Tells people from programs.
//!
//! Browsers all have one shape, and programs either say what they do or leave that shape. So the
//! rules look at shape and vocabulary, and name a product only where it gives no other sign.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A browser or an app, with someone looking at it.
    Person,
    /// curl, an HTTP library, a load tool, or any other program that does not say what it is for.
    Tool,
    /// A crawler, monitor, previewer or headless browser.
    Bot,
}

/// Names of people's devices and apps that happen to hold a robot's word.
static INNOCENT: LazyLock<Regex> = LazyLock::new(|| {
    rule(
        r"
        cubot | google\s?(app|tv|pixel) | (node-|mozac)fetch | (super|user.?)agent
        # It fetches a README's images for somebody who reads it.
        | camo\sasset\sproxy
        # Televisions do tack their name on after a semicolon.
        | ;\s(lg\s|webos\.tv|smarttv|hbbtv)
        ",
    )
});

/// Signs of a robot, whatever else the text says.
static ROBOT: LazyLock<Regex> = LazyLock::new(|| {
    rule(
        r"
        bots?(\b|_|\d) | robot | crawl | spider | scrap(e|er|y|ing)\b | slurp | archiver | indexer | fetcher
        | preview\b | synthetic | transcoder | externalhit | subscribers?\b
        # Browsers driven by a program.
        | headless | phantomjs | slimerjs | selenium | webdriver | puppeteer | playwright | cypress/
        | htmlunit | jsdom | prerender | rendertron | wkhtmlto | \bsplash\b | devtools
        # A name tacked on after a whole browser's text, as no browser or app does it.
        | safari/[\d.]+;\s[a-z]
        # Google's many fetchers, and assistants that fetch on a user's behalf.
        | google[-\s]?(other|web|page|read|search|site|image|inspect|favicon) | \bgoogle- | -google\b
        | \w-user(/\d|$) | ^\w+-user[\s;(]
        # Speed and uptime services, which run real browsers.
        | lighthouse | page\s?speed | \bptst\b | gtmetrix | pingdom | catchpoint | statuscake | site24x7
        | datadog | newrelic | dynatrace | cloudflare | uptime
        ",
    )
});

/// A way to reach the operator, which polite robots give and browsers never do.
static CONTACT: LazyLock<Regex> =
    LazyLock::new(|| rule(r"https?:// | \bwww\. | mailto: | \w(@|\(at\)|\[at\])[a-z0-9][\w.-]*\.[a-z]{2,}\b"));

/// Libraries link to their source, which is no operator's address.
static SOURCE_LINK: LazyLock<Regex> = LazyLock::new(|| rule(r"https?://(github\.com|(www\.)?k6\.io)"));

/// Robots borrowed `compatible` from Internet Explorer. Few browsers use it.
static COMPATIBLE: LazyLock<Regex> = LazyLock::new(|| rule(r"\bcompatible\b"));
static COMPATIBLE_BROWSER: LazyLock<Regex> =
    LazyLock::new(|| rule(r"\(compatible;\s*(u;|msie\s\d|konqueror|opera|ms-office|icab|omniweb|\w*browse|amiga)"));

static ON_A_PHONE: LazyLock<Regex> =
    LazyLock::new(|| rule(r"(android|iphone|ipad|ipod|harmony).*(applewebkit|gecko)/ | \((iphone|ipad); | fban/"));

/// Televisions add what their makers like: `compatible`, a domain, the word `monitor`.
static ON_A_TELEVISION: LazyLock<Regex> = LazyLock::new(|| {
    rule(r"smart.?tv | hbbtv/ | netcast | web0s | webos\.tv | \bviera | bravia | vidaa | nettv/ | ^appletv | \btvos\b")
});

/// Makers of language models, whose fetchers may send nothing but a name. Their apps and their
/// libraries have these names too, and are told by their shape.
static ASSISTANT: LazyLock<Regex> = LazyLock::new(|| {
    rule(
        r"
        ^(chatgpt | claude | anthropic | perplexity | mistralai | cohere | gemini | omgili | novaact)
        (-[a-z]+)* (/[\d.]+)? $
        ",
    )
});

/// Jobs that programs do, and bare domain names. An app on a phone may be called anything (a
/// scanner, a news feed, a shop's domain), so these are not held against one.
static JOB: LazyLock<Regex> = LazyLock::new(|| {
    rule(
        r"
        monit | check | scan | probe | inspect | validat | verif | audit | analy[sz] | survey | research
        | search | index | archive | harvest | extract | collect | grab | suck | download | fetch | pars(er|ing)
        | sitemap | seo | \brank | backlink | favicon | thumbnail | screenshot | shots\b | capture | lookup | finder
        | blog | feed | rss | reader | pubsub | embed | unfurl | proxy | \bcron | daemon | health | status | watch(er|dog)
        | agent\b | \bping | fuzz | security | certificate | google | yahoo[!:] | ^whatsapp | ^w3c
        | [a-z0-9]\.(com|net|org|io|ai|co|app|dev|info)([/;,)\s_]|$)
        ",
    )
});

static LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    rule(
        r"
        curl | wget | http[-_.\s]?(client|request|lib|kit|rb|x|ie|party|poison) | (ok|aio|win|fast|-|_)http
        | python | \bjava[/-] | \bruby | perl\b | \bphp\b | \bnode\b | ^dart | ^deno | ^bun/ | powershell
        | axios | ^got\b | resty | rest.?(client|sharp) | guzzle | library | postman | insomnia
        | apachebench | jmeter | siege | ^k6/ | ^hey/ | ^oha/ | gatling | locust | artillery
        ",
    )
});

/// A rendering engine, a text browser, or the platform that a native app runs on.
static BROWSER_OR_APP: LazyLock<Regex> = LazyLock::new(|| {
    rule(
        r"
        webkit | gecko | khtml | trident | presto | msie | firefox | chrome/ | safari | opera | browse
        | ^mozilla/[1-4]\.\d+\s[(\[] | ^(lynx|e?links|w3m|dillo|netsurf)\b | mosaic | midp | textmode
        | cfnetwork | dalvik | android | \b(ios|iphone|ipad)\b | windows\s(nt|phone) | blackberry | symbian
        | fban/ | googleapp/ | mozac | amiga | morphos | playstation | nintendo | xbox | roku | upnp | office | outlook
        ",
    )
});

impl Kind {
    /// `user_agent` is in lower case.
    pub(super) fn of(user_agent: &str) -> Self {
        let text = INNOCENT.replace_all(user_agent.as_bytes(), b" ");
        let has = |rule: &Regex| rule.is_match(&text);
        let is_library = LIBRARY.is_match(user_agent.as_bytes()) && !has(&ON_A_PHONE);
        let has_contact = has(&CONTACT) && !(is_library && has(&SOURCE_LINK));

        if has(&ROBOT) || has(&ASSISTANT) || has_contact {
            Self::Bot
        } else if is_library {
            Self::Tool
        } else if ON_A_TELEVISION.is_match(user_agent.as_bytes()) {
            Self::Person
        } else if COMPATIBLE.find_iter(&text).count() > COMPATIBLE_BROWSER.find_iter(&text).count()
            || (has(&JOB) && !has(&ON_A_PHONE))
        {
            Self::Bot
        } else if BROWSER_OR_APP.is_match(user_agent.as_bytes()) {
            Self::Person
        } else {
            Self::Tool
        }
    }
}

fn rule(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).ignore_whitespace(true).unicode(false).build().expect("the rules are valid patterns")
}
