//! The compose file and its commands, as far as they can be tried without Docker.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex::Regex;
use serde_json::json;

use super::blocks::project_file;
use super::{block, run_script};
use crate::cli::command::Hitmeter;
use crate::harness::TestApp;

fn names(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

#[tokio::test]
async fn every_setting_is_in_the_manual_and_reaches_the_containers() {
    let mut help = String::new();
    for command in ["serve", "geoip update"] {
        help += &Hitmeter::new(&format!("{command} --help"), Path::new("unused")).run().await.succeeds().stdout;
    }
    let settings = names(r"\[env:\s+(\w+)", &help);
    let read = |file| fs::read_to_string(project_file(file)).unwrap();

    let manual = read("docs/reference/configuration.md");
    let (server_settings, _) = manual.split_once("## Site settings").unwrap();
    assert_eq!(names("`([A-Z_]+)`", server_settings), settings);

    let compose = read("docker-compose.yml");
    let (own_service, stores) = compose.split_once("\n  postgres:").unwrap();
    let mut passed = names(r"(?m)^ {6}([A-Z_]+):", own_service);
    passed.extend(names(r"\$\{(\w+)", stores));
    passed.extend(names(r"(HITMETER_\w+)=", &read("Dockerfile")));
    assert_eq!(passed, settings);
}

#[tokio::test]
async fn the_export_command_can_be_repeated_and_leaves_nothing_in_the_volume() {
    let app = TestApp::start().await;
    let (folder, volume) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let export = block("deployment.md", "Exporting under Compose", "sh");
    let export = export.with("docker compose exec -T hitmeter ", "").with("/data", volume.path().to_str().unwrap());
    let redis_url = app.redis().url();
    for page in ["/first", "/second"] {
        app.send("/hits", [json!({"url": page})]).await;
        let script = format!("{}tar -xOf export.tar ./top/page.csv | grep {page}", export.text);
        run_script(&script, folder.path(), &[("DATABASE_URL", app.database_url()), ("REDIS_URL", &redis_url)]).await;
        assert_eq!(fs::read_dir(volume.path()).unwrap().count(), 0);
    }
}
