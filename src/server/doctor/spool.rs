use super::{Finding, Level};
use crate::server::Backend;

const LOW_DISK_BYTES: u64 = 1 << 30;

pub fn examine(backend: &Backend) -> std::io::Result<Vec<Finding>> {
    let spool = &backend.engine.spool;
    let folder = spool.folder.display();
    if !spool.folder.try_exists()? {
        let advice = "if a server has run, give its --data-dir or HITMETER_DATA_DIR";
        return Ok(vec![Level::Warning.of(format!("there is no spool {folder}: {advice}"))]);
    }
    spool.prepare()?;
    let mut findings = vec![match spool.bytes() {
        0 => Level::Fine.of(format!("the spool {folder} is writable and empty")),
        bytes => Level::Warning.of(format!(
            "the spool {folder} holds {bytes} bytes: a server on this data folder replays them once both stores answer"
        )),
    }];
    if let free @ ..LOW_DISK_BYTES = spool.free_disk()? {
        findings.push(
            Level::Warning
                .of(format!("the spool's disk has only {} MiB free: make room, or move HITMETER_DATA_DIR", free >> 20)),
        );
    }
    findings.extend(spool.strays()?.iter().map(|path| {
        Level::Warning
            .of(format!("{} is damaged or from another database, and will not be replayed: remove it", path.display()))
    }));
    Ok(findings)
}
