//! `hitmeter import --from plausible`.

use std::io::{Cursor, Write};

use chrono::{Days, NaiveDate};
use serde_json::{Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::command::{Hitmeter, Outcome, save};
use super::logs;
use crate::api::answers::{fields, stable_answers, table, totals};
use crate::faults::rig::sql;
use crate::harness::{TestApp, eventually};

const RANGE: &str = "from=2025-05-31&to=2025-06-01";

/// Each table with its text. On the second day more visitors came than there were page views.
pub const EXPORT: [(&str, &str); 9] = [
    (
        "visitors",
        "\"date\",\"visitors\",\"pageviews\",\"bounces\",\"visits\",\"visit_duration\"\n\
         \"2025-05-31\",1200,3000,700,1300,9000\n\"2025-06-01\",9,7,1,9,60\n",
    ),
    (
        "pages",
        "date,hostname,page,visits,visitors,pageviews\n2025-05-31,example.com,/,900,900,2000\n\
         2025-05-31,example.com,/about/,300,290,600\n2025-05-31,www.example.com,/about,10,10,400\n\
         2025-06-01,example.com,/,5,5,7\n",
    ),
    (
        "sources",
        "date,source,referrer,utm_source,utm_medium,utm_campaign,utm_content,utm_term,pageviews,visitors,visits\n\
         2025-05-31,GitHub,github.com/a/b,,,,,,30,10,10\n2025-05-31,GitHub,github.com,,,,,,5,4,4\n\
         2025-05-31,,,,,,,,2900,1100,1100\n2025-05-31,Letter,,letter,email,spring,,,65,50,50\n",
    ),
    (
        "browsers",
        "date,browser,browser_version,visitors,pageviews\n2025-05-31,Microsoft Edge,130,7,20\n\
         2025-05-31,Microsoft Edge,131,3,10\n2025-06-01,Ladybird,1,9,7\n2025-06-01,(not set),,1,1\n",
    ),
    ("operating_systems", "date,operating_system,visitors,pageviews\n2025-05-31,Mac,8,9\n2025-05-31,GNU/Linux,2,3\n"),
    ("devices", "date,device,visitors,pageviews\n2025-05-31,Laptop,1,2\n2025-05-31,Desktop,3,4\n"),
    ("locations", "date,country,region,city,visitors,pageviews\n2025-05-31,DE,DE-BE,1,5,6\n2025-05-31,ZZ,,0,1,1\n"),
    ("custom_events", "date,name,link_url,path,visitors,events\n2025-06-01,Signup,,,2,3\n"),
    ("entry_pages", "date,entry_page,visitors,entrances\n2025-05-31,/,900,900\n"),
];

pub fn zip(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        writer.start_file(name, SimpleFileOptions::default()).unwrap();
        writer.write_all(&content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

pub fn zip_of(tables: &[(&str, &str)]) -> Vec<u8> {
    zip(tables.iter().map(|(table, text)| (format!("imported_{table}_20250531_20250601.csv"), text.as_bytes().into())))
}

async fn import_bytes(app: &TestApp, options: &str, bytes: Vec<u8>) -> Outcome {
    save(app, "export.zip", bytes);
    Hitmeter::beside(app, &format!("import --from plausible {options} export.zip")).run().await
}

pub async fn import(app: &TestApp, tables: &[(&str, &str)]) -> Outcome {
    import_bytes(app, "", zip_of(tables)).await
}

async fn list(app: &TestApp, dimension: &str, query: &str) -> Value {
    let count = if dimension == "event" { "count" } else { "pv" };
    table(&app.read(&format!("/stats/top/{dimension}?{query}")).await["rows"], &["value", count, "uv"])
}

async fn assert_as_exported(app: &TestApp, site: &str) {
    let query = format!("site={site}&{RANGE}");
    let daily = app.read(&format!("/stats/daily?{query}")).await;
    assert_eq!(daily["total"], json!({"pv": 3007, "uv": 1209, "ip": null, "imported": true}));
    let points = table(&daily["points"], &["pv", "uv", "ip", "imported"]);
    assert_eq!(points, json!([[3000, 1200, null, true], [7, 9, null, true]]));
    for (dimension, rows) in [
        ("page", json!([["/", 2007, 905], ["/about", 1000, 300]])),
        ("referrer", json!([["github.com", 35, 14]])),
        ("utm_source", json!([["letter", 65, 50]])),
        ("utm_campaign", json!([["spring", 65, 50]])),
        ("browser", json!([["Edge", 30, 10], ["Ladybird", 7, 9]])),
        ("os", json!([["macOS", 9, 8], ["Linux", 3, 2]])),
        ("device", json!([["Desktop", 6, 4]])),
        ("country", json!([["DE", 6, 5]])),
        ("event", json!([["Signup", 3, 2]])),
    ] {
        assert_eq!(list(app, dimension, &query).await, rows, "{dimension}");
    }
}

#[tokio::test]
async fn imported_figures_show_as_exported_add_up_and_count_once() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"timezone": "Asia/Tokyo"})).await;
    import(&app, &EXPORT).await.succeeds().says("2 days (between 2025-05-31 and 2025-06-01) imported, with 3,007");
    import(&app, &EXPORT).await.succeeds().says("0 days imported").says("already imported");
    assert_as_exported(&app, "default").await;

    // Live visitors of the same month are still counted once each, beside the imported numbers.
    app.send("/hits", ["10", "11"].map(|day| json!({"visitor": "ann", "at": format!("2025-06-{day}T12:00")}))).await;
    let [months, page, site, top] = stable_answers(
        &app,
        [
            "/stats/daily?from=2025-05-01&to=2025-06-30&step=month",
            "/stats/daily?from=2025-05-01&to=2025-06-30&page=/",
            "/stats/site",
            "/stats/top/page?from=2025-06-01&to=2025-06-30",
        ],
    )
    .await;
    assert_eq!(table(&months["points"], &["pv", "uv", "imported"]), json!([[3000, 1200, true], [9, 10, true]]));
    assert_eq!(fields(&page["total"], &["pv", "uv", "imported"]), json!([2009, 906, true]));
    assert_eq!(top["rows"], json!([{"value": "/", "pv": 9, "uv": 6, "imported": true}]));
    assert_eq!(
        fields(&site, &["lifetime/uv", "first_date", "first_event_date", "detail_from", "imported/to"]),
        json!([1210, "2025-05-31", "2025-05-31", "2025-06-02", "2025-06-01"])
    );
    assert_eq!(app.read("/stats/daily?from=2025-06-02").await["total"], json!({"pv": 2, "uv": 1, "ip": 1}));
    let csv = app.get("/stats/daily?from=2025-06-01&to=2025-06-02&format=csv").admin().await.text();
    assert!(csv.starts_with("date,start,pv,uv,ip,imported\n") && csv.contains(",7,9,,true\n"), "{csv}");
    assert_eq!(sql(app.database_url(), "SELECT FROM traffic_daily WHERE imported AND ip IS NULL").await, 2);
}

#[tokio::test]
async fn what_daily_totals_cannot_answer_is_refused() {
    let app = TestApp::start().await;
    let without_views = ("browsers", "date,browser,visitors\n2025-05-31,Chrome,7\n");
    let outcome =
        import(&app, &[EXPORT[0], EXPORT[1], without_views, ("locations", "date,country,visitors,pageviews\n")]).await;
    outcome.succeeds().says("has no column pageviews").says("are refused for: referrer");
    for (path, cause) in [
        ("/stats/hourly?", "no hours"),
        ("/stats/minutely?step=30m&", "no minutes"),
        ("/stats/query?", "no detail"),
        ("/stats/funnel?stage=page:/&stage=page:/about&", "no detail"),
        ("/stats/top/browser?", "no figures of browser"),
        ("/stats/daily?country=DE&", "no figures of country"),
    ] {
        app.get(&format!("{path}{RANGE}")).admin().await.error(400, cause);
        app.read(&format!("{path}date=2025-06-02")).await;
    }

    // A fuller export adds only the lists that were missing.
    import(&app, &EXPORT).await.succeeds().says("given the lists that were missing");
    assert_as_exported(&app, "default").await;
    app.put_site("lists", json!({})).await;
    let outcome = import_bytes(&app, "--site lists", zip_of(&EXPORT[1..2])).await.succeeds();
    outcome.says("the daily curve").says("lifetime totals lack its days");
    app.get(&format!("/stats/daily?site=lists&{RANGE}")).admin().await.error(400, "no figures of page views");
}

#[tokio::test]
async fn a_source_with_no_referrer_is_listed_and_found_by_its_name() {
    let app = TestApp::start().await;
    let sources = "date,source,referrer,visitors,pageviews\n2025-05-31,Bing,,2,9\n2025-05-31,Hacker News,,2,8\n\
        2025-05-31,Mail.ru,,2,7\n2025-05-31,Example,example.org,2,6\n";
    import(&app, &[("sources", sources)]).await.succeeds();
    assert_eq!(
        list(&app, "referrer", RANGE).await,
        json!([["Bing", 9, 2], ["Hacker News", 8, 2], ["Mail.ru", 7, 2], ["example.org", 6, 2]])
    );
    for (typed, pv) in [("Bing", 9), ("Hacker+News", 8), ("Mail.ru", 7), ("WWW.Example.org", 6)] {
        assert_eq!(totals(&app, &format!("{RANGE}&referrer={typed}")).await, json!([pv, 2, null]), "{typed}");
    }
}

#[tokio::test]
async fn a_day_keeps_the_larger_of_its_own_figures_and_the_exports() {
    let app = TestApp::start().await;
    app.send("/hits", [json!({"at": "2025-05-31T12:00:00Z", "url": "/about"})]).await;
    app.send("/hits", vec![json!({"at": "2025-06-01T12:00:00Z", "url": "/live"}); 8]).await;
    import(&app, &EXPORT).await.succeeds().says("gained 2,999").says("1 day (2025-06-01) left out");
    import(&app, &EXPORT).await.succeeds().says("1 day (2025-05-31) already imported");
    assert_eq!(totals(&app, "date=2025-05-31").await, json!([3000, 1200, null]));
    assert_eq!(totals(&app, "date=2025-06-01").await, json!([8, 1, 1]));
    assert_eq!(list(&app, "page", RANGE).await, json!([["/", 2000, 900], ["/about", 1000, 300], ["/live", 8, 1]]));
}

#[tokio::test]
async fn no_day_is_doubled_by_events_a_log_or_a_later_export() {
    let app = TestApp::start().await;
    app.send("/events", [json!({"at": "2025-06-01T12:00:00Z", "name": "Signup"})]).await;
    import(&app, &EXPORT).await.succeeds();
    assert_eq!(list(&app, "event", RANGE).await, json!([["Signup", 3, 2]]));

    let log = logs::views(0..3).replacen("17/Jun", "01/Jun", 2);
    logs::import(&app, "", log.clone()).await.succeeds().says("1 counted").says("2 on days that have Plausible's");
    // The first export was made in the course of its last day.
    let later = [
        ("visitors", "date,visitors,pageviews\n2025-06-01,20,30\n"),
        ("pages", "date,page,visitors,pageviews\n2025-06-01,/,15,22\n2025-06-01,/new,5,8\n"),
    ];
    import(&app, &later).await.succeeds().says("gained 23");
    import(&app, &EXPORT).await.succeeds().says("already imported");
    assert_eq!(totals(&app, "date=2025-06-01").await, json!([30, 20, null]));
    assert_eq!(list(&app, "page", "date=2025-06-01").await, json!([["/", 22, 15], ["/new", 8, 5]]));

    app.delete("/admin/sites/default/data?date=2025-06-01").admin().await.assert_status(204);
    logs::import(&app, "", log).await.succeeds().says("2 counted");
    assert_eq!(app.read("/stats/site").await["lifetime"], json!({"pv": 3003, "uv": 1201}));
}

#[tokio::test]
async fn a_page_that_the_site_ignores_is_not_listed() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"ignore_pages": ["/about"]})).await;
    import(&app, &EXPORT).await.succeeds();
    assert_eq!(list(&app, "page", RANGE).await, json!([["/", 2007, 905]]));
}

#[tokio::test]
async fn a_pages_name_is_decoded_already_and_is_that_of_its_live_hits() {
    let app = TestApp::start().await;
    let pages = [
        ("/tags/C", "/tags/C"),
        ("/tags/C#", "/tags/C%23"),
        ("/tags/F#/", "/tags/F%23/"),
        ("/sale/50%", "/sale/50%25"),
        ("/sale/50%25", "/sale/50%2525"),
        ("/why?", "/why%3F"),
        ("/#/pricing", "/#/pricing"),
        ("/app/#/", "/app/#/"),
        ("/caf~", "/caf%E9"),
    ];
    let rows: String = pages.iter().map(|(name, _)| format!("2025-05-31,{name},1,1\n")).collect();
    let file = format!("date,page,visitors,pageviews\n{rows}");
    let file = file.bytes().map(|byte| if byte == b'~' { 0xE9 } else { byte }).collect();
    import_bytes(&app, "", zip([("imported_pages.csv".to_owned(), file)])).await.succeeds().says("not UTF-8");
    app.put_site("default", json!({"hash_routes": true})).await;
    app.send("/hits", pages.map(|(_, url)| json!({"url": url}))).await;
    let imported = list(&app, "page", RANGE).await;
    assert_eq!(imported.as_array().unwrap().len(), pages.len());
    assert_eq!(imported, list(&app, "page", "").await);
}

#[tokio::test]
async fn files_that_a_spreadsheet_saved_read_like_the_clean_ones() {
    let app = TestApp::start().await;
    let resaved = |text: &str| {
        let text = text.replace('"', "").replace(',', ";").replace(";1200;", ";1.200;");
        let text = text.replace("2025-05-31", "5/31/2025").replace("2025-06-01", "6/1/2025");
        let (header, rows) = text.split_once('\n').unwrap();
        let rows: Vec<&str> = rows.lines().rev().collect();
        format!("\u{feff}Our traffic\r\n\r\n{}\r\n{}\r\n;;\r\n", header.to_uppercase(), rows.join("\r\n"))
    };
    let files = EXPORT.map(|(table, text)| (format!("My export/Imported_{table} (1).CSV"), resaved(text).into_bytes()));
    let litter = ("__MACOSX/My export/._imported_pages.csv".to_owned(), vec![0, 5, 22]);
    import_bytes(&app, "", zip(files.into_iter().chain([litter]))).await.succeeds();
    assert_as_exported(&app, "default").await;

    app.put_site("unpacked", json!({})).await;
    std::fs::create_dir(app.data_dir().join("folder")).unwrap();
    EXPORT.iter().for_each(|(table, text)| save(&app, &format!("folder/imported_{table}.csv"), text));
    Hitmeter::beside(&app, "import --from plausible --site unpacked folder").run().await.succeeds();
    assert_as_exported(&app, "unpacked").await;
}

#[tokio::test]
async fn a_wrong_file_is_refused_by_name_and_imports_nothing() {
    let app = TestApp::start().await;
    let named = |name: &str| zip([(name.to_owned(), b"a,b\n".to_vec())]);
    let with_pages = |text: &str| zip_of(&[EXPORT[0], ("pages", &format!("date,page,visitors,pageviews\n{text}\n"))]);
    // The size that the directory gives an entry is 24 bytes after its signature.
    let claiming = |size: u32| {
        let mut bytes = zip_of(&EXPORT[..2]);
        let entries: Vec<usize> = memchr::memmem::find_iter(&bytes, b"PK\x01\x02").collect();
        entries.into_iter().for_each(|entry| bytes[entry + 24..entry + 28].copy_from_slice(&size.to_le_bytes()));
        bytes
    };
    for (bytes, cause) in [
        (logs::views(0..3).into_bytes(), "this is no ZIP"),
        (zip_of(&EXPORT)[..500].to_vec(), "cut off or damaged"),
        (named("visitors.csv"), "Plausible's dashboard"),
        (named("[Content_Types].xml"), "workbook"),
        (named("website_event.csv"), "--from umami"),
        (claiming(3 << 30), "unpacks to 6.00 GiB, and the limit is 4.00 GiB"),
        (claiming(10), "imported_visitors"),
        (zip_of(&[EXPORT[0], ("visitors_old", EXPORT[0].1)]), "of the same table"),
        (with_pages("2025-05-31,/,many,3"), "line 2: visitors: \"many\" is not a whole number"),
        (zip_of(&[("visitors", &EXPORT[0].1.repeat(2))]), "2025-05-31 comes twice"),
        (with_pages("2999-01-01,/,1,3"), "in the future"),
        (with_pages("01/02/2025,/,1,3"), "--date-order"),
    ] {
        import_bytes(&app, "", bytes).await.fails().says(cause);
    }
    import_bytes(&app, "--all", zip_of(&EXPORT)).await.fails().says("for logs only");
    assert_eq!(app.read("/stats/site").await["first_event_date"], json!(null));
    import_bytes(&app, "--date-order dmy", with_pages("01/02/2025,/,1,3")).await.succeeds().says("2025-02-01");
}

#[tokio::test]
async fn a_killed_import_is_finished_by_the_next() {
    let app = TestApp::start().await;
    let dates = || (0..1500).map(|day| NaiveDate::from_ymd_opt(2020, 1, 1).unwrap() + Days::new(day));
    let visitors: String = dates().map(|date| format!("{date},2,3\n")).collect();
    let pages: String = dates().map(|date| format!("{date},/,2,3\n")).collect();
    let [visitors, pages] =
        [format!("date,visitors,pageviews\n{visitors}"), format!("date,page,visitors,pageviews\n{pages}")];
    let tables = [("visitors", visitors.as_str()), ("pages", pages.as_str())];
    save(&app, "export.zip", zip_of(&tables));
    let saved_days = async || sql(app.database_url(), "SELECT FROM traffic_daily").await;

    let mut child = Hitmeter::beside(&app, "import --from plausible export.zip").spawn();
    eventually("some days are saved", async || saved_days().await > 0).await;
    child.kill().await.unwrap();
    assert!(saved_days().await < 1500);
    import(&app, &tables).await.succeeds().says("already imported");
    assert_eq!(totals(&app, "from=2020-01-01").await, json!([4500, 3000, null]));
    assert_eq!(list(&app, "page", "from=2020-01-01").await, json!([["/", 4500, 3000]]));
}
