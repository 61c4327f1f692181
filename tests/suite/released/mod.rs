//! What a release stored opens, whole, in every later one. `tests/samples/README.md` says how to add
//! a release.

mod sample;
mod story;

use std::fs;
use std::path::Path;

use sample::Upgrade;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples");

async fn assert_opens(folder: &Path) {
    for upgrade in [Upgrade::RedisKeptRunning, Upgrade::RedisRestarted] {
        let key = fs::read_to_string(folder.join("read-key")).unwrap();
        story::assert_continues(&sample::open(folder, upgrade).await, &key).await;
    }
}

#[tokio::test]
async fn the_sample_of_every_release_opens_whole() {
    let entries = fs::read_dir(SAMPLES).unwrap().map(|entry| entry.unwrap().path());
    let releases: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    assert!(!releases.is_empty());
    for release in releases {
        println!("opening {}", release.display());
        assert_opens(&release).await;
    }
}

#[tokio::test]
async fn a_sample_of_this_version_opens_whole() {
    let scratch = tempfile::tempdir().unwrap();
    let folder =
        std::env::var_os("KEEP_SAMPLE_AS").map_or(scratch.path().join("new"), |name| Path::new(SAMPLES).join(name));
    fs::create_dir(&folder).expect("a name that no sample has");
    let (app, key) = story::begin().await;
    sample::write(app, &folder).await;
    fs::write(folder.join("read-key"), key).unwrap();
    assert_opens(&folder).await;
}
